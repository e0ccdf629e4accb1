"""Robust least squares with a prior, so that unconstrained parameters keep their values."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares

from garden_core.arrays import FloatArray, IntArray

MAX_EVALUATIONS = 25


class FitParameter(NamedTuple):
    """A parameter with a prior of mean `prior` and SD `prior_sd`, bounded by `low` and `high`.

    The model is discrete in cells and days, so finite differences need a large `step`.
    """

    key: str
    prior: float
    prior_sd: float
    step: float
    low: float
    high: float
    # The Jacobian treats only residuals of the same group as dependent on it.
    group: int = 0


class FitResult(NamedTuple):
    species: str | None  # None for a soil parameter
    key: str
    initial_value: float
    value: float
    sd: float


def fit_least_squares(
    residuals: Callable[[FloatArray], FloatArray],
    groups: IntArray,
    parameters: Sequence[FitParameter],
    start: FloatArray,
    coarse_residuals: Callable[[FloatArray], FloatArray] | None = None,
    jacobian_reuse_steps: float = 0,
) -> tuple[FloatArray, FloatArray]:
    """Return the estimates and their SDs. Residuals are in SDs, and `groups` labels each one.

    `coarse_residuals` is a cheaper approximation of `residuals`, used for the Jacobian. That is
    reused until the parameters have moved by `jacobian_reuse_steps` steps (root mean square).
    """
    jacobian_residuals = coarse_residuals or residuals
    keys = np.array([parameter.key for parameter in parameters])
    prior, prior_sd, step, low, high, parameter_groups = np.array(
        [parameter[1:] for parameter in parameters]
    ).T

    # One central difference per key serves all groups. Species shade each other, so groups are
    # perturbed in alternating directions, in which the effects of neighbours tend to cancel.
    signed_step = step * (-1) ** np.unique(parameter_groups, return_inverse=True)[1]

    def compute_residuals_with_prior(values: FloatArray) -> FloatArray:
        return np.concatenate([residuals(values), (values - prior) / prior_sd])

    def compute_jacobian(values: FloatArray) -> FloatArray:
        up, down = (np.clip(values + sign * signed_step, low, high) for sign in (1, -1))
        jacobian = np.zeros((len(groups), len(parameters)))
        for key in dict.fromkeys(keys):
            key_mask = keys == key
            change = jacobian_residuals(np.where(key_mask, up, values)) - jacobian_residuals(
                np.where(key_mask, down, values)
            )
            jacobian[:, key_mask] = (
                change[:, None]
                * (groups[:, None] == parameter_groups[key_mask])
                / (up - down)[key_mask]
            )
        return np.vstack([jacobian, np.diag(1 / prior_sd)])

    jacobian_values = start = np.clip(start, low, high)
    latest_jacobian = compute_jacobian(start)

    def get_jacobian(values: FloatArray) -> FloatArray:
        nonlocal jacobian_values, latest_jacobian
        if np.sqrt(np.mean(((values - jacobian_values) / step) ** 2)) > jacobian_reuse_steps:
            jacobian_values, latest_jacobian = values.copy(), compute_jacobian(values)
        return latest_jacobian

    # The optimizer works in units of `step`, so that `xtol` weighs all parameters alike.
    result = least_squares(
        lambda scaled: compute_residuals_with_prior(np.clip(scaled * step, low, high)),
        start / step,
        lambda scaled: get_jacobian(scaled * step) * step,
        bounds=(low / step, high / step),
        loss="soft_l1",
        ftol=5e-4,
        xtol=1e-3,
        max_nfev=MAX_EVALUATIONS,
    )
    sds = step * np.sqrt(np.diag(np.linalg.inv(result.jac.T @ result.jac)))
    return np.clip(result.x * step, low, high), sds


def round_significant(value: float) -> float:
    return float(f"{value:.3g}")
