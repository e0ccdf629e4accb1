"""Selects the plant/soil network, and applies the corrections from labelled photos."""

from pathlib import Path

import numpy as np

from garden_core.arrays import StateDict, UInt8Array
from garden_perception.segmentation.colour_correction import (
    BINS,
    compute_colour_bins,
    compute_colour_prior,
    fit_colour_offsets,
)
from garden_perception.segmentation.inference import predict_logits
from garden_perception.segmentation.labelled_photos import read_labelled_photos
from garden_perception.segmentation.postprocessing import (
    PRETRAINED_THRESHOLDS,
    SMALL_NETWORK_THRESHOLDS,
    Segmentation,
)
from garden_perception.segmentation.pretrained import (
    WeightsUnavailableError,
    load_pretrained_network,
)

# Logits are clipped, because the network can be overconfident on an unseen bed.
MAX_LOGIT = 8
# The limits of what the small network and the colour prior add to the pretrained network's logits.
# Both are better at edges, but mistake red leaves for soil, so they may subtract only a little.
CORRECTION_RANGE, COLOUR_PRIOR_RANGE = (-0.5, 2.0), (-1.0, 2.0)


class Segmenter:
    """Segments plants from everything else.

    Args:
        state_dict: A checkpoint with the colour offsets. It takes precedence over
            `labelled_directory`.
        labelled_directory: Has `images/` and `masks/` to fit the colour offsets to.
        pretrained: Use DINOv2's features, which real photos need. Otherwise use the small
            network, which is 30 times as fast and suffices for rendered images.
        model_directory: Holds DINOv2-small's `model.safetensors`. The default is the model
            hub's cache, which the first photo fills.

    Attributes:
        warning: Why the latest photo was segmented by the small network although `pretrained`
            is set, or "".

    Raises:
        InputError: A labelled photo or mask is missing or invalid.
    """

    def __init__(
        self,
        state_dict: StateDict | None = None,
        labelled_directory: Path | None = None,
        *,
        pretrained: bool = True,
        model_directory: Path | None = None,
    ) -> None:
        self._pretrained = pretrained
        self._model_directory = model_directory
        self.warning = ""
        self._offsets = np.zeros(BINS, np.float32)
        if state_dict is not None:
            self._offsets = state_dict["colour_taught"]
        elif labelled_directory is not None:
            self._offsets = fit_colour_offsets(
                (rgb, self._run_network(rgb).logits, is_plant)
                for rgb, is_plant in read_labelled_photos(labelled_directory)
            )

    def state_dict(self) -> StateDict:
        return {"colour_taught": self._offsets.copy()}

    def segment_image(self, rgb: UInt8Array) -> Segmentation:
        """Segment a [row, column, RGB] image.

        Raises:
            InputError: `model_directory` does not hold DINOv2-small's weights.
        """
        segmentation = self._run_network(rgb)
        if not self._offsets.any():
            return segmentation
        offsets = self._offsets.take(compute_colour_bins(rgb))
        return segmentation._replace(logits=segmentation.logits + offsets)

    def _run_network(self, rgb: UInt8Array) -> Segmentation:
        small_logits = predict_logits(rgb)
        if self._pretrained:
            try:
                network = load_pretrained_network(self._model_directory)
            except WeightsUnavailableError as error:
                self.warning = str(error)
            else:
                self.warning = ""
                logits, embedding = network.segment_image(rgb)
                logits += np.clip((_clip_logits(small_logits) - logits) / 2, *CORRECTION_RANGE)
                logits += np.clip(compute_colour_prior(rgb, logits), *COLOUR_PRIOR_RANGE)
                return Segmentation(_clip_logits(logits), PRETRAINED_THRESHOLDS, embedding)
        logits = small_logits + compute_colour_prior(rgb, small_logits)
        return Segmentation(_clip_logits(logits), SMALL_NETWORK_THRESHOLDS)


def _clip_logits(logits: np.ndarray) -> np.ndarray:
    return np.clip(logits, -MAX_LOGIT, MAX_LOGIT)
