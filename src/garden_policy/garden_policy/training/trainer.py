"""The training loop, with checkpointing and model export."""

import copy
import io
import time
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from garden_core.bed import Bed
from garden_core.errors import InputError, RunError
from garden_core.files import write_atomically
from garden_core.irrigation.scheduling import FORECAST_DAYS
from garden_policy.onnx_model import ModelMetadata, OnnxModel, get_layout_signature
from garden_policy.training import rollout
from garden_policy.training.export import export_onnx, load_onnx_weights
from garden_policy.training.networks import build_network
from garden_policy.training.ppo import PPOLearner, RolloutBatch
from garden_policy.training.settings import TrainingConfig
from garden_sim_ros.weather.climates import load_recorded_seasons

CHECKPOINT_VERSION = 1
CHECKPOINT_PERIOD_S = 10
INPUT_WEIGHT_KEY = "encoder.0.weight"
# An update keeps whole episodes in memory.
MAX_DAYS, MAX_PLANT_DAYS = 400, 100_000


class Trainer:
    """Trains a policy with PPO. An existing checkpoint is resumed bit-identically.

    Args:
        output_directory: Receives checkpoint.pt and policy.onnx.
        config: The hyperparameters.
        bed: The bed to train on; None for random beds.
        initial_model: The model to fine-tune; None to train from scratch.
        device: The torch device for updates.
        weather_files: Station records that supply half of the real soils' weather.

    Raises:
        InputError: The bed's size is unsupported, or the directory holds another run.
    """

    def __init__(
        self,
        output_directory: Path,
        config: TrainingConfig,
        bed: Bed | None = None,
        initial_model: OnnxModel | None = None,
        device: str = "cpu",
        weather_files: Sequence[Path] = (),
    ) -> None:
        if bed:
            _check_size(bed)
        self.checkpoint_path = output_directory / "checkpoint.pt"
        checkpoint = self._read_checkpoint() if self.checkpoint_path.exists() else None
        if checkpoint:
            config = replace(config, observation_version=checkpoint.get("observation_version", 1))
        self.config = config
        day_count = (bed.days if bed else rollout.RANDOM_BED_DAYS) + FORECAST_DAYS
        self._recorded_seasons = (
            load_recorded_seasons(weather_files, day_count) if weather_files else None
        )
        self.bed = bed
        self.device = torch.device(device)
        self.model_path = output_directory / "policy.onnx"
        self.shape = rollout.get_network_shape(config, bed)
        torch.manual_seed(config.seed)
        self.network = build_network(config.observation, self.shape, config.use_lstm)
        if initial_model:
            self._load_initial_weights(initial_model)
        self.learner = PPOLearner(self.network.to(self.device), config)
        self.updates = self.steps = 0
        # The weights that collect the next update's rollouts.
        self._rollout_weights = self._copy_weights()
        self._run_config = config.to_stored_dict() | {
            "bed": bed and bed.model_dump_json(),
            "starting model": initial_model and initial_model.metadata.model_dump_json(),
            "weather": None
            if self._recorded_seasons is None
            else zlib.crc32(self._recorded_seasons.tobytes()),
        }
        if checkpoint:
            self._restore_checkpoint(checkpoint)
        elif self.model_path.exists():
            raise InputError(f"{self.model_path} exists already; choose another --out")

    def run(self, pool: Executor) -> Iterator[dict[str, float]]:
        """Train for `config.steps` steps, yielding each update's metrics."""
        config = self.config
        saved_at = time.monotonic()
        pending = self._submit_rollouts(pool, self.updates, self._rollout_weights)
        while self.steps < config.steps:
            started = time.monotonic()
            rollout_weights = self._copy_weights()
            next_pending = (
                self._submit_rollouts(pool, self.updates + 1, rollout_weights)
                if config.overlap
                else []
            )
            rollouts = [task.result() for task in pending]
            waited = time.monotonic() - started

            batch = RolloutBatch.from_rollouts([part.experience for part in rollouts], self.device)
            rng = np.random.default_rng([config.seed, self.updates])
            metrics = self.learner.update_network(batch, self.steps / config.steps, rng)
            if not np.isfinite(metrics["value_loss"]):
                raise RunError(
                    f"training diverged in update {self.updates}; try a lower --learning-rate"
                )
            self.updates += 1
            self.steps += batch.reward.numel()
            self._rollout_weights = rollout_weights if config.overlap else self._copy_weights()
            pending = next_pending or self._submit_rollouts(
                pool, self.updates, self._rollout_weights
            )
            if time.monotonic() - saved_at > CHECKPOINT_PERIOD_S or self.steps >= config.steps:
                self.save_checkpoint()
                saved_at = time.monotonic()

            elapsed = time.monotonic() - started
            metrics["steps_per_s"] = batch.reward.numel() / elapsed
            metrics["share_of_time_waiting"] = waited / elapsed
            for name in rollouts[0].metrics:
                if (values := np.concatenate([part.metrics[name] for part in rollouts])).size:
                    metrics[name] = float(values.mean())
            yield metrics

    def save_checkpoint(self) -> None:
        checkpoint = {
            "version": CHECKPOINT_VERSION,
            "observation_version": self.config.observation_version,
            "recipe": self._run_config,
            "progress": (self.updates, self.steps),
            "network": self.network.state_dict(),
            "optimiser": self.learner.optimizer.state_dict(),
            "players": {
                name: torch.tensor(values) for name, values in self._rollout_weights.items()
            },
        }
        torch.save(checkpoint, content := io.BytesIO())
        write_atomically(self.checkpoint_path, content.getvalue())

    def export_model(self) -> Path:
        config, bed = self.config, self.bed
        metadata = ModelMetadata(
            observation_version=config.observation_version,
            observation=config.observation,
            features=self.shape.features,
            prices=config.costs,
            layout=get_layout_signature(bed) if bed and config.observation == "thesis" else None,
            trained_on=bed.name if bed else "random beds",
            steps=self.steps,
            settings=config.to_stored_dict(),
        )
        result = rollout.collect_rollout(config, bed, self.shape, self._copy_weights(), (0, 0))
        content = export_onnx(
            copy.deepcopy(self.network).cpu(), metadata, result.experience["observation"]
        )
        write_atomically(self.model_path, content)
        return self.model_path

    def _submit_rollouts(
        self, pool: Executor, update: int, weights: rollout.Arrays
    ) -> list[Future[rollout.RolloutResult]]:
        task = rollout.collect_rollout, self.config, self.bed, self.shape, weights
        return [
            pool.submit(*task, (update, task_index), self._recorded_seasons)
            for task_index in range(self.config.tasks)
        ]

    def _copy_weights(self) -> rollout.Arrays:
        return {name: part.cpu().numpy().copy() for name, part in self.network.state_dict().items()}

    def _load_initial_weights(self, model: OnnxModel) -> None:
        if self.bed:
            model.check_bed_compatibility(self.bed)
        use_lstm = model.metadata.settings["memory"]
        features = model.metadata.features
        is_plant_subset = self.config.observation == "plant" and set(features) <= set(
            self.shape.features
        )
        if use_lstm != self.config.use_lstm or not (
            features == self.shape.features or is_plant_subset
        ):
            raise InputError(f"{model.name}: has another network than these settings train")
        weights = load_onnx_weights(model)
        if features != self.shape.features:
            # A model of an earlier observation version starts by ignoring the newer features.
            expanded = torch.zeros_like(self.network.state_dict()[INPUT_WEIGHT_KEY])
            expanded[:, list(map(self.shape.features.index, features))] = weights[INPUT_WEIGHT_KEY]
            weights[INPUT_WEIGHT_KEY] = expanded
        self.network.load_state_dict(weights, strict=False)

    def _read_checkpoint(self) -> dict[str, Any]:
        path = self.checkpoint_path
        try:
            checkpoint: Any = torch.load(path, map_location="cpu")
        except Exception:  # unpickling a corrupt file can raise any exception
            raise InputError(f"{path}: not a checkpoint, or a damaged one") from None
        is_valid = isinstance(checkpoint, dict) and "recipe" in checkpoint
        if not is_valid or checkpoint.get("version") != CHECKPOINT_VERSION:
            raise InputError(f"{path}: not a checkpoint of version {CHECKPOINT_VERSION}")
        return checkpoint

    def _restore_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        stored_config = checkpoint["recipe"] | {"steps": self.config.steps}
        if stored_config.get("bed"):
            # An earlier release stored the bed without the keys that were added since.
            stored_config["bed"] = Bed.model_validate_json(stored_config["bed"]).model_dump_json()
        if changed := [
            key for key, value in self._run_config.items() if stored_config.get(key) != value
        ]:
            raise InputError(
                f"{self.checkpoint_path.parent} holds a run that differs in: {', '.join(changed)}. "
                "Repeat its command to resume it, or choose another --out"
            )
        self.updates, self.steps = checkpoint["progress"]
        self.network.load_state_dict(checkpoint["network"])
        self.learner.optimizer.load_state_dict(checkpoint["optimiser"])
        self._rollout_weights = {
            name: values.numpy() for name, values in checkpoint["players"].items()
        }


def _check_size(bed: Bed) -> None:
    if bed.days > MAX_DAYS or bed.days * len(bed.plants) > MAX_PLANT_DAYS:
        raise InputError(
            f"bed {bed.name}: training takes at most {MAX_DAYS} days and {MAX_PLANT_DAYS:,} "
            "plant-days a season; train on a part of it, and the model will serve the whole"
        )
    if bed.days < 2 + max(min(plant.sow_day for plant in bed.plants), 1):
        raise InputError(f"bed {bed.name}: the season ends before there is anything to learn")
