"""Photo files: finding, dating and reading them."""

import datetime
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from garden_core.arrays import UInt8Array
from garden_core.errors import InputError
from garden_core.tables.dates import DateOrder
from garden_perception.camera.name_dates import AmbiguousDateError, parse_name_date

SUFFIXES = (".jpg", ".jpeg", ".png")
MAX_MEGAPIXELS = 64
# An unset camera clock starts in 1970, 1980 or 2000.
LAST_UNSET_YEAR = 2000


def find_photos(paths: Iterable[Path]) -> list[Path]:
    """Return the files in `paths` and the photos in its directories, without duplicates."""
    matches: dict[Path, Path] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or directory")
        photos = list_photos(path) if path.is_dir() else [path]
        if not photos:
            raise InputError(f"{path}: holds no JPEG or PNG photos")
        matches |= {photo.resolve(): photo for photo in photos}
    return list(matches.values())


def list_photos(directory: Path) -> list[Path]:
    return sorted(
        path
        for path in directory.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
    )


def get_name(path: Path) -> str:
    """Return a photo's name without its suffix, or the whole name of a scan's directory."""
    return path.name if path.is_dir() else path.stem


def read_photo(path: Path) -> UInt8Array:
    """Return RGB with the EXIF orientation applied and transparent pixels black."""
    return decode_image(path, str(path))


def decode_image(file: Path | BinaryIO, name: str) -> UInt8Array:
    with _open_image(file, name) as image:
        # `exif_transpose` re-encodes the tags, and fails on malformed ones.
        tags = image.getexif()
        for tag in tags.keys() - {ExifTags.Base.Orientation}:
            del tags[tag]
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip
            # Round up, so that a mask value of 1 stays non-zero.
            image = Image.fromarray(np.ceil(np.asarray(image) / 257).astype(np.uint8))
        elif image.has_transparency_data:  # ignore the colour of transparent pixels
            black = Image.new("RGBA", image.size, "black")
            image = Image.alpha_composite(black, image.convert("RGBA"))
        return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def read_capture_time(path: Path, order: DateOrder | None = None) -> datetime.datetime | None:
    """Return the EXIF capture time, else a date in the file name, else the EXIF edit time.

    A name that is ambiguous without `order` is ignored.
    A directory of a scan has its own name, and the tags of its first photo.
    """
    photo = next(iter(list_photos(path)), path) if path.is_dir() else path
    with _open_image(photo, str(photo)) as image:
        tags = image.getexif()
        exif_time = tags.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.DateTimeOriginal)
    filename_time = None
    with suppress(AmbiguousDateError):
        if date := parse_name_date(get_name(path), order):
            filename_time = f"{date:%Y:%m:%d} 00:00:00"
    for stamp in exif_time, filename_time, tags.get(ExifTags.Base.DateTime):
        with suppress(ValueError):
            time = datetime.datetime.strptime(str(stamp)[:19], "%Y:%m:%d %H:%M:%S")
            if time.year > LAST_UNSET_YEAR:
                return time
    return None


@contextmanager
def _open_image(file: Path | BinaryIO, name: str) -> Iterator[Image.Image]:
    too_large = InputError(f"{name}: is over the limit of {MAX_MEGAPIXELS} megapixels")
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(file, formats=["JPEG", "PNG"]) as image,
        ):
            if image.width * image.height > MAX_MEGAPIXELS * 2**20:
                raise too_large
            yield image
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise InputError(f"{name}: is not a JPEG or PNG image") from None
    except InputError:
        raise
    except (OSError, SyntaxError, ValueError) as error:
        raise InputError(
            f"{name}: cannot be read: {getattr(error, 'strerror', 0) or error}"
        ) from None
