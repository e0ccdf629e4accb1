"""Replaces the season and sensor nodes in a replay. It plays a day once the last is done."""

import dataclasses
from typing import Any

from rclpy.node import Node
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image

from garden_bags.nodes.recording import Recording
from garden_bags.records import RecordedDay
from garden_bags.replay import read_source
from garden_core.errors import InputError
from garden_core.records import Day, Forecast, Level, Plan, Treatment, Weather
from garden_core.schedule import DaySchedule
from garden_perception.nodes.images import to_rgb
from garden_runtime import topics
from garden_runtime.conversions import to_image_message
from garden_runtime.node_container import run_node
from garden_runtime.qos import LATCHED
from garden_runtime.season_context import SeasonContext
from garden_sim_ros.weather.daily import update_weather


class PlayerNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("player", **options)
        self.season = season = SeasonContext(self)
        if season.config.world != "replay":
            raise InputError(f"{season.run.directory}: a bag is only ever played into a replay")
        self._recording = Recording(read_source(season.run))
        self._schedule = DaySchedule.from_bed(season.bed, season.config.start_date)
        self._day_publisher = self.create_publisher(
            topics.DAY.message_type, topics.DAY.name, topics.DAY.qos
        )
        self._clock_publisher = self.create_publisher(Clock, "/clock", LATCHED)
        self._image_publisher = self.create_publisher(Image, topics.IMAGE, LATCHED)
        self._publish_soil = season.create_publisher(topics.SOIL)
        for topic in topics.PLAN, topics.FORECAST:
            season.create_subscription(topic, lambda _: self._advance_if_day_is_done())
        self._play_next_day(self._get_last_completed_day())

    def destroy_node(self) -> None:
        self._recording.close()
        super().destroy_node()

    def _get_last_completed_day(self) -> int:
        last_days = map(self.season.store.get_last_day, (Plan, Forecast))
        return min(-1 if day is None else day for day in last_days)

    def _advance_if_day_is_done(self) -> None:
        today = self.season.day
        if today and today.day == self._get_last_completed_day():
            self._play_next_day(today.day)

    def _play_next_day(self, last_planned_day: int) -> None:
        recorded = next(
            (
                candidate
                for candidate in self._recording.days
                if candidate.day.day > last_planned_day
            ),
            None,
        )
        if recorded is None:
            self._publish_day(Day(last_planned_day + 1, self.season.bed_revision, finished=True))
            return
        # The nodes receive the recorded treatments, regardless of the current policy's plans.
        for day, treatment in self._recording.get_records(Treatment).items():
            if last_planned_day <= day < recorded.day.day:
                self.season.store.save_record(treatment)
        self._play_day(recorded)

    def _play_day(self, recorded: RecordedDay) -> None:
        today = Day(
            recorded.day.day,
            recorded.day.bed_revision,
            wait_for_image=recorded.photo is not None,
            wait_for_soil=recorded.soil is not None,
        )
        self._store_weather(today.day)
        self._publish_day(today)
        if recorded.soil:
            self.season.store.save_record(recorded.soil)
            self._publish_soil(recorded.soil)
        if recorded.photo:
            try:
                rgb = to_rgb(self._recording.photos.load_image(recorded.photo))
            except InputError as error:
                self.season.publish_alert(
                    Level.WARNING, "bad_image", f"Skipped the day's photo: {error}"
                )
                self._publish_day(dataclasses.replace(today, wait_for_image=False))
            else:
                self._image_publisher.publish(to_image_message(rgb, self.season.day_stamp))

    def _store_weather(self, day: int) -> None:
        """Use the recorded weather. Only a bag without any falls back on the bed's file."""
        bed, store = self.season.bed, self.season.store
        if recorded_weather := self._recording.get_records(Weather):
            if day in recorded_weather:
                store.save_record(recorded_weather[day])
        elif bed.weather_file:
            store.save_record(update_weather(bed, day, store.get_weather(day))[0])

    def _publish_day(self, today: Day) -> None:
        self.season.store.save_record(today)
        message = self.season.to_message(topics.DAY, today)
        message.header.stamp = Time(seconds=int(self._schedule.get_day_start(today.day))).to_msg()
        self.season.on_day_message(message)
        self._clock_publisher.publish(Clock(clock=message.header.stamp))
        self._day_publisher.publish(message)


def main() -> None:
    run_node(PlayerNode)


if __name__ == "__main__":
    main()
