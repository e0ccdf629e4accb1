"""A route as unit steps over the paper's grid.

A cell is (across, along). Lanes lie at even values of `across`, so a lane change takes two steps.
`along` counts alleys and ranges alike, from the first headland.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from garden_core.arrays import BoolArray, IntArray


@dataclass(frozen=True, eq=False)
class Route:
    cells: IntArray  # steps × 2; step 0 is the start
    stops: BoolArray

    @classmethod
    def from_corners(cls, corners: ArrayLike) -> Self:
        """Connect successive `corners` with straight lines, without stops."""
        corners = np.reshape(corners, (-1, 2))
        legs = np.diff(corners, axis=0)
        steps = np.repeat(np.sign(legs), abs(legs).sum(axis=1), axis=0)
        cells = np.cumsum(np.vstack([corners[:1], steps]), axis=0)
        return cls(cells, np.zeros(len(cells), bool))

    @property
    def length(self) -> int:
        return len(self.cells) - 1

    def compute_costs(self, stop_cost: float) -> np.ndarray:
        """Return the cumulative cost on leaving each step."""
        return np.arange(len(self.cells)) + stop_cost * np.cumsum(self.stops)

    def truncate_at(self, step: int) -> Route:
        return Route(self.cells[: step + 1], self.stops[: step + 1])

    def append_route(self, continuation: Route) -> Route:
        """Append `continuation`, which must start where this route ends."""
        cells = np.vstack([self.cells, continuation.cells[1:]])
        return Route(cells, np.concatenate([self.stops, continuation.stops[1:]]))

    def with_stops(self, steps: ArrayLike) -> Route:
        stops = self.stops.copy()
        stops[np.asarray(steps, np.int64)] = True
        return Route(self.cells, stops)

    @property
    def turns(self) -> BoolArray:
        """Whether the direction changes at each step. Both ends count as turns."""
        return np.r_[True, np.diff(self.cells, 2, axis=0).any(axis=1), True][: len(self.cells)]
