"""The networks: a small U-Net, and a decoder that guides it with pretrained features."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from garden_perception.segmentation.training import dinov2

INPUT_CHANNELS = 6
WIDTHS = (16, 32, 64, 112)
CLASSIFIER_WIDTH = 96


def _make_conv_block(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class UNet(nn.Module):
    """Maps RGB in [0, 1], with sides that are multiples of 16, to per-pixel plant logits.

    Args:
        guide_channels: The channel count of a coarse map that is added to each encoder level.
    """

    def __init__(self, guide_channels: int = 0) -> None:
        super().__init__()
        self.guides = nn.ModuleList(
            nn.Conv2d(guide_channels, width, 1) for width in (WIDTHS if guide_channels else ())
        )
        self.down = nn.ModuleList(
            nn.Sequential(
                _make_conv_block(fine, coarse, stride=2), _make_conv_block(coarse, coarse)
            )
            for fine, coarse in pairwise((INPUT_CHANNELS, *WIDTHS))
        )
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(WIDTHS))
        self.up = nn.ModuleList(_make_conv_block(width, width) for width in WIDTHS[:-1])
        self.head = nn.Conv2d(WIDTHS[0], 4, 1)

    def forward(self, rgb: Tensor, guide: Tensor | None = None) -> Tensor:
        grey = rgb.mean(dim=1, keepdim=True)
        # Chromaticity channels make the input less sensitive to shadows.
        pixels = torch.cat([4 * (rgb - 0.45), 4 * (rgb - grey) / (grey + 0.08)], dim=1)
        levels = [pixels]
        for index, down in enumerate(self.down):
            level = down(levels[-1])
            if guide is not None:
                level = level + functional.interpolate(
                    self.guides[index](guide), level.shape[2:], mode="bilinear"
                )
            levels.append(level)
        merged = levels.pop()
        for narrow, up in zip(reversed(self.narrow), reversed(self.up), strict=True):
            merged = up(levels.pop() + functional.interpolate(narrow(merged), scale_factor=2))
        return functional.pixel_shuffle(self.head(merged), 2)


class GuidedDecoder(nn.Module):
    """Classifies DINOv2's patches, then refines that map to pixels with a U-Net.

    The patch classifier has one small hidden layer and the U-Net sees only its output, which
    leaves little capacity to fit what is particular to generated scenes.
    """

    def __init__(self) -> None:
        super().__init__()
        channels = dinov2.FEATURE_CHANNELS
        self.classifier = nn.Sequential(
            nn.BatchNorm2d(channels),
            nn.Conv2d(channels, CLASSIFIER_WIDTH, 1),
            nn.GELU(),
            nn.Conv2d(CLASSIFIER_WIDTH, 4, 1),
        )
        self.refiner = UNet(guide_channels=1)

    def classify_patches(self, features: Tensor) -> Tensor:
        """Return the logit of each quarter of a patch."""
        return functional.pixel_shuffle(self.classifier(features), 2)

    def refine_logits(self, rgb: Tensor, coarse_logits: Tensor) -> Tensor:
        return self.refiner(rgb, coarse_logits / 4)

    def forward(self, rgb: Tensor, features: Tensor) -> Tensor:
        return self.refine_logits(rgb, self.classify_patches(features))


def compute_loss(logits: Tensor, mask: Tensor) -> Tensor:
    """Return cross-entropy plus a per-image soft IoU loss, which up-weights small plants."""
    plant = logits.sigmoid()
    intersection = (plant * mask).sum(dim=(1, 2, 3))
    union = (plant + mask).sum(dim=(1, 2, 3)) - intersection
    overlap = (intersection + 25) / (union + 25)
    return functional.binary_cross_entropy_with_logits(logits, mask) + 0.5 * (1 - overlap.mean())
