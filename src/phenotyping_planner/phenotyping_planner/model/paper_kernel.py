"""The paper's covariance: ARD Matérn 1.5 on position and covariates, with a nugget."""

from collections.abc import Callable

import numpy as np
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from garden_core.arrays import FloatArray, IntArray
from phenotyping_planner.field.plots import TrialField
from phenotyping_planner.model.kernel import GradientProducts

# Wide enough that a fit to a pilot survey stays at the maximum likelihood.
PRIOR_SD = 4.0


class PaperKernel:
    def __init__(self, field: TrialField) -> None:
        self.field = field
        self.inputs = np.c_[field.range_index, field.lane_index, field.standardized_covariates]
        lengths = [8.0, 8.0] + [3.0] * field.standardized_covariates.shape[1]
        self.template = ConstantKernel(0.6) * Matern(lengths, nu=1.5) + WhiteKernel(0.4)
        self.prior_mean = self.template.theta
        self.prior_precision = np.eye(len(self.prior_mean)) / PRIOR_SD**2

    def compute_covariance(
        self, theta: FloatArray, row_plots: IntArray, column_plots: IntArray
    ) -> FloatArray:
        kernel = self.template.clone_with_theta(theta)
        # scikit-learn omits the nugget from cross-covariances, but it is part of a plot's value.
        nugget = kernel.k2.noise_level * np.equal.outer(row_plots, column_plots)
        return kernel.k1(self.inputs[row_plots], self.inputs[column_plots]) + nugget

    def compute_variance(self, theta: FloatArray, plots: IntArray) -> FloatArray:
        return self.template.clone_with_theta(theta).diag(self.inputs[plots])

    def bind_plots(
        self, plots: IntArray
    ) -> Callable[[FloatArray], tuple[FloatArray, GradientProducts]]:
        def evaluate_covariance(theta: FloatArray) -> tuple[FloatArray, GradientProducts]:
            kernel = self.template.clone_with_theta(theta)
            covariance, gradients = kernel(self.inputs[plots], eval_gradient=True)
            return covariance, lambda w, a: (
                np.tensordot(w, gradients),
                np.tensordot(a, gradients, 1).T,
            )

        return evaluate_covariance
