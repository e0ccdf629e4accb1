"""The camera checks of `garden doctor`."""

import numpy as np

from garden_core.bed import Bed
from garden_core.bed.camera import Camera
from garden_core.checks import CheckResult
from garden_core.errors import InputError
from garden_core.records import Level
from garden_perception.camera.geometry import check_aspect_ratio
from garden_perception.camera.quality import UnusableFrameError, check_exposure
from garden_perception.camera.rectifier import ImageRectifier
from garden_perception.camera.sources import MAX_PHOTO_AGE, capture_frame, read_newest_photo
from garden_perception.segmentation.segmenter import Segmenter

# Below this resolution, a seedling covers only one or two pixels.
MIN_USEFUL_PIXELS_PER_M = 200


def check_camera(bed: Bed) -> list[CheckResult]:
    """Capture and rectify one photo, and return the problems found."""
    camera = bed.camera or Camera()
    results = []

    def add_result(level: Level, message: object, advice: str = "") -> None:
        results.append(CheckResult(level, str(message), advice))

    try:
        segmenter = Segmenter(None, camera.labelled_photos, model_directory=camera.model_directory)
        segmenter.segment_image(np.zeros((1, 1, 3), np.uint8))  # loads the pretrained weights
        if segmenter.warning:
            add_result(Level.WARNING, segmenter.warning)
        if camera.device is not None and camera.gantry is not None:
            rgb = capture_frame(camera.device, camera.gantry.image_size_px)
            check_aspect_ratio(
                bed, (rgb.shape[1], rgb.shape[0]), np.array(camera.gantry.image_size_px)
            )
            check_exposure(rgb)
            add_result(Level.INFO, f"{rgb.shape[1]} × {rgb.shape[0]} photo from the gantry")
            return results
        if camera.device is not None:
            rgb = capture_frame(camera.device, camera.image_size_px)
        elif camera.folder is None:
            if camera.topic is None:
                add_result(Level.ERROR, "has no source", "Give camera.device, topic or folder.")
            else:
                add_result(Level.INFO, f"the topic {camera.topic} is only read while a season runs")
            return results
        elif newest := read_newest_photo(
            camera.folder, lambda error: add_result(Level.WARNING, error)
        ):
            rgb = newest[0]
        else:
            hours = MAX_PHOTO_AGE.total_seconds() / 3600
            message = f"{camera.folder} has no photo from the last {hours:g} hours"
            add_result(Level.ERROR, message, "Add one, and check the camera's clock.")
            return results
        view = ImageRectifier(bed).rectify_image(rgb)
    except InputError as error:
        add_result(Level.ERROR, error, "Check the bed file's camera section.")
        return results
    except UnusableFrameError as error:
        add_result(Level.ERROR, error, error.advice)
        return results
    pixels_per_m = view.geometry.photo_pixels_per_m
    add_result(
        Level.INFO, f"{rgb.shape[1]} × {rgb.shape[0]} photo, {pixels_per_m / 100:.1f} pixels per cm"
    )
    if pixels_per_m < MIN_USEFUL_PIXELS_PER_M:
        add_result(Level.WARNING, "seedlings will be too small to see", "Use a higher resolution.")
    if view.valid_mask.mean() < 0.95:
        add_result(
            Level.WARNING, f"sees only {view.valid_mask.mean():.0%} of the bed", "Mount it higher."
        )
    if not (camera.corners_px or camera.markers):
        advice = "Unless it does, give camera.corners_px or camera.markers."
        add_result(Level.WARNING, "the photo is taken to show exactly the bed", advice)
    if view.geometry.viewpoint_m is None:
        add_result(Level.WARNING, "tall plants will measure too large", "Give camera.position_m.")
    return results
