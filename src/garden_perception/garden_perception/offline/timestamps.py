"""Assigns a season day to each photo, and sorts the photos."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from garden_core.bed import Bed
from garden_core.bed.schema import MAX_DAYS
from garden_core.errors import InputError
from garden_core.tables.dates import DateOrder
from garden_perception.camera.name_dates import (
    AmbiguousDateError,
    detect_name_order,
    parse_name_date,
)
from garden_perception.camera.photos import read_capture_time

# In `day_2030-05-12` and `day_12_05_2030` the number starts a date.
_DAY_IN_NAME = re.compile(
    r"(?<![a-z])day[-_ ]?(?!20\d\d[-_.]\d|\d\d?[-_.]\d\d?[-_.]20\d\d(?!\d))(\d{1,4})(?!\d)",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class DatedImage:
    path: Path
    captured_at: datetime.datetime | None
    day: int | None = None


def assign_days(paths: list[Path], bed: Bed | None, every_days: int | None) -> list[DatedImage]:
    """Return the photos sorted by day, with undated ones last."""
    order = detect_name_order(path.stem for path in paths)
    images = [
        DatedImage(path, _try_read_capture_time(path, order))
        for path in sorted(paths, key=_natural_sort_key)
    ]
    if every_days is not None:
        images = [replace(image, day=every_days * index) for index, image in enumerate(images)]
    else:
        dates = [image.captured_at.date() for image in images if image.captured_at]
        start = (bed and bed.start_date) or min(dates, default=datetime.date.min)
        images = [replace(image, day=_infer_day(image, start, order)) for image in images]
    for image in images if bed else ():
        if image.day is not None and image.day > MAX_DAYS:
            reason = f"falls on day {image.day}, past the limit of {MAX_DAYS}"
            raise InputError(f"{image.path}: {reason}; check the photos' dates and start_date")
    return sorted(
        images,
        key=lambda image: (
            image.day is None,
            image.day,
            image.captured_at or datetime.datetime.min,
        ),
    )


def _try_read_capture_time(path: Path, order: DateOrder | None) -> datetime.datetime | None:
    with suppress(InputError):  # reported later, when the photo is decoded
        return read_capture_time(path, order)
    return None


def _infer_day(image: DatedImage, start: datetime.date, order: DateOrder | None) -> int | None:
    if match := _DAY_IN_NAME.search(image.path.stem):
        return int(match[1])
    if image.captured_at:
        return (image.captured_at.date() - start).days
    try:
        parse_name_date(image.path.stem, order)
    except AmbiguousDateError as error:
        raise InputError(
            f"{image.path}: the date in its name {error}; "
            "name the photos like 2030-05-31.jpg, or give --every"
        ) from None
    # A run names its photos by day index alone. A name such as `IMG_4711` has no day.
    is_number = image.path.stem.isdecimal() and int(image.path.stem) <= MAX_DAYS
    return int(image.path.stem) if is_number else None


def _natural_sort_key(path: Path) -> list[str]:
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", str(path))]
