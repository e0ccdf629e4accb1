"""Trains the decoder of DINOv2's features, in minutes on one core.

The backbone is frozen, so each scene's features are computed once. The patch classifier is fitted
first. The refiner then starts from the small network's weights.
"""

from collections.abc import Mapping

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor
from torch.nn import functional

from garden_perception.segmentation.inference import MODEL_PATH
from garden_perception.segmentation.pretrained import PATCH_PX, TILE_PX
from garden_perception.segmentation.training.dinov2 import extract_features
from garden_perception.segmentation.training.network import GuidedDecoder, UNet, compute_loss
from garden_perception.segmentation.training.scenes import SceneGenerator

SCENES_PER_BATCH = 15
CELL_PX = PATCH_PX // 2
CLASSIFIER_BATCH_SIZE, CLASSIFIER_RATE, CLASSIFIER_WEIGHT_DECAY = 512, 2e-3, 2.0
REFINER_BATCH_SIZE, REFINER_RATE, GUIDE_RATE = 10, 3e-4, 5e-3
CROP_CELLS = 16
# Crops are sampled in proportion to the classifier's error, plus this fraction of its mean.
UNIFORM_SAMPLING_WEIGHT = 0.7
WARMUP_STEPS = 30


def train_decoder(
    scenes: SceneGenerator, weights: Mapping[str, Tensor], batch_count: int, step_count: int
) -> GuidedDecoder:
    """Return a decoder that is fitted to `batch_count` batches, with `step_count` steps a stage."""
    batches = [
        torch.from_numpy(scenes.generate_batch(SCENES_PER_BATCH, seed))
        for seed in range(batch_count)
    ]
    features = torch.cat(
        [extract_features(batch[:, :3] / 255, weights, TILE_PX).half() for batch in batches]
    )
    labelled = torch.cat(batches)
    decoder = GuidedDecoder().eval()  # batch normalisation keeps fixed statistics
    _fit_classifier(decoder, features, _compute_cell_fractions(labelled), step_count)
    with torch.no_grad():
        coarse_logits = torch.cat(
            [decoder.classify_patches(part.float()) for part in features.split(SCENES_PER_BATCH)]
        )
    _load_small_network(decoder.refiner)
    _fit_refiner(decoder, labelled, coarse_logits, step_count)
    return decoder


def _fit_classifier(
    decoder: GuidedDecoder, features: Tensor, fractions: Tensor, step_count: int
) -> None:
    patches, targets = (
        layer.permute(0, 2, 3, 1).flatten(0, 2)
        for layer in (features, functional.pixel_unshuffle(fractions, 2))
    )
    sample = patches[torch.randint(len(patches), (10 * CLASSIFIER_BATCH_SIZE,))].float()
    normalisation, layers = decoder.classifier[0], decoder.classifier[1:]
    statistics = {"running_mean": sample.mean(dim=0), "running_var": sample.var(dim=0)}
    normalisation.load_state_dict(normalisation.state_dict() | statistics)
    optimiser = torch.optim.AdamW(layers.parameters(), weight_decay=CLASSIFIER_WEIGHT_DECAY)
    for step in range(step_count):
        indices = torch.randint(len(patches), (CLASSIFIER_BATCH_SIZE,))
        logits = decoder.classifier(patches[indices, :, None, None].float()).flatten(1)
        optimiser.zero_grad()
        functional.binary_cross_entropy_with_logits(logits, targets[indices]).backward()
        optimiser.param_groups[0]["lr"] = CLASSIFIER_RATE * (1 - step / step_count)
        optimiser.step()


def _load_small_network(network: UNet) -> None:
    """Copy the shipped convolutions, into which batch normalisation is folded."""
    graph = onnx.load(MODEL_PATH).graph
    tensors = {item.name: torch.tensor(numpy_helper.to_array(item)) for item in graph.initializer}
    state = network.state_dict()
    for node in (node for node in graph.node if node.op_type == "Conv"):
        name = node.name.split("/")[-2]
        bias_key = f"{name}.bias" if f"{name}.bias" in state else f"{name[:-1]}1.bias"
        state[f"{name}.weight"], state[bias_key] = (tensors[key] for key in node.input[1:])
    network.load_state_dict(state)
    for parameter in network.guides.parameters():
        torch.nn.init.zeros_(parameter)


def _fit_refiner(
    decoder: GuidedDecoder, scenes: Tensor, coarse_logits: Tensor, step_count: int
) -> None:
    refiner = decoder.refiner
    others = [value for name, value in refiner.named_parameters() if "guides" not in name]
    guides = list(refiner.guides.parameters())
    optimiser = torch.optim.Adam([{"params": others}, {"params": guides}])
    crop_errors = _compute_crop_errors(scenes, coarse_logits)
    weights = crop_errors + UNIFORM_SAMPLING_WEIGHT * crop_errors.mean()
    indices = torch.multinomial(weights.flatten(), step_count * REFINER_BATCH_SIZE, True)
    all_corners = np.column_stack(np.unravel_index(indices.numpy(), weights.shape))
    for step, corners in enumerate(np.split(all_corners, step_count)):
        labelled, guide = (
            _stack_crops(layer, corners, cell_px).rot90(step % 4, (2, 3))
            for layer, cell_px in ((scenes, CELL_PX), (coarse_logits, 1))
        )
        images, masks = (labelled / 255).split(3, dim=1)
        log_gain = 0.06 * torch.randn(len(images), 3, 1, 1) + 0.12 * torch.randn(
            len(images), 1, 1, 1
        )
        logits = decoder.refine_logits((images * log_gain.exp()).clamp(max=1), guide)
        optimiser.zero_grad()
        compute_loss(logits, masks).backward()
        torch.nn.utils.clip_grad_norm_(refiner.parameters(), 1.0)
        schedule_factor = min((step + 1) / WARMUP_STEPS, 1 - step / step_count)
        for group, rate in zip(optimiser.param_groups, (REFINER_RATE, GUIDE_RATE), strict=True):
            group["lr"] = rate * schedule_factor
        optimiser.step()


def _compute_crop_errors(scenes: Tensor, coarse_logits: Tensor) -> Tensor:
    """Return [scene, top, left]: the root-mean-square error of `coarse_logits` in each crop."""
    squared_errors = (coarse_logits.sigmoid() - _compute_cell_fractions(scenes)) ** 2
    return functional.avg_pool2d(squared_errors, CROP_CELLS, stride=1)[:, 0].sqrt()


def _compute_cell_fractions(scenes: Tensor) -> Tensor:
    masks = scenes[:, 3:].split(SCENES_PER_BATCH)
    return torch.cat([functional.avg_pool2d(part / 255, CELL_PX) for part in masks])


def _stack_crops(layer: Tensor, corners: np.ndarray, cell_px: int) -> Tensor:
    """Return a crop for each row of `corners`: a scene index, and a top and left in cells."""
    side = CROP_CELLS * cell_px
    return torch.stack(
        [
            layer[index].narrow(1, top * cell_px, side).narrow(2, left * cell_px, side)
            for index, top, left in corners.tolist()
        ]
    )
