import os
from dataclasses import replace

import numpy as np
import pytest
import torch

from garden_core.bed import load_bed
from garden_core.errors import RunError
from garden_policy.evaluation import evaluate
from garden_policy.executors import create_executor
from garden_policy.training.settings import PRESETS
from garden_policy.training.trainer import Trainer


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """A one-machine cluster that stays on loopback."""
    home = tmp_path_factory.mktemp("home")
    # Without this file Ray's head contacts cloud metadata hosts, even with statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        cluster.add_node(num_cpus=1, include_dashboard=False, node_ip_address="127.0.0.1")
        yield cluster.address
        cluster.shutdown()


def test_ray_scores_equal_local_scores(address):
    bed = load_bed("thesis_a")
    np.testing.assert_equal(evaluate(bed, "ppo", 3, ray=address), evaluate(bed, "ppo", 3))


def test_ray_training_equals_local_after_worker_crash(address, tmp_path):
    marker_path = tmp_path / "died"

    def crash_on_first_call(task, *arguments):
        if not marker_path.exists():
            marker_path.touch()
            os._exit(1)
        return task(*arguments)

    def train_weights(pool, name):
        config = replace(PRESETS["quick"], steps=900, tasks=2, rows_per_task=12)
        trainer = Trainer(tmp_path / name, config, load_bed("thesis_a").changed(days=20))
        list(trainer.run(pool))
        return trainer.network.state_dict()

    with create_executor(1, address) as pool:
        submit = pool.submit
        pool.submit = lambda *task: submit(crash_on_first_call, *task)
        remote = train_weights(pool, "remote")
    with create_executor(1) as pool:
        local = train_weights(pool, "local")
    assert marker_path.exists()
    torch.testing.assert_close(remote, local, rtol=0, atol=0)


def test_killed_local_worker_raises_run_error():
    with (
        pytest.raises(RunError, match="repeat the command"),
        create_executor(1, processes=True) as pool,
    ):
        pool.submit(os._exit, 1).result()


def test_local_ray_address_is_rejected(run_cli):
    assert "HOST:PORT" in run_cli("evaluate", "--ray", "local", code=2).stderr
