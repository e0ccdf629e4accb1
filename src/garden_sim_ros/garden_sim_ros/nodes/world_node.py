"""The built-in world: steps the model with the emulator's activity and publishes sensor data."""

from typing import Any

from garden_msgs.srv import TakePhoto
from rclpy.node import Node
from sensor_msgs.msg import Image

from garden_core.arrays import UInt8Array
from garden_core.records import Day, MachineActivity, Weather
from garden_core.records.tool_activity import ToolActivity
from garden_runtime import topics
from garden_runtime.conversions import to_image_message, to_jpeg_array
from garden_runtime.node_container import run_node
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext
from garden_sim_ros.garden import Garden
from garden_sim_ros.render import Renderer
from garden_sim_ros.sensing import read_probes
from garden_sim_ros.world import World


class WorldNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("world", **options)
        self.season = SeasonContext(self, lambda _: self._sync_to_current_day())
        self.season.create_subscription(topics.ACTIVITY, lambda _: self._sync_to_current_day())
        self._truth = PersistentPublisher(self.season, topics.TRUTH)
        self._soil = PersistentPublisher(self.season, topics.SOIL)
        self._camera = self.create_publisher(Image, topics.IMAGE, LATCHED)
        self.create_service(TakePhoto, topics.TAKE_PHOTO, self._on_photo_request)
        self._revision = -1
        self._last_image_day = -1

    def prepare_scene(self) -> None:
        """Called before the first photo, and again when the bed has changed."""
        self._renderer = Renderer(
            self.season.bed, self.season.config.seed, weed_positions_m=self._world.weeds.positions_m
        )

    def capture_image(self, garden: Garden) -> UInt8Array:
        return self._renderer.render_image(*self._world.get_scene())

    def _sync_to_current_day(self) -> None:
        season = self.season
        today = season.day
        if today is None:
            return
        if self._revision != season.bed_revision:
            checkpoint = self._truth.load_checkpoint()
            self._garden = Garden(
                season.bed, season.config.seed, checkpoint, Weather.create_unknown()
            )
            self._world = World(self._garden, checkpoint)
            self._revision = season.bed_revision
            self.prepare_scene()
        garden = self._garden
        if garden.day < today.day and (
            activity := season.store.get_record(MachineActivity, garden.day)
        ):
            self._apply_activity(activity)
        if garden.day != today.day:
            return
        if not self._truth.republish_if_stored(today.day):
            self._truth.save_and_publish(garden.get_ground_truth(), self._world.state_dict())
        if today.finished:
            return
        if not self._soil.republish_if_stored(today.day):
            self._soil.save_and_publish(read_probes(garden))
        if self._last_image_day < today.day and not season.bed.gantry_camera:
            self._camera.publish(to_image_message(self.capture_image(garden), season.day_stamp))
            self._last_image_day = today.day

    def _on_photo_request(
        self, request: TakePhoto.Request, response: TakePhoto.Response
    ) -> TakePhoto.Response:
        season = self.season
        # The request can arrive before the messages that start its day.
        if today := season.store.get_record(Day, season.store.get_last_day(Day) or 0):
            season.on_day_message(season.to_message(topics.DAY, today))
        if not (camera := season.bed.gantry_camera):
            response.message = "the bed file has no camera > gantry"
        elif today is None or self._garden.day != today.day:
            response.message = "the simulated world has not reached today"
        else:
            position_m = request.x_m, request.y_m
            rgb = self._renderer.render_gantry_photo(*self._world.get_scene(), camera, position_m)
            response.jpeg = to_jpeg_array(rgb)
        return response

    def _apply_activity(self, activity: MachineActivity) -> None:
        garden = self._garden
        bed = self.season.bed
        garden.batch.set_weather(bed, self.season.store.get_weather(garden.day))
        self._world.step(activity, self.season.store.get_record(ToolActivity, garden.day))


def main() -> None:
    run_node(WorldNode)


if __name__ == "__main__":
    main()
