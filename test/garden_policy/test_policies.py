from dataclasses import replace

import numpy as np
import onnx
import pytest

from garden_core.bed import bed_from_dict, load_bed
from garden_core.errors import InputError
from garden_policy.evaluation import evaluate
from garden_policy.lookahead import Lookahead
from garden_policy.onnx_model import METADATA_KEY, SHIPPED_MODEL, load_model
from garden_policy.registry import load_policy
from garden_sim_ros.garden import Garden

from test.garden_policy.helpers import PolicyRunner, make_lettuce_bed, make_plant, make_state

STATEFUL_POLICIES = ["ppo", "lookahead"]


def make_small_bed(*extra_plants):
    plants = [
        make_plant("invasive", 0.3, 0.3, sow_day=-20),
        make_plant("cilantro", 0.5, 0.4),
        *extra_plants,
    ]
    return bed_from_dict({"size_m": [0.7, 0.6], "objective": "mme", "plants": plants})


@pytest.mark.parametrize("name", STATEFUL_POLICIES)
def test_restoring_state_dict_reproduces_plans(name):
    bed = make_small_bed()
    uninterrupted = PolicyRunner(bed).run_policy(load_policy(name, bed), 12)
    season, state_dict, parts = PolicyRunner(bed), None, []
    for days in 1, 6, 5:
        policy = load_policy(name, bed, state_dict=state_dict)
        parts.append(season.run_policy(policy, days))
        state_dict = policy.state_dict()
    assert uninterrupted.any(axis=(1, 2)).all()
    np.testing.assert_array_equal(np.concatenate(parts, axis=1), uninterrupted)


@pytest.mark.parametrize("name", STATEFUL_POLICIES)
def test_plant_added_mid_season_is_watered(name):
    season, policy = PolicyRunner(make_small_bed()), load_policy(name, make_small_bed())
    season.run_policy(policy, 3)
    larger = make_small_bed(make_plant("kale", 0.65, 0.1, sow_day=3, transplant_radius_m=0.04))
    season.garden = Garden(larger, 0, season.garden.state_dict())
    doses, _ = season.run_policy(load_policy(name, larger, state_dict=policy.state_dict()), 5)
    assert doses[:, 2].sum() > 0


@pytest.mark.parametrize("name", STATEFUL_POLICIES)
def test_only_plants_in_the_ground_are_treated(name):
    def make_wrong_state(garden):
        state = make_state(garden)
        false_radii_m = np.where(garden.radius_m > 0, state.radius_m, 0.3)
        return replace(state, radius_m=false_radii_m, moisture=state.moisture * 0)

    bed = make_small_bed(
        make_plant("kale", 0.6, 0.1, sow_day=3, harvest_day=8, transplant_radius_m=0.05)
    )
    plans = PolicyRunner(bed).run_policy(load_policy(name, bed), 10, make_wrong_state)[..., 2]
    assert plans[0, 3:8].any()
    assert not plans[:, :3].any() and not plans[:, 8:].any()


def test_model_ignores_estimated_stages_and_heights():
    def make_scrambled_state(garden):
        state = make_state(garden)
        return replace(state, stage=state.stage * 0 + 3, height_m=state.height_m[::-1])

    bed = make_small_bed()
    plans = [
        PolicyRunner(bed).run_policy(load_policy("ppo", bed), 20, observe)
        for observe in (make_state, make_scrambled_state)
    ]
    np.testing.assert_array_equal(*plans)


def test_lookahead_outscores_analytic_with_less_water():
    lookahead_scores, analytic_scores = (
        evaluate(load_bed("thesis_a"), name, 1) for name in ("lookahead", "analytic")
    )
    assert lookahead_scores["mme_sum"] > 1.1 * analytic_scores["mme_sum"]
    assert lookahead_scores["water_l"] < 0.5 * analytic_scores["water_l"]


def test_lookahead_waters_with_zero_budget():
    bed = make_lettuce_bed()
    doses, cuts = PolicyRunner(bed).run_policy(Lookahead(bed, budget_s=0), 15)
    assert (doses[-1] > 0).all() and not cuts.any()


def test_unknown_policy_error_suggests_name():
    with pytest.raises(InputError, match="did you mean 'analytic'"):
        load_policy("analytical", make_small_bed())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observation_version": 0}, "observation version 0"),
        ({"format_version": 9}, "format version 9"),
        ({"features": ("leaf_count",)}, "other observations.*leaf_count"),
        (None, "not a model made by"),
    ],
)
def test_incompatible_metadata_is_rejected(tmp_path, change, message):
    proto = onnx.load(SHIPPED_MODEL)
    metadata = load_model("ppo").metadata.model_copy(update=change)
    onnx.helper.set_model_props(proto, {METADATA_KEY: metadata.model_dump_json()} if change else {})
    onnx.save(proto, tmp_path / "other.onnx")
    with pytest.raises(InputError, match=f"other.onnx: .*{message}"):
        load_policy(tmp_path / "other.onnx", make_small_bed())


@pytest.mark.parametrize("size", [0, 1000])
def test_truncated_model_is_rejected(tmp_path, run_cli, size):
    (tmp_path / "cut.onnx").write_bytes(SHIPPED_MODEL.read_bytes()[:size])
    result = run_cli("evaluate", "--policy", tmp_path / "cut.onnx", code=2)
    assert "cut.onnx: not an ONNX model" in result.stderr
