"""The interface between an objective and the `best` strategy."""

from collections.abc import Iterable
from typing import Protocol

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.route import Route


class RouteObjective(Protocol):
    """The loss that a route minimizes, and the search for such a route."""

    # The least number of steps before the next plan.
    leg_steps: float

    def compute_loss(self, precision: FloatArray) -> float:
        """Return the loss once each plot has been read with a total of `precision`."""

    def compute_plot_gains(
        self, precision: FloatArray, added_precision: float, plots: IntArray
    ) -> FloatArray:
        """Return the loss removed by adding `added_precision` to any single one of `plots`."""

    def search_routes(self, budget: int) -> Iterable[Route]:
        """Return candidates from the rover's state. Only a last corridor may exceed `budget`."""
