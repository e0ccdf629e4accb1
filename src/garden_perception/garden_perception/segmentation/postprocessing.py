"""A network's per-pixel logits, and the masks that follow from them."""

from typing import NamedTuple

import cv2
import numpy as np

from garden_core.arrays import BoolArray


class Thresholds(NamedTuple):
    """Logit thresholds, which depend on the network."""

    # Stems have low logits but connect to a confident region. Moss and litter seldom do.
    low: float
    high: float
    # Training masks extend slightly beyond the leaves, so areas use a higher threshold than masks.
    area: float


SMALL_NETWORK_THRESHOLDS = Thresholds(low=-1.0, high=7.0, area=2.0)
PRETRAINED_THRESHOLDS = Thresholds(low=-0.7, high=4.0, area=0.0)


class Segmentation(NamedTuple):
    logits: np.ndarray  # [row, column]; positive values are plant
    thresholds: Thresholds
    # [row, column, channel], at a lower resolution: features that tell kinds of leaf apart
    embedding: np.ndarray | None = None

    @property
    def leaf_mask(self) -> BoolArray:
        """The pixels that count towards leaf area."""
        return self.logits > self.thresholds.area

    def compute_mask_scores(self) -> np.ndarray:
        """Return scores that are positive in components above `low` that reach `high`."""
        score = self.logits - self.thresholds.low
        count, component = cv2.connectedComponents((score > 0).view(np.uint8))
        has_core = np.bincount(component[self.logits > self.thresholds.high], minlength=count) > 0
        return np.where(has_core.take(component), score, -np.abs(score))
