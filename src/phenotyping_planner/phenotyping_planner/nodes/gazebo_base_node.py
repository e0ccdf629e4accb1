"""The simulated base, with Gazebo's physics in place of its own."""

from garden_runtime.gazebo.installation import has_display
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from phenotyping_planner.gazebo.base import GazeboBase
from phenotyping_planner.nodes.simulated_base_node import SimulatedBaseNode
from phenotyping_planner.rover.steering import Pose
from phenotyping_planner.session.survey_run import SurveyRun


class GazeboBaseNode(SimulatedBaseNode):
    NAME = "gazebo_base"

    def make_base(self, survey: SurveyRun, pose: Pose) -> GazeboBase:
        gui = declare_read_only_parameter(
            self, "gui", has_display(), "Open Gazebo's window; true if there is a display."
        )
        return GazeboBase(survey.lanes, pose, survey.directory / "gazebo", gui)

    def destroy_node(self) -> None:
        self.base.close()
        super().destroy_node()


def main() -> None:
    run_node(GazeboBaseNode)


if __name__ == "__main__":
    main()
