"""Segments real photos with DINOv2-small's features and a shipped decoder.

`dinov2.onnx` is only the computation graph. Its weights are inputs, which are read from the
published safetensors file, so the robot needs no torch.
"""

import math
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from garden_core.arrays import UInt8Array
from garden_core.errors import InputError
from garden_core.onnx_session import create_onnx_session
from garden_perception.segmentation.inference import THREADS

REPOSITORY, WEIGHTS_FILE = "facebook/dinov2-small", "model.safetensors"
# The decoder was trained on the features of this revision.
REVISION = "ed25f3a31f01632728cabb09d1542f84ab7b0056"
BACKBONE_PATH = Path(__file__).with_name("dinov2.onnx")
DECODER_PATH = Path(__file__).with_name("decoder.onnx")
TILE_PX, PATCH_PX = 336, 14
MIN_OVERLAP_PX = 2 * PATCH_PX
# The last channels of the backbone's output are those of its last layer.
EMBEDDING_CHANNELS = 384
# The counts of the embedding's principal components that are removed as artefacts of tiling.
POSITION_COMPONENTS, TILE_COMPONENTS = 32, 8


class WeightsUnavailableError(Exception):
    """The pretrained weights are not cached and cannot be downloaded."""


def get_weights_path(model_directory: Path | None) -> Path:
    """Return the weights file in `model_directory` or, without one, in the model hub's cache."""
    if model_directory is not None:
        return model_directory / WEIGHTS_FILE
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, WEIGHTS_FILE, revision=REVISION))
    except OSError as error:
        raise WeightsUnavailableError(
            f"{REPOSITORY} cannot be downloaded, so a less accurate network finds the plants. "
            f"Connect to the internet once, or put its {WEIGHTS_FILE} in camera.model_directory."
        ) from error


class PretrainedNetwork:
    """Runs the backbone and the decoder on overlapping tiles.

    Raises:
        InputError: `weights_path` does not hold the weights of DINOv2-small.
    """

    def __init__(self, weights_path: Path) -> None:
        from safetensors import SafetensorError
        from safetensors.numpy import load_file

        self._backbone = create_onnx_session(BACKBONE_PATH.read_bytes(), THREADS)
        self._decoder = create_onnx_session(DECODER_PATH.read_bytes(), THREADS)
        try:
            tensors = load_file(weights_path)
        except (OSError, SafetensorError) as error:
            raise InputError(f"{weights_path}: cannot be read: {error}") from None
        self._weights = {}
        for argument in self._backbone.get_inputs()[1:]:
            tensor = tensors.get(argument.name)
            if tensor is None or list(tensor.shape) != argument.shape:
                raise InputError(f"{weights_path}: is not the {WEIGHTS_FILE} of {REPOSITORY}")
            self._weights[argument.name] = tensor.astype(np.float32, copy=False)

    def segment_image(self, rgb: UInt8Array) -> tuple[np.ndarray, np.ndarray]:
        """Return each pixel's logit, and each patch's embedding as [row, column, channel]."""
        rows, columns = rgb.shape[:2]
        padded_shape = [max(side + -side % PATCH_PX, TILE_PX) for side in (rows, columns)]
        padded = cv2.copyMakeBorder(
            rgb, 0, padded_shape[0] - rows, 0, padded_shape[1] - columns, cv2.BORDER_REFLECT
        )
        logits = _TileBlender(padded_shape, 1, cell_px=1)
        embedding = _TileBlender(padded_shape, EMBEDDING_CHANNELS, cell_px=PATCH_PX)
        for top, left in product(*map(_compute_tile_offsets, padded_shape)):
            tile = cv2.dnn.blobFromImage(
                padded[top : top + TILE_PX, left : left + TILE_PX], 1 / 255
            )
            features = self._extract_features(tile)
            [tile_logits] = self._decoder.run(None, {"rgb": tile, "features": features})
            logits.add_tile(top, left, tile_logits[0])
            embedding.add_tile(top, left, features[0, -EMBEDDING_CHANNELS:])
        tokens = _remove_components(embedding.get_mean(rows, columns), self._position_axes)
        # What differs between overlapping tiles describes the tile, and not the plant.
        if embedding.differences:
            differences = _remove_components(
                np.concatenate(embedding.differences), self._position_axes
            )
            tokens = _remove_components(
                tokens, _compute_principal_axes(differences, TILE_COMPONENTS)
            )
        return logits.get_mean(rows, columns)[..., 0], tokens

    @cached_property
    def _position_axes(self) -> np.ndarray:
        """The directions in which the embedding of a featureless tile varies.

        They encode the position within the tile, and would split plants at tile borders.
        """
        noise = np.random.default_rng(0).random((1, 3, TILE_PX, TILE_PX), np.float32)
        tokens = self._extract_features(noise)[0, -EMBEDDING_CHANNELS:]
        tokens = tokens.reshape(EMBEDDING_CHANNELS, -1).T
        return _compute_principal_axes(tokens - tokens.mean(axis=0), POSITION_COMPONENTS)

    def _extract_features(self, tile: np.ndarray) -> np.ndarray:
        return self._backbone.run(None, {"rgb": tile} | self._weights)[0]


@cache
def load_pretrained_network(model_directory: Path | None) -> PretrainedNetwork:
    return PretrainedNetwork(get_weights_path(model_directory))


def _compute_principal_axes(vectors: np.ndarray, count: int) -> np.ndarray:
    return np.linalg.eigh(vectors.T @ vectors).eigenvectors[:, -count:].T


def _remove_components(vectors: np.ndarray, axes: np.ndarray) -> np.ndarray:
    return vectors - vectors @ axes.T @ axes


def _compute_tile_offsets(side_px: int) -> list[int]:
    """Return the offsets, in whole patches, of the fewest evenly spaced tiles that overlap."""
    count = math.ceil((side_px - MIN_OVERLAP_PX) / (TILE_PX - MIN_OVERLAP_PX))
    offsets = np.linspace(0, (side_px - TILE_PX) // PATCH_PX, count)
    return (PATCH_PX * offsets.round().astype(int)).tolist()


class _TileBlender:
    """Averages overlapping tiles, with weights that fall towards each tile's border.

    Attributes:
        differences: [cell, channel] for each tile that overlaps earlier ones: its values minus
            their mean.
    """

    def __init__(self, shape_px: list[int], channel_count: int, cell_px: int) -> None:
        self._cell_px = cell_px
        self.differences: list[np.ndarray] = []
        shape = [side // cell_px for side in shape_px]
        self._sum = np.zeros((*shape, channel_count), np.float32)
        self._weight_sum = np.zeros((*shape, 1), np.float32)
        centres = np.arange(0.5, TILE_PX // cell_px, dtype=np.float32)
        ramp = np.minimum(centres, centres[::-1]) ** 2
        self._weight = np.outer(ramp, ramp)[..., None]

    def add_tile(self, top_px: int, left_px: int, tile: np.ndarray) -> None:
        top, left = top_px // self._cell_px, left_px // self._cell_px
        window = np.s_[top : top + len(self._weight), left : left + len(self._weight)]
        values = tile.transpose(1, 2, 0)
        if (overlap := self._weight_sum[window][..., 0] > 0).any():
            earlier_mean = self._sum[window][overlap] / self._weight_sum[window][overlap]
            self.differences.append(values[overlap] - earlier_mean)
        self._sum[window] += self._weight * values
        self._weight_sum[window] += self._weight

    def get_mean(self, rows_px: int, columns_px: int) -> np.ndarray:
        rows, columns = (max(round(side / self._cell_px), 1) for side in (rows_px, columns_px))
        return (self._sum / self._weight_sum)[:rows, :columns]
