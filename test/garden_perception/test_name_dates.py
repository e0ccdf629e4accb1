"""Dates in photo names, and semi-planar image messages."""

import datetime

import cv2
import numpy as np
import pytest
from PIL import Image as PillowImage
from sensor_msgs.msg import Image

from garden_core.errors import InputError
from garden_perception.camera.name_dates import parse_name_date
from garden_perception.nodes.images import to_rgb
from garden_perception.offline.timestamps import assign_days


@pytest.mark.parametrize(
    "stem",
    [
        "IMG_20300519_081500",
        "VID20300519081500",
        "2030-05-19 08.15.00",
        "image_19_05_2030_08_15_00",
        "05-19-2030_08_15",
        "19.05.2030",
        "cam_1_2_2030-05-19",
        "cam_1_2_2030_05_19_08_15_00",
        "19 May 2030 08 15",
        "May_19_2030_08_15",
        "2030-May-19",
    ],
)
def test_name_gives_date(stem):
    assert parse_name_date(stem) == datetime.date(2030, 5, 19)


@pytest.mark.parametrize("stem", ["IMG_2030_0815", "2001101234", "19052030_08_15", "2030-02-30"])
def test_name_gives_no_false_date(stem):
    assert parse_name_date(stem) is None


def assign_days_to_stems(directory, stems):
    paths = [directory / f"{stem}.png" for stem in stems]
    for path in paths:
        PillowImage.new("RGB", (2, 2)).save(path)
    return [image.day for image in assign_days(paths, None, None)]


def test_other_names_resolve_date_order(tmp_path):
    stems = [f"day_{day}_05_2030_08_15_00" for day in (12, 19, 26)]
    assert assign_days_to_stems(tmp_path, stems) == [0, 7, 14]


@pytest.mark.parametrize("stem", ["03_05_2030", "13_05_2030_08_15"])
def test_ambiguous_name_is_refused(tmp_path, stem):
    with pytest.raises(InputError, match="--every"):
        assign_days_to_stems(tmp_path, [stem])


@pytest.mark.parametrize(("encoding", "chroma_order"), [("nv12", [0, 1]), ("nv21", [1, 0])])
@pytest.mark.parametrize("step", [4, 6])
def test_semiplanar_image_is_decoded(encoding, chroma_order, step):
    rgb = np.full((4, 4, 3), (200, 120, 30), np.uint8)
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420).ravel()
    data = planes[:16].tobytes() + planes[16:].reshape(2, 4)[chroma_order].T.tobytes()
    message = Image(width=4, height=4, step=step, encoding=encoding, data=data)
    assert to_rgb(message) == pytest.approx(rgb, abs=3)
