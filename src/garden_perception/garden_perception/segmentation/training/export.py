"""Exports the networks to ONNX."""

import copy
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn

from garden_perception.segmentation.pretrained import PATCH_PX, TILE_PX
from garden_perception.segmentation.training import dinov2
from garden_perception.segmentation.training.network import GuidedDecoder, UNet

CREDIT = (
    "Trained on generated scenes, on GrowingSoy (Steinmetz et al., arXiv 2406.00313; "
    "MIT licence, Copyright (c) 2023 Raul Steinmetz) and on soil photos from "
    "FarmBot-Labs/garden-surface-data (MIT licence, Copyright (c) 2021 FarmBot)."
)


class _BackboneGraph(nn.Module):
    def __init__(self, weight_names: list[str]) -> None:
        super().__init__()
        self._weight_names = weight_names

    def forward(self, rgb: Tensor, *tensors: Tensor) -> Tensor:
        weights = dict(zip(self._weight_names, tensors, strict=True))
        return dinov2.extract_features(rgb, weights, TILE_PX)


def export_backbone(weights: Mapping[str, Tensor], path: Path) -> None:
    """Write DINOv2's graph for one tile. `weights` become inputs, and are not stored."""
    inputs = {"rgb": torch.zeros(1, 3, TILE_PX, TILE_PX), **weights}
    _export_graph(_BackboneGraph(list(weights)), inputs, "features", path)


def export_decoder(decoder: GuidedDecoder, path: Path) -> None:
    side = TILE_PX // PATCH_PX
    inputs = {
        "rgb": torch.zeros(1, 3, TILE_PX, TILE_PX),
        "features": torch.zeros(1, dinov2.FEATURE_CHANNELS, side, side),
    }
    _export_graph(decoder, inputs, "log_odds", path, CREDIT)


def export_unet(network: UNet, path: Path) -> None:
    sides = {2: "rows", 3: "columns"}
    inputs = {"rgb": torch.zeros(1, 3, 64, 64)}
    _export_graph(network, inputs, "log_odds", path, CREDIT, {"rgb": sides, "log_odds": sides})


def _export_graph(
    network: nn.Module,
    inputs: dict[str, Tensor],
    output_name: str,
    path: Path,
    credit: str = "",
    dynamic_axes: dict[str, dict[int, str]] | None = None,
) -> None:
    torch.onnx.export(
        copy.deepcopy(network).cpu().eval(),
        tuple(tensor.cpu() for tensor in inputs.values()),
        path,
        input_names=list(inputs),
        output_names=[output_name],
        dynamic_axes=dynamic_axes,
        opset_version=20,
        dynamo=False,
    )
    model = onnx.load(path)
    onnx.helper.set_model_props(model, {"format_version": "1", "credit": credit})
    onnx.save(model, path)
