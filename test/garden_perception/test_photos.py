"""Photos and masks as cameras and editors save them."""

import datetime

import numpy as np
import pytest
from PIL import ExifTags, Image

from garden_perception.camera.photos import read_capture_time, read_photo


@pytest.mark.parametrize(
    "pixels",
    [np.array([[0, 1]], np.uint16), np.array([[[255, 255, 255, 0], [0, 200, 0, 255]]], np.uint8)],
    ids=["16-bit", "transparent"],
)
def test_mask_decoding_preserves_nonzero_pixels(tmp_path, pixels):
    Image.fromarray(pixels).save(tmp_path / "mask.png")
    assert read_photo(tmp_path / "mask.png").any(axis=-1).tolist() == [[False, True]]


@pytest.mark.parametrize(
    ("name", "taken", "day"),
    [
        ("2027-05-02.jpg", "2027:05:01 09:00:00", 1),
        ("2027-05-02.jpg", "1970:01:01 00:00:09", 2),
        ("2027-05-02.jpg", "", 2),
        ("bed.jpg", "", 3),
    ],
)
def test_filename_date_overrides_edit_time_and_unset_clock(tmp_path, name, taken, day):
    tags = Image.Exif()
    tags[ExifTags.Base.DateTime] = "2027:05:03 09:00:00"
    tags.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = taken
    Image.new("RGB", (4, 2)).save(tmp_path / name, exif=tags)
    assert read_capture_time(tmp_path / name).date() == datetime.date(2027, 5, day)


def test_orientation_is_applied_despite_malformed_exif_tag(tmp_path):
    tags = Image.Exif()
    tags.update({ExifTags.Base.Orientation: 6, ExifTags.Base.XResolution: 72.0})
    # The resolution, a fraction, becomes the maker's name.
    malformed = tags.tobytes().replace(b"\x01\x1a\x00\x05", b"\x01\x0f\x00\x05")
    assert malformed != tags.tobytes()
    Image.new("RGB", (4, 2)).save(tmp_path / "a.jpg", exif=malformed)
    assert read_photo(tmp_path / "a.jpg").shape == (4, 2, 3)
