import numpy as np
import pytest

from garden_core.bed import bed_from_dict
from garden_core.bed.species import get_catalogue
from garden_sim_ros.env.domain_randomization import randomize_dynamics, sample_bed
from garden_sim_ros.env.irrigation_tracker import IrrigationTracker
from garden_sim_ros.env.observations import (
    FEATURE_LIMIT,
    ActionHistory,
    EstimatedState,
    PlantFeatureExtractor,
)
from garden_sim_ros.model import Batch
from garden_sim_ros.model.bed_arrays import BedArrays
from garden_sim_ros.sensing import sense

from test.garden_policy.helpers import make_plant


def extract_features(beds, days):
    layout, batch = BedArrays.from_beds(beds), Batch.join([Batch.draw(bed, [0]) for bed in beds])
    tracker = IrrigationTracker(beds, 1, batch.get_weather_values(days + 3))
    for _ in range(days):
        batch.step(200)
        tracker.advance_day(200.0 * layout.exists)
    extractor, readings = PlantFeatureExtractor(layout), sense(batch, 0)
    estimate = EstimatedState.from_readings(layout, days, readings, 0)
    estimate = tracker.complete_estimate(estimate, readings.probe_moisture)
    return extractor(estimate, ActionHistory.create_zeros(layout)), extractor.names


@pytest.mark.parametrize("days", [0, 45, 130])
def test_features_are_independent_of_other_batch_members(days):
    rng = np.random.default_rng(days)
    beds = [sample_bed(rng, count) for count in (1, 2, 7, 30)]
    batched, _ = extract_features(beds, days)
    assert np.abs(batched).max() <= FEATURE_LIMIT
    for bed, features in zip(beds, batched, strict=True):
        np.testing.assert_allclose(
            features[: len(bed.plants)], extract_features([bed], days)[0][0], 0, 1e-5
        )
        assert not features[len(bed.plants) :].any()


def test_features_encode_walls_and_shading():
    plants = [
        make_plant("invasive", 1, 1),
        make_plant("cilantro", 1.1, 1),
        make_plant("cilantro", 0, 0),
    ]
    features, names = extract_features([bed_from_dict({"size_m": [2, 2], "plants": plants})], 45)
    features_by_name = dict(zip(names, features[0].T, strict=True))
    assert features_by_name["rim_outside_bed"].tolist() == [0, 0, 0.75]
    assert features_by_name["rim_under_taller"].tolist() == [0, 1, 0]
    assert (features_by_name["shade_cast"] > 0).tolist() == [True, False, False]
    assert features_by_name["worth"][0] < features_by_name["worth"][1]


def test_random_beds_are_diverse_and_exclude_catalogue_species():
    rng = np.random.default_rng(0)
    beds = [sample_bed(rng, 6) for _ in range(80)]
    assert not {name for bed in beds for name in bed.species_names} & set(get_catalogue())
    assert {bed.objective for bed in beds} == {"mme", "canopy"}
    assert {0, 2, 6} <= {len(bed.probe_positions_m) for bed in beds}
    assert len({bed.soil.preset for bed in beds}) > 5
    assert any(plant.sow_day > 30 for bed in beds for plant in bed.plants)


def test_randomization_leaves_some_members_nominal():
    rng = np.random.default_rng(1)
    batch = Batch.draw(sample_bed(rng, 3), range(30))
    nominal = batch.plants["efficiency"].copy()
    changed = (randomize_dynamics(batch, rng, 100).plants["efficiency"] != nominal).any(axis=1)
    assert 5 < changed.sum() < 25
