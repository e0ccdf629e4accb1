"""The kernel and the baselines against the model in plain NumPy."""

import numpy as np
import pytest

from garden_core.bed import bed_from_dict, load_bed
from garden_policy import baselines
from garden_policy.names import RULES
from garden_sim_ros.model import Batch

from test.reference import garden_reference as reference

SPECIES = ("borage", "cilantro", "invasive", "kale", "radicchio", "red_lettuce", "turnip")


def make_model_pair(bed, seed):
    """Return a batch, and a reference garden with the same initial state."""
    batch = Batch.draw(bed, [seed])
    plants = batch.plants[0].copy()
    season = reference.Season(
        *(plants[key] for key in ("x", "y", "species", "max_radius", "stage_days", "efficiency")),
        evaporation=float(batch.members["evaporation"][0]),
        water=batch.get_water_grid(0).copy(),
    )
    return batch, reference.Garden(season)


def sample_bed(rng):
    size = rng.integers(10, 110, 2) / 100
    positions = np.clip(rng.uniform(-0.2, 1.2, (rng.integers(1, 14), 2)), 0, 1) * size
    plants = [{"species": str(rng.choice(SPECIES)), "x_m": x, "y_m": y} for x, y in positions]
    return bed_from_dict({"size_m": size.tolist(), "plants": plants})


def assert_states_close(batch, oracle):
    plants = batch.plants[0]
    np.testing.assert_array_equal(plants["stage"], oracle.stage)
    np.testing.assert_array_equal(plants["stressed_days"], oracle.stressed_days)
    np.testing.assert_allclose(plants["radius"], oracle.radius, atol=1e-3)
    np.testing.assert_allclose(plants["height"], oracle.height, atol=1e-3)
    np.testing.assert_allclose(batch.get_water_grid(0).ravel(), oracle.water, atol=1e-5)
    np.testing.assert_allclose(batch.cover()[0], oracle.cover(), atol=1e-12)
    # Resynchronise, because rounding could otherwise move a ring of cells across a radius.
    oracle.radius, oracle.height = plants["radius"].copy(), plants["height"].copy()
    oracle.shrink = plants["shrink"].copy()


def test_kernel_follows_the_reference_under_random_actions():
    deaths = {"drought": 0, "shade": 0}
    for seed in range(24):
        rng = np.random.default_rng(seed)
        bed = sample_bed(rng)
        batch, oracle = make_model_pair(bed, seed)
        count = len(bed.plants)
        watered = rng.choice([0, 0.3, 1], count) * (seed % 4 > 0)
        for _ in range(110):
            dose = rng.uniform(0, 500, count) * (rng.random(count) < watered)
            prune = rng.random(count) < 0.04
            batch.step(dose, prune)
            oracle.step(dose, prune)
            assert_states_close(batch, oracle)
            for plant in batch.plants[0][oracle.stressed_days == 5]:
                deaths["shade" if plant["waterlogged"] else "drought"] += 1
    assert min(deaths.values()) > 0


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["thesis_a", "thesis_b"])
def test_baselines_act_and_score_as_the_reference(name, rule):
    bed = load_bed(name)
    batch, oracle = make_model_pair(bed, 3)
    mme_sum = canopy_sum = water_l = prunes = 0
    for _ in range(bed.days):
        dose, prune = baselines.select_actions(batch, rule)
        expected_dose, expected_prune = getattr(reference, f"{rule}_policy")(oracle)
        np.testing.assert_array_equal(dose[0], expected_dose)
        np.testing.assert_array_equal(prune[0], expected_prune)
        batch.step(dose, prune)
        oracle.step(expected_dose, expected_prune)
        assert_states_close(batch, oracle)
        mme_sum += reference.evenness(oracle.cover())
        canopy_sum += reference.canopy_score(oracle.cover())
        water_l += expected_dose.sum() / 1000
        prunes += expected_prune.sum()
    scores = baselines.run_seasons(bed, rule, [2, 3])
    assert prunes > 0
    assert [scores[key][1] for key in ("mme_sum", "canopy_sum", "water_l", "prunes")] == (
        pytest.approx([mme_sum, canopy_sum, water_l, prunes])
    )


def test_sampled_traits_match_reference():
    for seed in range(8):
        bed = sample_bed(np.random.default_rng(seed))
        actual = Batch.draw(bed, [seed])
        expected = reference.draw_season(bed.model_dump(exclude_unset=True), seed)
        for key in "x", "y", "max_radius", "stage_days", "efficiency":
            np.testing.assert_allclose(actual.plants[key][0], getattr(expected, key))
        assert actual.members["evaporation"][0] == pytest.approx(expected.evaporation)


def test_initial_soil_water_matches_reference():
    bed = load_bed("thesis_b")
    actual = Batch.draw(bed, [0]).get_water_grid(0)
    expected = reference.draw_season(bed.model_dump(exclude_unset=True), 0).water
    levels = [0.02, 0.25, 0.5, 0.75, 0.98]
    np.testing.assert_allclose(
        np.quantile(actual, levels), np.quantile(expected, levels), atol=0.004
    )
