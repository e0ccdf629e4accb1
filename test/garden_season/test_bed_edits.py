"""Edits to a real season's bed, through its file and through `garden plant`."""

import datetime
import random

import pytest

from garden_core.bed import bed_from_dict
from garden_core.errors import InputError
from garden_core.records import Day, Stage
from garden_core.storage.paths import find_run
from garden_gantry.execution.gantry_store import GantryStore
from garden_perception.estimator import Estimator
from garden_season import plant_edits
from garden_season.bed_merge import merge_bed_file
from garden_season.season_setup import PAST_SEASONS_DIRECTORY, prepare_run

from test.garden_gantry.helpers import GantryFixture, make_bed_dict, make_order

START_DATE = datetime.date(2030, 5, 1)
POSITIONS_M = [(x / 10, y / 10) for x in range(1, 8) for y in range(1, 5)]
SPECIES = ("kale", "tomato", "radish")


def make_bed(rows=None, **keys):
    bed_dict = make_bed_dict() | {"start_date": START_DATE} | keys
    return bed_from_dict(bed_dict | ({"plants": rows} if rows else {}))


def make_row(species, position_m, **keys):
    return {"species": species, "x_m": position_m[0], "y_m": position_m[1], **keys}


def list_watered(plants, day):
    return sorted(
        (plant["species"], plant["x_m"], plant["y_m"])
        for plant in plants
        if plant.get("sow_day", 0) <= day
        and (plant.get("harvest_day") is None or day < plant["harvest_day"])
    )


class BedModel:
    """A list of plants and the file's rows. Each edit is applied to both them and a season."""

    def __init__(self, directory, seed):
        self.random = random.Random(seed)
        self.free_positions_m = self.random.sample(POSITIONS_M, len(POSITIONS_M))
        self.day = 0  # the next day
        self.plants = [self.draw_row() for _ in range(3)]
        self.rows = {index: dict(plant) for index, plant in enumerate(self.plants)}
        self.run = prepare_run(make_bed(list(self.rows.values())), directory, world="hardware")

    def draw_row(self):
        return make_row(self.random.choice(SPECIES), self.free_positions_m.pop())

    def apply_random_edit(self):
        index = self.random.randrange(len(self.plants))
        plant = self.plants[index]
        is_present = plant.get("harvest_day") is None or plant["harvest_day"] > self.day
        x_m, y_m = self.free_positions_m[-1]
        match self.random.choice(["add", "remove", "move", "redate", "next_day", *["file"] * 3]):
            case "add":
                self.plants.append(row := self.draw_row() | {"sow_day": self.day})
                plant_edits.add_plant(self.run, row["species"], row["x_m"], row["y_m"])
            case "remove" if is_present:
                plant_edits.remove_plant(self.run, index)
                if self.random.random() < 0.5:
                    plant_edits.restore_plant(self.run, index)
                else:
                    plant["harvest_day"] = self.day
            case "move" if is_present:
                plant_edits.move_plant(self.run, index, *self.free_positions_m.pop())
                plant.update(x_m=x_m, y_m=y_m)
            case "redate":
                plant["harvest_day"] = self.day + self.random.randint(1, 30)
                plant_edits.set_plant_dates(self.run, index, harvest_day=plant["harvest_day"])
            case "next_day":
                self.run.store.save_record(Day(self.day))
                self.day += 1
            case "file":
                self.edit_file(index, is_present)

    def edit_file(self, index, is_present):
        plant, changes = self.plants[index], {}
        match self.random.choice(["append", "delete", "move", "redate"]):
            case "append":
                self.plants.append(self.draw_row())
                self.rows[len(self.plants) - 1] = dict(self.plants[-1])
            case _ if index not in self.rows:
                if is_present:  # the grower copies a plant that the file lacks into it
                    self.rows[index] = dict(plant)
            case "delete" if len(self.rows) > 1:
                del self.rows[index]
                plant["harvest_day"] = self.day if is_present else plant["harvest_day"]
            case "move" if not is_present:  # the row is reused for a new plant
                self.plants.append(
                    self.rows.pop(index) | make_row(plant["species"], self.free_positions_m.pop())
                )
                self.rows[len(self.plants) - 1] = dict(self.plants[-1])
            case "move":
                changes = make_row(plant["species"], self.free_positions_m.pop())
            case "redate":
                changes = {"harvest_day": (self.rows[index].get("harvest_day") or 40) + 1}
        for target in (plant, self.rows[index]) if changes else ():
            target.update(changes)
        rows = self.random.sample(list(self.rows.values()), len(self.rows))
        merge_bed_file(self.run, make_bed(rows))


@pytest.mark.parametrize("seed", range(30))
def test_random_edits_match_model(tmp_path, seed):
    model = BedModel(tmp_path / "run", seed)
    for _ in range(24):
        model.apply_random_edit()
        plants = [plant.model_dump() for plant in model.run.store.get_bed().plants]
        assert len(plants) == len(model.plants)
        for plant, expected in zip(plants, model.plants, strict=True):
            for day in model.day, model.day + 15, 200:
                assert list_watered([plant], day) == list_watered([expected], day)


def test_postponed_harvest_applies_and_revives_estimate():
    def start_season(harvest_day):
        rows = [make_row("tomato", (0.3, 0.3), sow_day=-60, harvest_day=harvest_day)]
        return prepare_run(make_bed(rows), world="hardware").store.get_bed()

    estimator = Estimator(start_season(1), real_bed=True)
    assert estimator.update_state(2, None, None, []).stage[0] == Stage.DEAD
    bed = start_season(150)
    state = Estimator(bed, estimator.state_dict(), real_bed=True).update_state(3, None, None, [])
    assert bed.plants[0].harvest_day == 150
    assert state.stage[0] != Stage.DEAD and state.radius_m[0] > 0.1


def test_changed_start_date_or_size_needs_new_season():
    first_run = prepare_run(make_bed(), world="hardware")
    next_bed = make_bed(start_date=datetime.date(2031, 5, 1))
    for bed, key in (next_bed, "start_date"), (make_bed(size_m=[0.8, 0.6]), "size_m"):
        with pytest.raises(InputError, match=f"{key} is now .* --new-season"):
            prepare_run(bed, world="hardware")
    with pytest.raises(InputError, match="start_date is still"):
        prepare_run(make_bed(), world="hardware", new_season=True)

    prepare_run(next_bed, world="hardware", new_season=True)
    assert find_run(None).config.start_date.year == 2031
    [archive] = (first_run.directory.parent / PAST_SEASONS_DIRECTORY).iterdir()
    assert find_run(archive).config.run_id == first_run.config.run_id


def test_plant_commands(run_cli):
    prepare_run(
        make_bed([make_row("tomato", (0.1, 0.1)), make_row("radish", (0.3, 0.1))]), world="hardware"
    )

    def list_column(key):
        return [row[key] for row in run_cli("plant", "list", "--json").json["plants"]]

    assert "still watered" in run_cli("plant", "harvest", "tomato 1").stdout
    run_cli("plant", "harvest", 2)
    assert list_column("harvest_day") == [None, 0]
    run_cli("plant", "row", "kale", "--from", 0.3, 0.1, "--to", 0.7, 0.1, "--spacing", 0.2)
    assert "kale 3 is already there" in run_cli("plant", "restore", 2, code=2).stderr
    run_cli("plant", "move", 3, "--x", 0.2, "--y", 0.4)
    run_cli("plant", "restore", 2)
    run_cli("plant", "redate", 1, "--sown", -20, "--harvest", "2030-05-11")
    assert "before sow_day" in run_cli("plant", "redate", 1, "--sown", 11, code=2).stderr
    assert list_column("x_m") == [0.1, 0.3, 0.2, 0.5, 0.7]
    assert list_column("harvest_day") == [10, None, None, None, None]


def test_sowing_cancels_only_the_cut_that_would_hit_it(tmp_path, run_cli):
    gantry = GantryFixture(tmp_path)
    gantry.execute_order(make_order(cut_m=[0.06, 0.06, 0]))
    output = run_cli(
        "plant", "add", "radish", "--x", 0.58, "--y", 0.3, "--run", gantry.run.directory
    ).stdout
    assert "The waiting cut of kale 2 is cancelled" in output
    [cut] = GantryStore(gantry.run.store).list_tasks("cut", "pending")
    gantry.journal.set_task_approval(cut.id, approve=True)
    gantry.executor.execute_pending_tasks(0, gantry.bed)
    assert cut.plant == 0 and gantry.mechanics.cuts
