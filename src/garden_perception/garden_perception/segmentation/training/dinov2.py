"""The forward pass of DINOv2-small, as a function of the published weights.

The weights are an argument, so an exported graph takes them as inputs and does not contain them.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

PATCH_PX, WIDTH, HEAD_COUNT, LAYER_COUNT = 14, 384, 6, 12
# The side, in patches, of the published position embedding.
POSITION_GRID_SIDE = 37
OUTPUT_LAYERS = (5, 8, 11)
FEATURE_CHANNELS = WIDTH * len(OUTPUT_LAYERS)
IMAGENET_MEAN, IMAGENET_SD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def extract_features(rgb: Tensor, weights: Mapping[str, Tensor], side_px: int) -> Tensor:
    """Return [image, channel, row, column]: the normalised patch tokens of `OUTPUT_LAYERS`.

    Args:
        rgb: Square images, from 0 to 1.
        weights: The tensors of `facebook/dinov2-small`, by name.
        side_px: The side of the images, a multiple of `PATCH_PX`.
    """
    side = side_px // PATCH_PX
    token_count = side * side + 1

    def get_affine(name: str) -> tuple[Tensor, Tensor]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def apply_linear(tokens: Tensor, name: str) -> Tensor:
        return functional.linear(tokens, *get_affine(name))

    def normalise_tokens(tokens: Tensor, name: str) -> Tensor:
        return functional.layer_norm(tokens, (WIDTH,), *get_affine(name), eps=1e-6)

    def apply_attention(tokens: Tensor, name: str) -> Tensor:
        query, key, value = (
            apply_linear(tokens, f"{name}.attention.{part}")
            .view(-1, token_count, HEAD_COUNT, WIDTH // HEAD_COUNT)
            .transpose(1, 2)
            for part in ("query", "key", "value")
        )
        attended = functional.scaled_dot_product_attention(query, key, value)
        return apply_linear(attended.transpose(1, 2).reshape(-1, WIDTH), f"{name}.output.dense")

    mean, sd = (rgb.new_tensor(row).view(3, 1, 1) for row in (IMAGENET_MEAN, IMAGENET_SD))
    patches = functional.conv2d(
        (rgb - mean) / sd, *get_affine("embeddings.patch_embeddings.projection"), stride=PATCH_PX
    )
    positions = weights["embeddings.position_embeddings"]
    position_grid = (
        positions[:, 1:].transpose(1, 2).reshape(1, WIDTH, POSITION_GRID_SIDE, POSITION_GRID_SIDE)
    )
    patches = patches + functional.interpolate(position_grid, (side, side), mode="bicubic")
    class_token = (weights["embeddings.cls_token"] + positions[:, :1]).expand(len(rgb), 1, WIDTH)
    tokens = torch.cat([class_token, patches.flatten(2).transpose(1, 2)], dim=1).reshape(-1, WIDTH)
    outputs = []
    for index in range(LAYER_COUNT):
        layer = f"encoder.layer.{index}"
        attended = apply_attention(normalise_tokens(tokens, f"{layer}.norm1"), f"{layer}.attention")
        tokens = tokens + weights[f"{layer}.layer_scale1.lambda1"] * attended
        hidden = apply_linear(normalise_tokens(tokens, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        update = apply_linear(functional.gelu(hidden), f"{layer}.mlp.fc2")
        tokens = tokens + weights[f"{layer}.layer_scale2.lambda1"] * update
        if index in OUTPUT_LAYERS:
            outputs.append(normalise_tokens(tokens, "layernorm"))
    features = torch.cat(outputs, dim=1).view(-1, token_count, FEATURE_CHANNELS)
    return features[:, 1:].transpose(1, 2).reshape(-1, FEATURE_CHANNELS, side, side)
