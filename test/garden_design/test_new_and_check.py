import re
from pathlib import Path

import pytest
from PIL import Image

from garden_core.bed import load_bed
from garden_design.spacing import find_spacing_violations


@pytest.mark.parametrize(
    ("size", "size_m"),
    [
        (["--size", "2,4 x 1,2"], (2.4, 1.2)),
        (["--size", "8x4ft"], (2.438, 1.219)),
        (["--farmbot", "Genesis XL"], (5.9, 2.73)),
    ],
)
def test_new_bed_satisfies_spacing_constraints(run_cli, size, size_m):
    result = run_cli("bed", "new", *size, "tomatoes:2", "Sweet basil, carrot", "--json").json
    bed = load_bed("bed.yaml")
    assert bed.size_m == size_m
    assert result["species"]["tomato"] == 2
    assert result["species"]["carrot"] > result["species"]["basil"] > 1
    assert not find_spacing_violations(bed)


def test_commented_example_keys_are_valid(run_cli):
    run_cli("bed", "new", "--size", "1x1", "kale")
    Path("all.yaml").write_text(re.sub(r"(?m)^# (\w+: )", r"\1", Path("bed.yaml").read_text()))
    bed = load_bed("all.yaml")
    assert bed.timezone and bed.probes and bed.species


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("kale", "--size"),
        ("--size big kale", "like 2.4x1.2"),
        ("--size 240x120 kale", "size_m"),
        ("--size 1x1", "name some species"),
        ("--size 1x1 kael", "did you mean 'kale'"),
        ("--size 1x1 kale:0", "like kale:4"),
        ("--size 1x1 tomato:30", "do not fit"),
        ("--size 1x1 kale:9999", "at most 2000"),
        ("--size 1x1 kale --soil lome", "loam"),
    ],
)
def test_invalid_arguments_are_rejected(run_cli, arguments, message):
    assert message in run_cli("bed", "new", *arguments.split(), code=2).output
    assert not Path("bed.yaml").exists()


def test_existing_files_are_not_overwritten(run_cli):
    for name in ("bed.yaml", "thesis_a.png"):
        Path(name).write_text("mine")
    run_cli("bed", "new", "--size", "1x1", "kale", code=2)
    assert "No picture" in run_cli("bed", "check", "thesis_a").output
    assert Path("bed.yaml").read_text() == Path("thesis_a.png").read_text() == "mine"


def test_check_warns_and_redraws(run_cli):
    Path("bed.yaml").write_text(
        """
        size_m: [2, 1]
        gantry: {home_m: [0, 0, 0.5], travel_m: [1.5, 1, 0.5]}
        plants:
          - {species: kale, x_m: 0.5, y_m: 0.5}
          - {species: kale, x_m: 0.6, y_m: 0.5, name: $x^$}
          - {species: kale, x_m: 0.5, y_m: 0.5, sow_day: 120}
          - {species: radish, x_m: 1.8, y_m: 0.5, sow_day: -90}
        """
    )
    run_cli("bed", "check")
    close, unreachable, late, old = run_cli("bed", "check", "bed.yaml", "--json").json["warnings"]
    assert close.startswith("Too close: kale 1 and $x^$ (10 cm, not 25).")
    assert "radish 4" in unreachable and "kale 3" in late and "radish 4" in old
    with Image.open("bed.png") as image:
        assert image.width > image.height > 300


def test_plan_has_one_page_per_sowing_day_and_escapes_names(run_cli):
    Path("bed.yaml").write_text(
        """
        size_m: [1, 1]
        start_date: 2030-04-01
        species:
          <i>: {max_radius_m: 0.1, germination_days: 5, maturation_days: 30, reproductive_days: 5,
                senescence_days: 5, water_use_efficiency: 0.2}
        plants:
          - {species: kale, x_m: 0.25, y_m: 0.5, name: <b>big</b>}
          - {species: <i>, x_m: 0.75, y_m: 0.5, sow_day: 7}
        """
    )
    run_cli("bed", "plan")
    page = Path("bed-plan.html").read_text(encoding="utf-8")
    assert page.count("<svg") == 2
    assert "Mon 08 Apr 2030 (day 7)" in page
    assert "&lt;b&gt;big" in page and "<b>" not in page and "<i>" not in page
