"""Measures a sequence of photos and collects the result tables."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from garden_core.arrays import UInt8Array
from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_core.files import check_outputs, write_atomically
from garden_core.records import GardenState, Level, PlantFlag, Stage, Treatment
from garden_perception.camera.geometry import limit_image_size
from garden_perception.camera.photos import get_name, read_photo
from garden_perception.camera.scan_files import read_scan
from garden_perception.camera.stitching import Stitcher
from garden_perception.offline import overlays
from garden_perception.offline.timestamps import DatedImage
from garden_perception.segmentation.inference import downscale_image
from garden_perception.segmentation.segmenter import Segmenter

if TYPE_CHECKING:
    from garden_perception.estimator import Estimator

Row = dict[str, Any]


@dataclass
class OutputPaths:
    masks: Path | None
    overlays: Path | None
    table: Path | None

    def get_mask_path(self, photo: Path) -> Path | None:
        return self.masks and self.masks / f"{get_name(photo)}.png"

    def get_overlay_path(self, photo: Path) -> Path | None:
        return self.overlays and self.overlays / f"{get_name(photo)}.jpg"

    def check_collisions(
        self, photos: Sequence[Path], other_inputs: Sequence[Path], force: bool
    ) -> None:
        """Raise InputError if an output would overwrite an input, an output or an existing file."""
        planned = [
            (out(photo), photo)
            for photo in photos
            for out in (self.get_mask_path, self.get_overlay_path)
        ]
        source_of = dict[Path, object]()
        for path, source in [*planned, (self.table, "the table")]:
            if path and (other := source_of.setdefault(path.resolve(), source)) != source:
                raise InputError(f"{path}: would be written for both {other} and {source}")
        check_outputs([path for path, _ in planned] + [self.table], force, [*photos, *other_inputs])


class ImageSequenceProcessor:
    """Collects a row per photo in `photos`, and a row per plant and photo in `plants`."""

    def __init__(
        self,
        bed: Bed | None,
        segmenter: Segmenter,
        outputs: OutputPaths,
        warn: Callable[[str], None],
    ) -> None:
        self._bed = bed
        self._outputs = outputs
        self._warn = warn
        self._has_warned_of_weights = False
        self._camera = bed.camera if bed else None
        self._segmenter = segmenter
        self._stitcher = None
        if bed and bed.gantry_camera:
            self._stitcher = Stitcher(bed.gantry_camera, bed.size_m)
        self._season_estimator: Estimator | None = None
        self.photos: list[Row] = []
        self.plants: list[Row] = []
        self.skipped: list[Row] = []

    def process_image(self, image: DatedImage) -> None:
        try:
            rgb = self._read_image(image.path)
        except InputError as error:
            self.skipped.append({"photo": str(image.path), "cause": str(error)})
            self._warn(f"Skipped {error}")
            return
        size_px = (rgb.shape[1], rgb.shape[0])
        rgb = limit_image_size(rgb, self._camera)
        row = {
            "photo": str(image.path),
            "date": image.captured_at and image.captured_at.date(),
            "day": image.day,
            "plant_share": 0.0,
        }
        self.photos.append(row)
        tracked = self._bed and self._track_plants(self._bed, image, rgb)
        downscaled = downscale_image(rgb)
        scores = self._compute_mask_scores(downscaled, tracked[0] if tracked else None)
        row["plant_share"] = round(float((scores > 0).mean()), 5)
        if mask_path := self._outputs.get_mask_path(image.path):
            write_atomically(mask_path, overlays.encode_mask_png(scores, size_px))
        if overlay_path := self._outputs.get_overlay_path(image.path):
            overlay = overlays.create_overlay(downscaled, scores > 0)
            if tracked:
                overlays.draw_state(overlay, *tracked)
            write_atomically(overlay_path, overlays.encode_jpeg(overlay))

    def _read_image(self, path: Path) -> UInt8Array:
        if self._bed and self._stitcher:
            return self._stitcher.stitch_photos(read_scan(path, self._bed))
        return read_photo(path)

    def _compute_mask_scores(self, rgb: UInt8Array, estimator: Estimator | None) -> np.ndarray:
        """Segment `rgb`, unless `estimator` has done so for a top view that is the whole photo."""
        if (
            estimator
            and estimator.view
            and estimator.segmentation
            and estimator.view.is_whole_photo
        ):
            return cv2.resize(estimator.segmentation.compute_mask_scores(), rgb.shape[1::-1])
        segmentation = self._segmenter.segment_image(rgb)
        self._warn_of_missing_weights()
        return segmentation.compute_mask_scores()

    def _warn_of_missing_weights(self) -> None:
        if self._segmenter.warning and not self._has_warned_of_weights:
            self._has_warned_of_weights = True
            self._warn(self._segmenter.warning)

    def _track_plants(
        self, bed: Bed, image: DatedImage, rgb: UInt8Array
    ) -> tuple[Estimator, GardenState] | None:
        """Add the photo's plant rows. Return None if the photo cannot be measured."""
        if image.day is not None and image.day < 0:
            self._warn(f"{image.path}: Not measured: it is from before the bed's start_date.")
            return None
        if image.day is None:
            # Measure an undated photo independently, on the first day after all sowings.
            estimator = self._create_estimator(bed)
            day = max(0, *(p.sow_day for p in bed.plants))
        else:
            estimator = self._season_estimator = self._season_estimator or self._create_estimator(
                bed
            )
            day = image.day
        # The treatments are unknown, so assume the maximum dose and no pruning.
        zeros = np.zeros(len(bed.plants))
        assumed_treatments = [
            Treatment(past_day, zeros + bed.max_dose_ml, zeros, zeros)
            for past_day in range(estimator.day, day)
        ]
        state = estimator.update_state(day, rgb, None, assumed_treatments)
        for alert in estimator.alerts:
            if alert.code == "weights_missing":
                self._warn_of_missing_weights()
            elif alert.level > Level.INFO:
                self._warn(f"{image.path}: {alert.text}")
        if estimator.view is None:
            return None
        cover = dict(zip(bed.species_names, state.cover.round(5), strict=False))
        self.photos[-1] |= {"cover": cover, "weeds": len(state.weed_x_m)}
        self.plants += _make_plant_rows(bed, image, state)
        return estimator, state

    def _create_estimator(self, bed: Bed) -> Estimator:
        # Imported lazily: the garden model is slow to load, and masks do not need it.
        from garden_perception.estimator import Estimator

        return Estimator(bed, real_bed=True, segmenter=self._segmenter)


def _make_plant_rows(bed: Bed, image: DatedImage, state: GardenState) -> list[Row]:
    labels = Counter(map(bed.get_plant_label, range(len(bed.plants))))
    return [
        {
            "species": plant.species,
            "plant": bed.get_plant_label(index)
            if labels[bed.get_plant_label(index)] == 1
            else index + 1,
            "day": image.day,
            "radius_cm": round(100 * state.radius_m[index], 2),
            "radius_sd_cm": round(100 * state.radius_sd_m[index], 2),
            "height_cm": round(100 * state.height_m[index], 1),
            "visible_share": round(state.visible_share[index], 2),
            "stage": Stage(state.stage[index]).name.lower(),
            "flags": " ".join(
                str(flag.name).lower() for flag in PlantFlag(int(state.flags[index]))
            ),
            "sow_day": plant.sow_day,
            "x_m": plant.x_m,
            "y_m": plant.y_m,
            "date": image.captured_at and image.captured_at.date(),
            "photo": str(image.path),
        }
        for index, plant in enumerate(bed.plants)
        if plant.sow_day <= state.day
        and (plant.harvest_day is None or state.day < plant.harvest_day)
    ]
