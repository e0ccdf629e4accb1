"""The input and output types of a planning strategy."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from garden_core.arrays import BoolArray, FloatArray
from garden_core.errors import InputError
from phenotyping_planner.field.lane_graph import NO_INDEX, LaneGraph
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.field.readings import PlotReadings
from phenotyping_planner.field.route import Route
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.strategies import (
    DEFAULT_TOP_FRACTION,
    MAX_BUDGET,
    MAX_SLACK,
    Objective,
    Strategy,
)


class PlannerConfig(
    BaseModel, frozen=True, extra="forbid", allow_inf_nan=False, serialize_by_alias=True
):
    """The strategy and its constraints. The aliases are the keys in `survey.json`.

    Attributes:
        strategy: One of `STRATEGIES`.
        budget: The steps available to each rover.
        stop_cost: The steps that one stop consumes.
        stop_every: `best` stops at most once in this many steps.
        slack: The steps that the entropy strategies may add to each shortest path.
        return_to_base: Whether each route ends at its start.
        rovers: The number of rovers.
        objective: What `best` optimizes: the "map" of all plots, or the genotypes to "select".
        top_fraction: The fraction of the candidate genotypes that is selected.
        selects_low: Whether low values of the trait are selected.
    """

    strategy: Strategy = Field(default="best", alias="strategy")
    budget: int = Field(default=250, ge=1, le=MAX_BUDGET, alias="budget")
    stop_cost: float = Field(default=0, ge=0, alias="stop_cost")
    stop_every: int = Field(default=15, ge=1, alias="stop_every")
    slack: int = Field(default=0, ge=0, le=MAX_SLACK, alias="slack")
    return_to_base: bool = Field(default=False, alias="return_to_base")
    rovers: int = Field(default=1, ge=1, alias="rovers")
    objective: Objective = Field(default="map", alias="objective")
    top_fraction: float = Field(default=DEFAULT_TOP_FRACTION, gt=0, lt=1, alias="top_fraction")
    selects_low: bool = Field(default=False, alias="selects_low")


def check_objective(field: TrialField, mission: PlannerConfig) -> None:
    if mission.objective == "select" and field.is_candidate.sum() < 2:
        raise InputError(
            "--objective select needs --genotype, with two or more that are not checks"
        )


class RoutePlan(NamedTuple):
    route: Route  # from the start, including the part already driven
    committed_step: int  # the step at which to replan; the last step if the plan is final

    @property
    def is_final(self) -> bool:
        return self.committed_step == self.route.length

    @property
    def committed(self) -> Route:
        return self.route.truncate_at(self.committed_step)


@dataclass(frozen=True, eq=False)
class PlanningProblem:
    """The planning input for one rover at a junction."""

    lanes: LaneGraph
    mission: PlannerConfig
    model: GaussianProcess
    readings: PlotReadings
    precision: FloatArray  # per plot, including the readings that other rovers have planned
    measurable: BoolArray
    driven: Route
    previous_route: Route | None  # the route of the previous plan
    rng: np.random.Generator

    @property
    def state(self) -> int:
        return int(self.lanes.get_route_states(self.driven)[-1])

    def get_remaining_budget(self, route: Route) -> int:
        return math.floor(self.mission.budget - route.compute_costs(self.mission.stop_cost)[-1])

    def predict_precision(self, route: Route) -> FloatArray:
        """Return each plot's precision after the rest of `route` has been driven."""
        ahead = slice(self.driven.length + 1, None)
        plots, stops = self.lanes.get_route_plots(route)[ahead], route.stops[ahead]
        is_measured = (plots != NO_INDEX) & self.measurable[plots]
        added = np.bincount(
            plots[is_measured],
            self.model.compute_precision(stops[is_measured]),
            len(self.precision),
        )
        return self.precision + added

    def truncate_to_budget(self, route: Route, reserve: float = 0) -> Route:
        """Truncate `route` to the budget less `reserve`, and append any required return to base."""
        costs = route.compute_costs(self.mission.stop_cost) + reserve
        if not self.mission.return_to_base:
            return route.truncate_at(int(np.searchsorted(costs, self.mission.budget, "right")) - 1)
        states = self.lanes.get_route_states(route)
        can_return = costs + self.lanes.distance_to_base[states] <= self.mission.budget
        last = np.flatnonzero(can_return & (states != NO_INDEX))[-1]
        return_path = self.lanes.find_shortest_path(int(states[last]), self.lanes.base_states)
        return route.truncate_at(last).append_route(self.lanes.build_route(np.array(return_path)))
