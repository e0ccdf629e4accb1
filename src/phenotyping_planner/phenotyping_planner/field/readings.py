"""Readings of one trait, and their fusion into one value per plot."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from garden_core.arrays import BoolArray, FloatArray, IntArray

# The paper's noise SDs of 0.5 and 2.5 cm, as fractions of its trait's SD.
STATIC_NOISE, MOBILE_NOISE = 0.04, 0.2


@dataclass(frozen=True, eq=False)
class PlotReadings:
    """Parallel arrays with one entry per reading. A plot index may repeat."""

    plots: IntArray
    values: FloatArray
    stationary: BoolArray

    @classmethod
    def from_values(
        cls, plots: ArrayLike = (), values: ArrayLike = (), stationary: ArrayLike = ()
    ) -> Self:
        plots = np.asarray(plots, np.int64)
        stationary = np.broadcast_to(np.asarray(stationary, bool), plots.shape)
        return cls(plots, np.asarray(values, float), stationary)

    def __len__(self) -> int:
        return len(self.plots)

    def select_subset(self, selection: BoolArray | slice) -> PlotReadings:
        return PlotReadings(
            self.plots[selection], self.values[selection], self.stationary[selection]
        )

    def __add__(self, other: PlotReadings) -> PlotReadings:
        columns = zip(vars(self).values(), vars(other).values(), strict=True)
        return PlotReadings(*map(np.concatenate, columns))


@dataclass(frozen=True)
class ReadingNoise:
    """The SD of one reading in the trait's unit. None selects the paper's relative noise."""

    static_sd: Annotated[float | None, pydantic.Field(alias="static_sd")] = None
    mobile_sd: Annotated[float | None, pydantic.Field(alias="mobile_sd")] = None

    def compute_precision(self, stationary: ArrayLike, trait_sd: float) -> FloatArray:
        """Return the inverse variance of each reading, in units of `trait_sd`."""
        static = self.static_sd / trait_sd if self.static_sd else STATIC_NOISE
        mobile = self.mobile_sd / trait_sd if self.mobile_sd else MOBILE_NOISE
        return np.where(stationary, static, mobile) ** -2.0


def fuse_readings(
    readings: PlotReadings, reading_precision: FloatArray
) -> tuple[IntArray, FloatArray, FloatArray]:
    """Return the distinct plots, with each one's precision-weighted mean and total precision."""
    plots, inverse_indices = np.unique(readings.plots, return_inverse=True)
    total = np.bincount(inverse_indices, reading_precision).astype(float)
    return plots, np.bincount(inverse_indices, reading_precision * readings.values) / total, total
