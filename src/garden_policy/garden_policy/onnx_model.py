"""Loads and validates a trained ONNX model and its metadata."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, ValidationError

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.files import read_limited
from garden_policy.action_space import DEFAULT_COSTS, ActionCosts, ObservationType, PolicyInterface
from garden_sim_ros.env.observations import OBSERVATION_VERSION

SHIPPED_MODEL = Path(__file__).with_name("models") / "ppo.onnx"
METADATA_KEY = "polygarden"
FORMAT_VERSION = 1
MAX_MODEL_BYTES = 50_000_000


class _ModelVersions(BaseModel):
    format_version: int = FORMAT_VERSION
    observation_version: int = OBSERVATION_VERSION


class ModelMetadata(_ModelVersions):
    """The JSON under the ONNX metadata key `METADATA_KEY`. Field names are the stored keys."""

    observation: ObservationType
    features: tuple[str, ...]
    prices: dict[str, ActionCosts] = Field(min_length=len(DEFAULT_COSTS))
    # The only layout that a network with the thesis's observation supports.
    layout: list[tuple[int, float, float]] | None = None
    trained_on: str
    steps: int
    settings: dict[str, Any]


def get_layout_signature(bed: Bed) -> list[tuple[int, float, float]]:
    """Return (species index, x_m, y_m) per plant, which is independent of species names."""
    species_indices = bed.species_index.tolist()
    return [
        (species_index, plant.x_m, plant.y_m)
        for species_index, plant in zip(species_indices, bed.plants, strict=True)
    ]


class OnnxModel:
    """Runs one day's step of a network. Thread-safe.

    Args:
        content: The ONNX file's bytes.
        name: Identifies the model in error messages.

    Raises:
        InputError: The model is corrupt, has non-finite weights or has another format version.
    """

    def __init__(self, content: bytes, name: str) -> None:
        from garden_core.onnx_session import create_onnx_session

        self.content = content
        self.name = name
        try:
            self._session = create_onnx_session(content)
        except Exception:  # onnxruntime's errors share no narrower base
            raise InputError(f"{name}: not an ONNX model, or a damaged one") from None
        metadata = self._session.get_modelmeta().custom_metadata_map.get(METADATA_KEY, "")
        try:
            self._check_versions(_ModelVersions.model_validate_json(metadata))
            self.metadata = ModelMetadata.model_validate_json(metadata)
        except ValidationError:
            raise InputError(f"{name}: not a model made by this `garden train`") from None
        self._check_outputs()
        self.state_size: int = self._session.get_inputs()[1].shape[1]

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self.content, self.name)

    def check_bed_compatibility(self, bed: Bed) -> None:
        if self.metadata.layout is not None and self.metadata.layout != get_layout_signature(bed):
            raise InputError(
                f"{self.name}: fits only the {len(self.metadata.layout)}-plant layout of "
                f"{self.metadata.trained_on}, not bed {bed.name}; the `ppo` policy fits any bed"
            )

    def check_features(self, interface: PolicyInterface) -> None:
        if self.metadata.features != interface.features:
            mismatched = ", ".join(sorted(set(self.metadata.features) ^ set(interface.features)))
            raise InputError(
                f"{self.name}: expects other observations than this program makes "
                f"({mismatched or 'their order'}); train it again"
            )

    def step(self, observation: np.ndarray, state: np.ndarray) -> list[np.ndarray]:
        """Return the logits [row, slot, dose levels then cut] and the next recurrent state."""
        return self._session.run(None, {"observation": observation, "state": state})

    def _check_versions(self, versions: _ModelVersions) -> None:
        for version_name, actual, expected in (
            ("format", versions.format_version, FORMAT_VERSION),
            ("observation", versions.observation_version, OBSERVATION_VERSION),
        ):
            if not 1 <= actual <= expected:
                raise InputError(
                    f"{self.name}: has {version_name} version {actual}, "
                    f"but this program reads up to {expected}; upgrade it"
                )

    def _check_outputs(self) -> None:
        """Reject non-finite outputs: NaN logits would select a zero dose for every plant."""
        shapes = {
            model_input.name: model_input.shape[1:] for model_input in self._session.get_inputs()
        }
        if list(shapes) != ["observation", "state"]:
            raise InputError(f"{self.name}: its inputs are not `observation` and `state`")
        outputs = self.step(*(np.zeros((1, *shape), np.float32) for shape in shapes.values()))
        if not all(np.isfinite(output).all() for output in outputs):
            raise InputError(f"{self.name}: its weights are not numbers; train it again")


def load_model(path: str | Path) -> OnnxModel:
    """Load the model at `path`; "ppo" selects the shipped model."""
    path = SHIPPED_MODEL if path == "ppo" else Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"{path}: no such model file")
    return _from_bytes(read_limited(path, MAX_MODEL_BYTES, "a model"), str(path))


@lru_cache(maxsize=4)
def _from_bytes(content: bytes, name: str) -> OnnxModel:
    return OnnxModel(content, name)
