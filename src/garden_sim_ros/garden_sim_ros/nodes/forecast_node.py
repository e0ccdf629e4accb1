"""Runs the model forward from each day's estimate."""

from typing import Any

from rclpy.node import Node

from garden_core.records import GardenState, Treatment
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.season_context import SeasonContext
from garden_sim_ros.forecasting.forecast import compute_forecast
from garden_sim_ros.forecasting.history_replay import HistoryReplay, get_first_replayed_day


class ForecastNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("forecast", **options)
        self._horizon_days = declare_read_only_parameter(
            self, "horizon_days", 14, "The number of days to predict.", (1, 100)
        )
        self.season = SeasonContext(self, lambda _: self._publish_forecast())
        self.season.create_subscription(topics.STATE, self._on_state)
        self._output = PersistentPublisher(self.season, topics.FORECAST)
        self._state: GardenState | None = None
        self._past_treatments: list[Treatment] = []
        self._replay = HistoryReplay()

    def _on_state(self, state: GardenState) -> None:
        self._state = state
        self._publish_forecast()

    def _publish_forecast(self) -> None:
        season = self.season
        state = self._state
        if state and season.is_today(state) and not self._output.republish_if_stored(state.day):
            treatments = self._load_treatments_before(state.day)
            self._output.save_and_publish(
                compute_forecast(
                    season.bed,
                    state,
                    self._horizon_days,
                    season.config.seed,
                    treatments,
                    weather=season.store.get_weather(state.day),
                    replay=self._replay,
                )
            )

    def _load_treatments_before(self, day: int) -> list[Treatment]:
        first_day = get_first_replayed_day(day)
        first_unread_day = self._past_treatments[-1].day + 1 if self._past_treatments else 0
        self._past_treatments += self.season.store.get_records(
            Treatment, max(first_unread_day, first_day), day
        )
        self._past_treatments = [
            treatments for treatments in self._past_treatments if treatments.day >= first_day
        ]
        return self._past_treatments


def main() -> None:
    run_node(ForecastNode)


if __name__ == "__main__":
    main()
