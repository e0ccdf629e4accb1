from dataclasses import replace

import numpy as np
import pytest
from sklearn.gaussian_process import GaussianProcessRegressor

from phenotyping_planner.field.plots import TrialDesign, TrialField
from phenotyping_planner.field.readings import PlotReadings, ReadingNoise, fuse_readings
from phenotyping_planner.field.synthetic import generate_field
from phenotyping_planner.model import inference, maps
from phenotyping_planner.model.gaussian_process import GaussianProcess
from phenotyping_planner.model.maps import TraitMapper
from phenotyping_planner.model.paper_kernel import PaperKernel
from phenotyping_planner.model.posterior import Posterior
from phenotyping_planner.model.trial_kernel import TrialKernel

from test.phenotyping_planner.helpers import sample_readings


def make_mapper(field, readings):
    return TraitMapper(
        GaussianProcess.from_prior(
            TrialKernel(field), ReadingNoise(), robust=True
        ).fit_hyperparameters(readings),
        readings,
    )


def test_readings_fuse_by_precision_weighting():
    readings = PlotReadings.from_values([3, 3, 1], [10.0, 20.0, 7.0], [True, False, False])
    plots, values, precision = fuse_readings(
        readings, ReadingNoise(0.5, 2.5).compute_precision(readings.stationary, 1)
    )
    assert plots.tolist() == [1, 3]
    assert values == pytest.approx([7, (10 / 0.25 + 20 / 6.25) / (1 / 0.25 + 1 / 6.25)])
    assert 1 / precision == pytest.approx([6.25, 0.25 * 6.25 / 6.5])


def test_the_posterior_and_the_fit_match_scikit_learn():
    field, truth = generate_field(10, 12)
    kernel, readings = PaperKernel(field), sample_readings(truth, 70)
    model = GaussianProcess.from_prior(kernel, ReadingNoise()).fit_hyperparameters(readings)
    plots, values, precision = model.fuse_plot_readings(readings)
    deviations = (values - values.mean()) / model.trait_sd
    fitted = kernel.template.clone_with_theta(model.theta)
    reference = GaussianProcessRegressor(fitted, alpha=1 / precision, optimizer=None)
    reference.fit(kernel.inputs[plots], deviations)

    unmeasured_plots, posterior = (
        np.setdiff1d(range(len(field)), plots),
        Posterior(model, plots, precision),
    )
    mean, covariance = reference.predict(kernel.inputs[unmeasured_plots], return_cov=True)
    assert posterior.compute_mean(unmeasured_plots, deviations) == pytest.approx(mean, abs=1e-6)
    assert posterior.compute_covariance(unmeasured_plots) == pytest.approx(covariance, abs=1e-6)
    assert posterior.compute_variance(unmeasured_plots) == pytest.approx(
        covariance.diagonal(), abs=1e-6
    )
    optimized_reference = GaussianProcessRegressor(kernel.template, alpha=1 / precision)
    maximum = optimized_reference.fit(kernel.inputs[plots], deviations).log_marginal_likelihood()
    assert reference.log_marginal_likelihood() > maximum - 0.5


@pytest.mark.parametrize("kernel_type", [PaperKernel, TrialKernel])
def test_kernel_gradient_matches_finite_differences(kernel_type):
    field, _ = generate_field(6, 5)
    field.covariates[2, 0] = np.nan
    field = replace(field, design=TrialDesign(np.array([field.row // 2]), np.arange(10) < 2))
    kernel, plots, rng = kernel_type(field), np.arange(0, 30, 2), np.random.default_rng(0)
    theta = kernel.prior_mean + 0.3 * rng.standard_normal(len(kernel.prior_mean))
    covariance, gradient_products = kernel.bind_plots(plots)(theta)
    assert covariance == pytest.approx(kernel.compute_covariance(theta, plots, plots))
    assert covariance.diagonal() == pytest.approx(kernel.compute_variance(theta, plots))
    weights, vector = rng.standard_normal((15, 15)), rng.standard_normal(15)
    sums, products = gradient_products(weights, vector)
    for index, perturbation in enumerate(1e-6 * np.eye(len(theta))):
        derivative = (
            kernel.compute_covariance(theta + perturbation, plots, plots) - covariance
        ) / 1e-6
        assert sums[index] == pytest.approx((weights * derivative).sum(), abs=1e-3)
        assert products[index] == pytest.approx(derivative @ vector, abs=1e-3)


def test_intervals_cover_90_percent_of_unmeasured_plots():
    is_covered = []
    for seed in range(4):
        field, truth = generate_field(seed=seed)
        readings = sample_readings(truth, 100, seed)
        _, lower, upper = make_mapper(field, readings).predict_plots()
        is_covered += np.delete((lower <= truth) & (truth <= upper), readings.plots).tolist()
    assert 0.85 <= np.mean(is_covered) <= 0.96


def test_map_is_invariant_to_trait_unit():
    field, truth = generate_field(10, 8)
    readings = sample_readings(truth, 30)
    rescaled = replace(readings, values=readings.values * 1e-5 + 3)
    expected = np.array(make_mapper(field, readings).predict_plots())
    actual = (np.array(make_mapper(field, rescaled).predict_plots()) - 3) * 1e5
    assert actual == pytest.approx(expected, rel=1e-5)


def test_predictions_are_robust_to_outlier():
    field, truth = generate_field()
    readings = sample_readings(truth, 120)
    with_outlier = replace(readings, values=readings.values + 100 * (np.arange(120) == 7))
    errors = [
        np.delete(abs(make_mapper(field, subset).predict_means() - truth), readings.plots).mean()
        for subset in (readings, with_outlier)
    ]
    assert errors[1] < 1.1 * errors[0]


def test_genotype_means_exclude_spatial_effects():
    rng = np.random.default_rng(0)
    row, col = np.divmod(np.arange(240), 12)
    genotype, effects = rng.permutation(240) // 3, rng.normal(0, 3, 80)
    values = 50 + effects[genotype] + 2 * (row - row.mean()) + rng.normal(0, 0.5, 240)
    field = TrialField.from_positions(row, col, genotypes=[f"G{number:02d}" for number in genotype])
    predicted, lower, upper = make_mapper(
        field, PlotReadings.from_values(range(240), values, True)
    ).predict_genotypes()
    assert abs(np.bincount(genotype, values) / 3 - 50 - effects).mean() > 4
    assert abs(predicted - 50 - effects).mean() < 0.5
    assert ((lower < 50 + effects) & (50 + effects < upper)).mean() > 0.8


@pytest.mark.parametrize("reading_count", [200, 576])
def test_iterative_posterior_is_close_to_exact_posterior(monkeypatch, reading_count):
    field, truth = generate_field(24, 24)
    design = TrialDesign(
        np.array([field.row // 6]),
        np.arange(192) < 3,
        np.random.default_rng(0).normal(0, 0.5, (192, 4)),
    )
    readings = sample_readings(truth, reading_count)
    readings.values[7] += 100
    model = make_mapper(replace(field, design=design), readings)._model
    results = []
    for limit in (np.inf, 0):
        monkeypatch.setattr(inference, "MAX_EXACT_OPERATIONS", limit)
        mapper = TraitMapper(model, readings)
        results.append((mapper.predict_plots(), mapper.predict_genotypes()))
        assert readings.plots[7] in mapper.find_outlier_plots()
    for expected, actual in zip(*results, strict=True):
        assert 0 < abs(actual.predicted - expected.predicted).mean() < 0.02 * truth.std()
        width_ratio = (actual.upper - actual.lower) / (expected.upper - expected.lower)
        assert abs(width_ratio - 1).mean() < 0.07


def test_paper_model_patches_are_close_to_exact_posterior(monkeypatch):
    field, truth = generate_field(16, 16)
    readings = sample_readings(truth, 150)
    model = GaussianProcess.from_prior(PaperKernel(field), ReadingNoise())
    mapper = TraitMapper(model.fit_hyperparameters(readings), readings)
    expected = mapper.predict_plots()
    monkeypatch.setattr(maps, "MAX_PATCH_READINGS", 100)
    monkeypatch.setattr(maps, "PATCH_SIDE", 8)
    assert 0 < abs(np.array(mapper.predict_plots()) - expected).mean() < 0.08 * truth.std()
