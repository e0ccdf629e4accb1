"""Publishes and stores each day's measured and forecast weather."""

from typing import Any

from rclpy.node import Node

from garden_core.records import Day, Level, Weather
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.season_context import SeasonContext
from garden_runtime.worker_thread import WorkerThread
from garden_sim_ros.weather.daily import update_weather


class WeatherNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("weather", **options)
        # A request can take seconds, which must not block the node's diagnostics.
        self._worker = WorkerThread(self)
        self._season = SeasonContext(
            self, lambda day: self._worker.submit_job(lambda: self._publish_weather(day))
        )
        self._output = PersistentPublisher(self._season, topics.WEATHER)

    def destroy_node(self) -> None:
        self._worker.close()
        super().destroy_node()

    def _publish_weather(self, day: Day) -> None:
        season = self._season
        if day.finished or not season.bed.weather or self._output.republish_if_stored(day.day):
            return
        if season.bed.weather.service and not season.config.on_hardware:
            # Simulated days are not today, so the service has nothing for them.
            self._output.save_and_publish(Weather.create_unknown(day.day))
            return
        weather, alerts = update_weather(season.bed, day.day, season.store.get_weather(day.day))
        for level, code, message in alerts:
            season.publish_alert(level, code, message)
        self._output.save_and_publish(weather)
        stale_messages = [message for _, code, message in alerts if code == "weather_stale"]
        season.diagnostics.set_status(
            Level.WARNING if stale_messages else Level.INFO,
            stale_messages[0] if stale_messages else f"from {weather.source}",
        )


def main() -> None:
    run_node(WeatherNode)


if __name__ == "__main__":
    main()
