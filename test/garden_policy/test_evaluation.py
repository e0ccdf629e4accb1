import subprocess
import sys

import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_policy import evaluation
from garden_policy.evaluation import evaluate, score_beds
from garden_policy.registry import load_policy

from test.garden_policy.helpers import PolicyRunner, make_lettuce_bed


def assert_same(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-9)


@pytest.mark.parametrize("policy", ["ppo", "moisture"])
def test_episode_depends_only_on_seed(policy, monkeypatch):
    bed = load_bed("thesis_a")
    batched = evaluate(bed, policy, 6, seed=3)
    monkeypatch.setattr(evaluation, "TASK_PLANTS", 6)
    separate = evaluate(bed, policy, 4, seed=5, workers=2)
    assert_same(separate, {name: values[2:] for name, values in batched.items()})


def test_batched_scores_equal_individual_scores():
    beds = [
        load_bed("thesis_a"),
        make_lettuce_bed(days=40, soil="sand", probes=[]),
        load_bed("thesis_b"),
    ]
    batched = score_beds(beds, [7, 8])
    for bed_index, bed in enumerate(beds):
        actual = {name: values[bed_index] for name, values in batched.items()}
        assert_same(actual, evaluate(bed, "ppo", 2, seed=7))


def test_closed_loop_policy_matches_evaluated_policy():
    bed = load_bed("thesis_a")
    doses, cuts = PolicyRunner(bed, seed=4).run_policy(load_policy("ppo", bed), bed.days)
    scores = evaluate(bed, "ppo", 1, seed=4)
    assert doses.sum() / 1000 == pytest.approx(scores["water_l"][0])
    assert np.count_nonzero(cuts) == scores["prunes"][0]


def test_command_reports_means_and_intervals(run_cli):
    options = "--bed", "thesis_a", "--policy", "analytic", "--json"
    result = run_cli("evaluate", *options, "--episodes", 5).json
    scores = evaluate(load_bed("thesis_a"), "analytic", 5)["mme_sum"]
    assert result["mme_sum"] == pytest.approx(scores.mean())
    assert result["ci95"]["mme_sum"] == pytest.approx(1.96 * scores.std(ddof=1) / 5**0.5, 1e-3)
    assert result["water_l"] == 60
    assert run_cli("evaluate", *options, "--episodes", 1).json["ci95"]["mme_sum"] is None


def test_inference_imports_neither_torch_nor_ros():
    code = (
        "import sys; from garden_core.bed import load_bed\n"
        "from garden_policy.evaluation import evaluate\n"
        "evaluate(load_bed('thesis_a').changed(days=2), 'ppo', 1)\n"
        "assert not {'torch', 'onnx', 'rclpy', 'ray'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
