"""Computes the day's watering and pruning plan, and sends it to the gantry."""

from typing import Any

from rclpy.node import Node

from garden_core.irrigation.advisor import get_journal_advice
from garden_core.records import GardenState, Treatment
from garden_policy.conditions import DailyConditions, get_planning_bed, needs_advice
from garden_policy.registry import load_policy
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.season_context import SeasonContext
from garden_runtime.treat_client import TreatActionClient


class PolicyNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("policy", **options)
        self.season = SeasonContext(self, lambda _: self._send_plan_if_ready())
        self.season.create_subscription(topics.STATE, self._on_state)
        self._plan_publisher = PersistentPublisher(self.season, topics.PLAN)
        # A replay has no gantry, and must not be able to reach one.
        replaying = self.season.config.world == "replay"
        self._treat_client = None if replaying else TreatActionClient(self, self.season)
        self._state: GardenState | None = None
        self._revision = -1

    def _on_state(self, state: GardenState) -> None:
        self._state = state
        self._send_plan_if_ready()

    def _send_plan_if_ready(self) -> None:
        season = self.season
        state = self._state
        if not (state and season.is_today(state)):
            return
        if not self._plan_publisher.republish_if_stored(state.day):
            self._compute_plan(state)
        if self._treat_client and self._plan_publisher.latest:
            self._treat_client.send_plan(self._plan_publisher.latest)

    def _compute_plan(self, state: GardenState) -> None:
        season = self.season
        if self._revision != season.bed_revision:
            state_dict = self._plan_publisher.load_checkpoint()
            self._bed = get_planning_bed(season.bed, season.config.is_real_bed)
            self._policy = load_policy(
                season.config.policy, self._bed, season.config.seed, state_dict
            )
            self._revision = season.bed_revision
        past_treatments = season.store.get_records(
            Treatment, self._plan_publisher.get_last_day(), state.day
        )
        advice = None
        if needs_advice(self._bed, season.config.policy):
            advice = get_journal_advice(season.store, season.bed, state.day)
        conditions = DailyConditions(season.store.get_weather(state.day), advice)
        plan = self._policy.compute_plan(state, past_treatments, conditions)
        self._plan_publisher.save_and_publish(plan, self._policy.state_dict())


def main() -> None:
    run_node(PolicyNode)


if __name__ == "__main__":
    main()
