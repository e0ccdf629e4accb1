"""Sowing and weeding, judged by what the emulated machine did."""

from dataclasses import replace

import numpy as np
import pytest

from garden_core.bed import bed_from_dict
from garden_core.errors import InputError
from garden_core.records import Day, PlantFlag
from garden_gantry.checks import list_missing_capabilities
from garden_gantry.dry_run import simulate_order
from garden_gantry.execution.hardware_store import HardwareGantryStore
from garden_gantry.execution.machine_store import MachineStore
from garden_gantry.firmware.boards import EXPRESS
from garden_gantry.operations.weeding_plan import list_confirmed_weeds
from garden_gantry.seed_containers import get_pickup_position
from garden_season import plant_edits

from test.garden_gantry.campaign import CONFIG
from test.garden_gantry.helpers import (
    SEEDER,
    GantryFixture,
    make_bed_dict,
    make_order,
    make_state,
    make_weed_state,
    save_weed_history,
)

WEED = (0.3, 0.42, 0.015)


def make_sowing_bed(seeder=SEEDER, **plant_keys):
    keys = make_bed_dict(seeder=seeder)
    keys["plants"][1] |= {"species": "radish", **plant_keys}
    return bed_from_dict(keys)


def run_day(gantry, day, state=None):
    store = gantry.run.store
    gantry.bed = store.get_bed()
    store.save_record(Day(day, bed_revision=store.get_bed_revision()))
    if state:
        store.save_record(state)
    return gantry.execute_order(make_order(day=day), state)


def get_seed_positions(gantry):
    machine = gantry.machine
    return [
        machine.get_tip_position("seeder", machine.to_bed_frame(np.divide(position_mm, 1000)))
        for position_mm, _ in gantry.mechanics.seed_releases
    ]


@pytest.mark.parametrize(
    ("container", "expected_m"),
    [
        ({"kind": "tray", "well": "A1"}, (-0.06875, 0.28125, 0.255)),
        ({"kind": "tray", "well": "b4", "pull_out": "-x"}, (-0.09375, 0.28125, 0.255)),
        ({"kind": "bin"}, (-0.0875, 0.3, 0.24)),
        ({"kind": "trough"}, (0.4825, 0.3, 0.25)),
    ],
)
def test_seed_is_picked_up_and_sown_once_on_its_day(tmp_path, container, expected_m):
    seeder = SEEDER | {"seeds": {"radish": {"position_m": [0.05, 0.3, -0.09], **container}}}
    gantry = GantryFixture(tmp_path, make_sowing_bed(seeder, sow_day=1))
    container = gantry.bed.gantry.seeder.seeds["radish"]
    assert get_pickup_position(gantry.machine, container, 0.4825) == pytest.approx(expected_m)
    for day, seed_count in enumerate((0, 1, 1)):
        run_day(gantry, day)
        assert len(gantry.mechanics.seed_releases) == seed_count
    assert get_seed_positions(gantry)[0] == pytest.approx((0.5, 0.3, -0.012), abs=3e-4)
    assert not (gantry.mechanics.high_pins or gantry.mechanics.tool)


@pytest.mark.parametrize("keys", [{"already_sown": True}, {"transplant_radius_m": 0.03}])
def test_plants_of_a_person_are_not_sown(tmp_path, keys):
    gantry = GantryFixture(tmp_path, make_sowing_bed(**keys))
    run_day(gantry, 0)
    plant_edits.add_plant(gantry.run, "radish", 0.4, 0.4)
    run_day(gantry, 1)
    assert not gantry.mechanics.seed_releases


@pytest.mark.parametrize(("command", "seed_count"), [("F44 P9", 1), ("F41 P9 V0", 0)])
def test_stopped_sowing_is_repeated_only_if_no_seed_was_carried(tmp_path, command, seed_count):
    gantry = GantryFixture(tmp_path, make_sowing_bed())
    gantry.on_command(command, lambda: gantry.driver.request_stop("a test"))
    run_day(gantry, 0)
    assert not gantry.mechanics.high_pins
    gantry.mechanics.seed_releases.clear()
    gantry.driver.clear_stop()
    run_day(gantry, 1)
    assert len(gantry.mechanics.seed_releases) == seed_count


def test_new_season_does_not_repeat_a_sowing(tmp_path):
    machine_store = MachineStore(tmp_path / "machine.sqlite")

    class HardwareFixture(GantryFixture):
        def open_journal(self):
            return HardwareGantryStore(self.run, machine_store)

    for run_id, seed_count in ("first", 1), ("second", 0):
        config = CONFIG.model_copy(update={"run_id": run_id})
        gantry = HardwareFixture(tmp_path / run_id, make_sowing_bed(), config=config)
        run_day(gantry, 0)
        assert len(gantry.mechanics.seed_releases) == seed_count


def test_failed_germination_offers_resowing(tmp_path, run_cli):
    gantry = GantryFixture(tmp_path, make_sowing_bed())
    run_day(gantry, 0)
    state = make_state(gantry.bed, 20)
    state.flags[1] = PlantFlag.FAILED_GERMINATION
    run_day(gantry, 20, state)
    assert "resow_offer" in gantry.get_alert_codes()
    with pytest.raises(InputError, match="has no kale"):
        plant_edits.resow_plant(gantry.run, 0)
    run_cli("plant", "resow", 2, "--run", gantry.run.directory)
    run_day(gantry, 21)
    assert len(gantry.mechanics.seed_releases) == 2


def list_pending_weeds(gantry):
    return [task.parameters[:2] for task in gantry.journal.list_tasks("weed", "pending")]


def run_day_with_weeds(gantry, day, weeds):
    save_weed_history(gantry.run.store, state := make_weed_state(gantry.bed, day, weeds))
    run_day(gantry, day, state)


@pytest.mark.parametrize(
    ("radii_mm", "is_confirmed"),
    [
        ([5, 7, 8], True),
        ([5, None, 7, 0, 8], True),
        ([10, 10, 11, 11, 12, 13, 13, 14, 14], True),
        ([5, 10], False),
        ([5, 10, None], False),
        ([17, 17, 17, 17], False),
        ([17, 16, 25], False),
        ([22, 17, 18, 21, 24, 19], False),
    ],
)
def test_only_growing_vegetation_is_confirmed(radii_mm, is_confirmed):
    """A radius of 0 is a photo without the weed, and None a day without a photo."""
    bed, states = make_sowing_bed(), []
    for day, radius_mm in enumerate(radii_mm):
        if radius_mm is None:
            states.append(replace(states[-1], day=day, photographed=False))
        else:
            weed = (0.3 if radius_mm else 0.6, 0.42, radius_mm / 1000)
            states.append(make_weed_state(bed, day, [weed]))
    assert len(list_confirmed_weeds(states[-1], states[:-1])) == is_confirmed


def test_weed_is_mown_after_approval(tmp_path, run_cli):
    gantry = GantryFixture(tmp_path)
    near_crop, large, near_wall = (0.32, 0.2, 0.01), (0.7, 0.42, 0.06), (0.5, 0.02, 0.01)
    run_day_with_weeds(gantry, 3, [WEED, near_crop, large, near_wall, (0.06, 0.06, 0.01)])
    assert list_pending_weeds(gantry) == [[0.3, 0.42]] and not gantry.mechanics.cuts

    run_option = ("--run", gantry.run.directory)
    [row] = run_cli("gantry", "status", *run_option, "--json").json["pending_weeds"]
    run_cli("gantry", "approve", row["weed"], *run_option)
    gantry.executor.execute_pending_tasks(3, gantry.bed)
    assert gantry.mechanics.cuts[-1][1] == pytest.approx((430, 420, 245))
    assert not gantry.mechanics.high_pins
    run_day(gantry, 4, make_weed_state(gantry.bed, 4, [WEED]))
    assert not list_pending_weeds(gantry)


def test_new_seed_cancels_waiting_weed(tmp_path):
    gantry = GantryFixture(tmp_path)
    run_day_with_weeds(gantry, 2, [WEED])
    assert list_pending_weeds(gantry)
    plant_edits.add_plant(gantry.run, "kale", 0.25, 0.42)
    assert not list_pending_weeds(gantry)


def test_dry_run_lists_sowings_and_weeds(tmp_path):
    gantry = GantryFixture(tmp_path, make_sowing_bed(sow_day=2))
    save_weed_history(gantry.run.store, state := make_weed_state(gantry.bed, 2, [WEED]))
    report = simulate_order(make_order(day=2), gantry.bed, gantry.machine, state, gantry.run.store)
    for text in "sow at depth", "weed: (x_m 0.3, y_m 0.42", "weeds would wait", "F41 P9 V1":
        assert text in report


def test_dry_run_sows_after_a_bed_edit(tmp_path):
    gantry = GantryFixture(tmp_path, make_sowing_bed(sow_day=1))
    store = gantry.run.store
    plant_edits.add_plant(gantry.run, "kale", 0.25, 0.42)
    store.save_record(Day(1, bed_revision=1))
    order = make_order([0] * 4, [0] * 4, day=2)
    assert "sow at depth" in simulate_order(order, store.get_bed(), gantry.machine, None, store)


def test_express_refuses_to_sow(tmp_path):
    gantry = GantryFixture(tmp_path, make_sowing_bed(), EXPRESS)
    run_day(gantry, 0)
    assert not gantry.mechanics.seed_releases
    assert any("cannot work a seeder" in message for _, _, message, _ in gantry.alerts)
    assert "no sowing" in " ".join(list_missing_capabilities(gantry.bed, EXPRESS.version))
