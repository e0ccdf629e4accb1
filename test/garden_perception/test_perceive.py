import datetime
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from garden_core.bed import bed_to_yaml
from garden_core.tables import read_table

from test.garden_perception.helpers import RADII_M, make_small_bed, render_photo, save_image


@pytest.fixture
def bed_file(tmp_path):
    path = tmp_path / "bed.yaml"
    path.write_text(bed_to_yaml(make_small_bed(start_date=datetime.date(2026, 5, 1))))
    return path


def test_masks_match_photo_size_without_bed(run_cli, tmp_path):
    path = save_image(
        tmp_path / "big.JPG", cv2.resize(render_photo(pixels_per_m=900), (1600, 1200))
    )
    result = run_cli("perceive", path, "--masks", tmp_path / "masks", "--json")
    mask = cv2.imread(str(tmp_path / "masks/big.png"), cv2.IMREAD_UNCHANGED)
    assert mask.shape == (1200, 1600) and set(np.unique(mask)) == {0, 255}
    fraction = np.pi * (RADII_M**2).sum() / 0.48
    assert mask.mean() / 255 == pytest.approx(fraction, abs=0.015)
    assert result.json["photos"][0]["plant_share"] == pytest.approx(fraction, abs=0.015)


def test_writes_calibration_table_and_skips_corrupt_photos(run_cli, tmp_path, bed_file):
    directory, table = tmp_path / "photos", tmp_path / "radii.csv"
    growth = {12: 0.2, 19: 0.45, 26: 0.75, 30: 1}
    for day, fraction in growth.items():
        last = save_image(
            directory / f"2026-05-{day + 1}.jpg", render_photo(fraction * RADII_M, day), quality=92
        )
    (directory / "2026-05-15.jpg").write_bytes(last.read_bytes()[:3000])
    (directory / "notes.png").write_text("not a photo")
    options = "--bed", bed_file, "--out", table, "--overlays", tmp_path / "overlays"
    result = run_cli("perceive", directory, *options)
    assert "2026-05-15.jpg: cannot be read" in result.stderr
    assert "notes.png: is not a JPEG or PNG image" in result.stderr
    assert len(list((tmp_path / "overlays").iterdir())) == 4
    rows = read_table(table, expect=["species", "plant", "day", "radius_cm"])
    assert list(rows.get_integers("day")[::3]) == list(growth)
    expected = 100 * np.outer(list(growth.values()), RADII_M).ravel()
    assert rows.get_floats("radius_cm") == pytest.approx(expected, abs=0.7)


@pytest.mark.parametrize(
    ("names", "options", "days"),
    [
        (["day_20", "Day 9"], [], [9, 20]),
        (["0020", "0009"], [], [9, 20]),
        (["IMG_10", "IMG_9"], ["--every", 7], [0, 7]),
        (["IMG_10", "IMG_9"], [], [None, None]),
    ],
)
def test_days_are_parsed_from_names_or_null(run_cli, tmp_path, bed_file, names, options, days):
    paths = [
        save_image(tmp_path / f"{n}.png", render_photo(RADII_M / (1 + i)))
        for i, n in enumerate(names)
    ]
    plants = run_cli("perceive", *paths, "--bed", bed_file, *options, "--json").json["plants"]
    assert [row["day"] for row in plants[::3]] == days
    assert [row["radius_cm"] for row in plants[::3]] == pytest.approx([7, 14], abs=0.7)


def test_existing_files_are_not_overwritten(run_cli, tmp_path):
    first, second = (
        save_image(tmp_path / "a/x.png", render_photo()),
        save_image(tmp_path / "b/x.jpg", render_photo()),
    )
    out = "--masks", tmp_path / "masks"
    assert "for both" in run_cli("perceive", first, second, *out, code=2).output
    result = run_cli("perceive", first, "--masks", first.parent, "--force", code=2)
    assert "this input would be replaced" in result.output
    run_cli("perceive", first, *out)
    assert "--force" in run_cli("perceive", second, *out, code=2).output
    run_cli("perceive", second, *out, "--force")


def test_no_usable_photo_exits_with_error(run_cli, tmp_path, bed_file):
    assert "no such file" in run_cli("perceive", tmp_path / "x.jpg", code=2).output
    assert "holds no JPEG or PNG" in run_cli("perceive", tmp_path, code=2).output
    assert "none of the photos" in run_cli("perceive", bed_file, code=2).output
    dark = save_image(tmp_path / "day_3.png", render_photo() // 12)
    assert "too dark" in run_cli("perceive", dark, "--bed", bed_file, code=2).output


def test_duplicate_plant_names_fall_back_to_numbers(run_cli, tmp_path):
    plants = [{"species": "kale", "x_m": x, "y_m": 0.5, "name": "Nero"} for x in (0.3, 0.7)]
    (tmp_path / "bed.yaml").write_text(json.dumps({"size_m": [1, 1], "plants": plants}))
    soil = np.random.default_rng(0).normal((110, 85, 60), 15, (300, 300, 3))
    Image.fromarray(soil.astype(np.uint8)).save(tmp_path / "day_1.png")
    result = run_cli("perceive", tmp_path / "day_1.png", "--bed", tmp_path / "bed.yaml", "--json")
    assert [row["plant"] for row in result.json["plants"]] == [1, 2]
