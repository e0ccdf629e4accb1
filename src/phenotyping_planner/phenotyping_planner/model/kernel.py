"""The covariance-function interface of the fit and the posterior."""

from collections.abc import Callable
from typing import Protocol

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.plots import TrialField

# Maps a matrix W and a vector a to sum(W * dK) and dK @ a, for each parameter's derivative dK.
GradientProducts = Callable[[FloatArray, FloatArray], tuple[FloatArray, FloatArray]]


class CovarianceKernel(Protocol):
    """The covariance of plots' true values, with the trait's SD as the unit.

    `theta` holds the logarithms of the hyperparameters, which have a normal prior.
    """

    field: TrialField
    prior_mean: FloatArray
    prior_precision: FloatArray

    def compute_covariance(
        self, theta: FloatArray, row_plots: IntArray, column_plots: IntArray
    ) -> FloatArray: ...

    def compute_variance(self, theta: FloatArray, plots: IntArray) -> FloatArray: ...

    def bind_plots(
        self, plots: IntArray
    ) -> Callable[[FloatArray], tuple[FloatArray, GradientProducts]]:
        """Return a function from theta to the covariance of distinct `plots` and its gradient."""
