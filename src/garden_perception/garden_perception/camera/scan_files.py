"""Reads a scan: a directory of photos that are named by the gantry's coordinates."""

import re
from pathlib import Path

from garden_core.bed import Bed
from garden_core.errors import InputError
from garden_perception.camera.photos import list_photos, read_photo
from garden_perception.camera.stitching import MAX_PHOTO_PIXELS, GantryPhoto
from garden_perception.segmentation.inference import downscale_image

MAX_PHOTO_COUNT = 1000
_INTEGER, _DECIMAL = r"(-?\d{1,5})", r"(-?\d{1,5}(?:\.\d+)?)"
_NAME_PATTERNS = [
    re.compile(rf"{_INTEGER}\.{_INTEGER}(?:\.{_INTEGER})?"),
    # Separators are not mixed, because the comma in `200,5_350` may be a decimal comma.
    re.compile(rf"{_DECIMAL}[_ ]+{_DECIMAL}(?:[_ ]+{_DECIMAL})?"),
    re.compile(rf"{_DECIMAL}, *{_DECIMAL}(?:, *{_DECIMAL})?"),
    re.compile(
        rf"(?:.*[^a-z])?x[_= ]?{_DECIMAL}[_, ]*y[_= ]?{_DECIMAL}(?:[_, z].*)?", re.IGNORECASE
    ),
]


def parse_coordinates_mm(stem: str) -> tuple[float, float] | None:
    """Return x and y from a name such as `200.350`, `200_350_0` or `x200_y350`."""
    match = next(filter(None, (pattern.fullmatch(stem) for pattern in _NAME_PATTERNS)), None)
    return match and (float(match[1]), float(match[2]))


def find_scans(paths: tuple[Path, ...]) -> list[Path]:
    """Return the directories in `paths` that hold photos, or else their subdirectories that do."""
    scans = []
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path}: is not a directory; with camera > gantry, give whole scans")
        candidates = [path] if list_photos(path) else sorted(filter(Path.is_dir, path.iterdir()))
        if not (matches := list(filter(list_photos, candidates))):
            raise InputError(f"{path}: holds no JPEG or PNG photos")
        scans += [scan if scan.name else scan.resolve() for scan in matches]
    return list(dict.fromkeys(scans))


def read_scan(directory: Path, bed: Bed) -> list[GantryPhoto]:
    """Return the photos of `directory`, with their positions in the bed frame.

    Raises:
        InputError: There are too many photos, or one is unreadable or has no coordinates.
    """
    paths = list_photos(directory)
    if len(paths) > MAX_PHOTO_COUNT:
        raise InputError(f"{directory}: {len(paths)} photos; a scan may have {MAX_PHOTO_COUNT}")
    home_x_m, home_y_m, _ = bed.gantry.home_m or (0, 0, 0)
    photos = []
    for path in paths:
        if (coordinates_mm := parse_coordinates_mm(path.stem)) is None:
            raise InputError(f"{path}: is not named by the gantry's x and y in mm, as 200.350.jpg")
        # An axis's coordinates are all positive or all negative.
        x_m, y_m = (abs(value) / 1000 for value in coordinates_mm)
        rgb = downscale_image(read_photo(path), MAX_PHOTO_PIXELS)
        photos.append(GantryPhoto((home_x_m + x_m, home_y_m + y_m), rgb))
    return photos
