from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from garden_core.bed import bed_from_dict, load_bed
from garden_core.bed.species import get_catalogue
from garden_core.records import GardenState
from garden_design import design
from garden_design.constraints import LayoutConstraints
from garden_design.design import design_bed
from garden_design.evaluation import evaluate_layouts
from garden_design.optimizer import LayoutOptimizer
from garden_design.spacing import BedRegion, find_spacing_violations
from garden_design.suggestions import suggest_sowing
from garden_sim_ros.model import Batch

CROWDED_BED_YAML = """\
# By the shed.
size_m: [1.2, 0.8]
weather: weather.csv
gantry: {home_m: [0, 0, 0.5], travel_m: [1.0, 0.8, 0.5]}
plants:
  - {species: kale, x_m: 0.203, y_m: 0.2, fixed: true, name: 'no'}  # from Ann
  - {species: radish, x_m: 0.25, y_m: 0.2, sow_day: 14}
  - {species: lettuce, x_m: 0.2, y_m: 0.25}
  - {species: spinach, x_m: 0.25, y_m: 0.25}
"""


@pytest.fixture
def crowded_bed():
    Path("bed.yaml").write_text(CROWDED_BED_YAML)
    Path("weather.csv").write_text(
        "day,rain_mm,et0_mm\n" + "".join(f"{d},0,4\n" for d in range(100))
    )
    return load_bed("bed.yaml")


def test_design_is_feasible_and_improves_score(run_cli, crowded_bed):
    arguments = "bed", "design", "--bed", "bed.yaml", "--effort", 0.04, "--json"
    positioned = run_cli(*arguments, "--out", "elsewhere/placed.yaml").json
    staggered = run_cli(*arguments, "--out", "staggered.yaml", "--succession").json
    scores = [
        run["canopy_sum"] for run in (positioned["before"], positioned["after"], staggered["after"])
    ]
    assert scores[0] < scores[1] < scores[2]
    assert positioned["plants"] == 4 < staggered["plants"]
    for result in positioned, staggered:
        bed, text = load_bed(result["out"]), Path(result["out"]).read_text()
        assert not find_spacing_violations(bed)
        assert (
            BedRegion.from_sowing_limits(bed).contains_points(bed.positions_m).all()
            and bed.positions_m[:, 0].max() <= 1
        )
        assert (bed.plants[0], bed.weather) == (crowded_bed.plants[0], crowded_bed.weather)
        assert min(plant.sow_day for plant in bed.plants if plant.species == "radish") >= 14
        assert "# By the shed." in text and "# from Ann" in text
        assert Path(result["plan"]).exists()
    assert "already exists" in run_cli(*arguments, "--out", "staggered.yaml", code=2).output


def test_design_is_independent_of_worker_count(crowded_bed):
    def run_optimizer(seed, workers):
        return LayoutOptimizer(crowded_bed, True, seed, workers).run(3, lambda: None)

    assert run_optimizer(1, 1) == run_optimizer(1, 5) != run_optimizer(2, 1)


@pytest.mark.parametrize(
    ("plant", "message"),
    [("{species: tomato", "do not fit"), ("{fixed: true, species: kale", "nothing to design")],
)
def test_infeasible_or_fixed_bed_is_rejected(run_cli, plant, message):
    Path("bed.yaml").write_text(
        "size_m: [0.5, 0.5]\nplants:\n" + f"- {plant}, x_m: 0, y_m: 0}}\n" * 4
    )
    assert message in run_cli("bed", "design", "--effort", 0.01, code=2).output


@pytest.mark.parametrize("seed", range(20))
def test_sampled_layout_is_feasible_or_reports_violations(seed):
    rng = np.random.default_rng(seed)
    plants = [
        {"species": str(name), "x_m": 0, "y_m": 0, "sow_day": int(rng.integers(90))}
        for name in rng.choice(list(get_catalogue()), rng.integers(2, 40))
    ]
    size_m = rng.uniform(0.5, 2, 2).tolist()
    constraints = LayoutConstraints(
        bed_from_dict({"size_m": size_m, "plants": plants}), len(plants) // 2
    )
    layout = constraints.sample_layout(
        rng, constraints.initial_layout.sow_days, np.ones(len(plants), bool)
    )
    bed = constraints.build_bed(layout)
    assert layout.violation_count or not find_spacing_violations(bed)
    assert (
        layout.sown[~constraints.optional].all()
        and BedRegion.from_sowing_limits(bed).contains_points(bed.positions_m).all()
    )


def test_layout_score_equals_score_of_built_bed():
    initial_bed = load_bed("thesis_b")
    constraints = LayoutConstraints(
        initial_bed.changed(
            plants=[p.model_copy(update={"sow_day": 1}) for p in initial_bed.plants]
        )
    )
    layout = constraints.sample_layout(
        np.random.default_rng(0), 1 + np.arange(16) * 3, constraints.initial_layout.sown
    )
    bed = constraints.build_bed(layout)
    assert evaluate_layouts(constraints.bed, [layout], 5) == evaluate_layouts(
        bed, [LayoutConstraints(bed).initial_layout], 5
    )


def simulate_state(bed, day):
    batch = Batch.draw(bed, [0])
    for _ in range(day):
        batch.step(200)
    observed = {"radius_m": batch.radius_m[0], "stage": batch.stage[0], "cover": batch.cover()[0]}
    unused = "radius_sd_m height_m flags visible_share moisture moisture_sd moisture_trusted"
    return GardenState(day, True, **observed, **dict.fromkeys(unused.split(), np.zeros(16)))


def test_suggested_sowings_improve_score():
    bed = load_bed("thesis_b")
    sowings = suggest_sowing(bed, state := simulate_state(bed, 49), count=8)
    added = [{"species": s.species, "x_m": s.x_m, "y_m": s.y_m, "sow_day": 50} for s in sowings]
    resown = bed.changed(plants=[*bed.plants, *added])
    assert len(sowings) == 8
    assert find_spacing_violations(resown) == find_spacing_violations(bed)
    assert (
        evaluate_layouts(resown, [LayoutConstraints(resown).initial_layout], 0)
        > evaluate_layouts(bed, [LayoutConstraints(bed).initial_layout], 0) + 5
    )
    assert not set(sowings) & set(suggest_sowing(resown, state))


@pytest.mark.parametrize("day", [0, 85])
def test_nothing_is_suggested_for_a_full_bed_or_too_late(day):
    bed = load_bed("thesis_b")
    assert suggest_sowing(bed, simulate_state(bed, day)) == []


def test_expired_time_limit_returns_a_feasible_bed(crowded_bed):
    result = design_bed(crowded_bed, time_limit_s=0)
    assert not result.is_complete
    assert not find_spacing_violations(result.bed)


def test_command_keeps_the_given_layout_without_time_and_dates_the_plan(
    run_cli, tmp_path, monkeypatch
):
    monkeypatch.setattr("garden_design.commands.bed.DESIGN_TIME_LIMIT_S", 0)
    score_beds = Mock(wraps=design.score_beds)
    monkeypatch.setattr(design, "score_beds", score_beds)
    bed_file = tmp_path / "bed.yaml"
    bed_file.write_text("size_m: [1, 1]\nplants: [{species: kale, x_m: 0.5, y_m: 0.5, sow_day: 3}]")
    result = run_cli("bed", "design", bed_file, "--start-date", "2027-04-01", "--json").json
    assert result["after"] == result["before"]
    assert score_beds.call_count == 2  # the warm-up and the given bed
    assert "Sow on Sun 04 Apr 2027 (day 3)" in Path(result["plan"]).read_text("utf-8")
    designed = load_bed(result["out"])
    assert designed.plants == load_bed(bed_file).plants
    assert designed.start_date is None


def test_compilation_in_the_first_scoring_leaves_time_to_search(crowded_bed, monkeypatch):
    score_beds = Mock(wraps=design.score_beds)
    monkeypatch.setattr(design, "score_beds", score_beds)
    monkeypatch.setattr("time.monotonic", lambda: 40 * score_beds.called)
    assert design_bed(crowded_bed, effort=0.01, time_limit_s=100).is_complete
