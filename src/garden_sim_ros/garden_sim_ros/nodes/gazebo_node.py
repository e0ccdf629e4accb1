"""The Gazebo world: the built-in world's model, rendered by Gazebo."""

from typing import Any

from sensor_msgs.msg import JointState

from garden_core.arrays import UInt8Array
from garden_runtime.gazebo.installation import has_display
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.qos import SENSOR
from garden_sim_ros.garden import Garden
from garden_sim_ros.gazebo.scene import BedScene
from garden_sim_ros.nodes.world_node import WorldNode


class GazeboNode(WorldNode):
    def __init__(self, **options: Any) -> None:
        super().__init__(cli_args=["--ros-args", "-r", "__node:=gazebo"], **options)
        gui = declare_read_only_parameter(
            self, "gui", has_display(), "Open Gazebo's window; true if there is a display."
        )
        urdf = declare_read_only_parameter(self, "robot_description", "", "The gantry's URDF.")
        season = self.season
        self._scene = BedScene(
            season.bed, season.config.seed, season.run.directory / "gazebo", urdf, gui
        )
        self.create_subscription(JointState, "joint_states", self._on_joint_state, SENSOR)

    def prepare_scene(self) -> None:
        self._scene.bed = self.season.bed

    def capture_image(self, garden: Garden) -> UInt8Array:
        return self._scene.capture_image(garden.day, garden.radius_m, garden.height_m, garden.stage)

    def destroy_node(self) -> None:
        self._scene.close()
        super().destroy_node()

    def _on_joint_state(self, joints: JointState) -> None:
        self._scene.move_gantry(dict(zip(joints.name, joints.position, strict=True)))


def main() -> None:
    run_node(GazeboNode)


if __name__ == "__main__":
    main()
