"""Limits, the floor, approvals and the journal."""

import math

import numpy as np
import pytest

from garden_core.bed import load_bed
from garden_core.errors import InputError, RunError
from garden_core.irrigation.bounds import is_bounded_in_simulation
from garden_gantry.config import GantryConfig
from garden_gantry.driver.errors import GantryError
from garden_gantry.dry_run import simulate_order
from garden_gantry.execution.gantry_store import acquire_gantry_lock
from garden_gantry.execution.order_executor import ErrorCode

from test.garden_gantry.helpers import (
    CUTTER,
    GantryFixture,
    make_hardware_bed,
    make_order,
    make_state,
)

pytestmark = pytest.mark.usefixtures("wide_dose_bounds")

CUT = [0, 0.06, 0]


@pytest.fixture
def gantry(tmp_path):
    return GantryFixture(tmp_path)


def test_duplicate_order_is_ignored(gantry):
    for _ in range(2):
        gantry.execute_order(make_order([100, 0, 0]))
        gantry.execute_order(make_order([0, 50, 0], name="extra"))
        gantry.restart_process()
    second_daily = make_order([100, 0, 0])
    second_daily.id = "another name"
    gantry.execute_order(second_daily)
    assert gantry.get_dispensed_ml() == [100, 50, 0]


def test_limits_apply_across_orders_of_one_day(gantry):
    gantry.execute_order(make_order([400, 400, 0]))
    assert (
        "kale 1 gets 100 mL, not 400"
        in gantry.execute_order(make_order([400, 0, 0], name="a")).message
    )
    assert (
        "daily_limit_l leaves 0.30 L"
        in gantry.execute_order(make_order([0, 0, 500], name="b")).message
    )
    assert gantry.get_dispensed_ml() == [500, 400, 300]
    assert {"dose_limit", "daily_limit"} <= gantry.get_alert_codes()


def test_moisture_floor_and_fixed_dose_override_policy(gantry):
    state = make_state(gantry.bed, moisture=[0.05, 0.25, 0.25], trusted=[True, True, False])
    gantry.execute_order(make_order([0, 0, 450]), state)
    assert gantry.get_dispensed_ml() == [200, 0, 200]
    assert {"moisture_floor", "fixed_dose"} <= gantry.get_alert_codes()


def test_planted_plants_get_fixed_dose_without_estimate(tmp_path):
    bed = make_hardware_bed(fixed_dose_ml=80)
    first, second, third = (plant.model_dump() for plant in bed.plants)
    bed = bed.changed(plants=[first, second | {"sow_day": 3}, third | {"harvest_day": 0}])
    gantry = GantryFixture(tmp_path, bed)
    gantry.executor.execute_order(make_order([300, 300, 300]), bed, None)
    assert gantry.get_dispensed_ml() == [80, 0, 0]


def test_daily_cap_overrides_floor_and_prioritizes_dry_plants(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(daily_limit_l=0.3))
    gantry.execute_order(
        make_order([0, 500, 0]), make_state(gantry.bed, moisture=[0.05, 0.25, 0.25])
    )
    assert gantry.get_dispensed_ml() == [200, 100, 0]
    gantry.mechanics.watering_events.clear()
    gantry.execute_order(make_order(day=1), make_state(gantry.bed, moisture=0.05))
    assert gantry.get_dispensed_ml() == [100, 100, 100]


@pytest.mark.parametrize("doses", [[math.nan, 0, 0], [-1, 0, 0], [math.inf, 0, 0], [1, 1, 1, 1]])
def test_invalid_plan_is_rejected_and_floor_still_applies(gantry, doses):
    assert gantry.execute_order(make_order(doses, name="extra")).code == ErrorCode.REFUSED
    gantry.execute_order(make_order(doses), make_state(gantry.bed, moisture=[0.25, 0.05, 0.25]))
    assert gantry.get_dispensed_ml() == [0, 200, 0]


def test_order_is_retried_after_reconnect_only_on_its_day(gantry):
    open_connected_port = gantry.open_port

    def disconnect_port():
        def raise_port_error():
            raise GantryError("no such port")

        gantry.open_port = raise_port_error
        gantry.restart_process()

    disconnect_port()
    assert gantry.execute_order(make_order([100, 0, 0])).code == ErrorCode.FAULT
    assert not gantry.executor.is_retry_due
    assert gantry.execute_order(make_order([0, 100, 0], day=1)).code == ErrorCode.FAULT
    gantry.open_port = open_connected_port
    gantry.restart_process()
    assert gantry.executor.execute_pending_tasks(1, gantry.bed).code == ErrorCode.NONE
    assert gantry.get_dispensed_ml() == [0, 100, 0]


def test_pending_cut_does_not_block_watering(gantry):
    gantry.execute_order(make_order([100, 0, 0], CUT))
    [cut] = gantry.journal.list_tasks("cut", "pending")
    assert gantry.get_dispensed_ml() == [100, 0, 0] and not gantry.mechanics.cuts
    gantry.journal.set_task_approval(cut.id, approve=True)
    gantry.executor.execute_pending_tasks(0, gantry.bed)
    assert gantry.mechanics.cuts and gantry.get_dispensed_ml() == [100, 0, 0]
    with pytest.raises(InputError, match="not waiting"):
        gantry.journal.set_task_approval(cut.id, approve=True)
    assert [
        (row["action"], row["amount"], row["state"]) for row in gantry.journal.get_history()
    ] == [
        ("water", 100, "done"),
        ("cut", pytest.approx(1), "done"),
    ]


@pytest.mark.parametrize("event", ["next day", "new plant", "rejected"])
def test_approval_expires(gantry, event):
    gantry.execute_order(make_order(cut_m=CUT))
    [cut] = gantry.journal.list_tasks("cut", "pending")
    gantry.journal.set_task_approval(cut.id, approve=True)
    if event == "new plant":
        new_plant = {"species": "kale", "x_m": 0.58, "y_m": 0.3}
        gantry.run.store.add_bed_revision(lambda bed: bed.changed(plants=[*bed.plants, new_plant]))
    elif event == "rejected":
        gantry.journal.set_task_approval(cut.id, approve=False)
    gantry.executor.execute_pending_tasks(int(event == "next day"), gantry.bed)
    assert not gantry.mechanics.cuts and not gantry.journal.list_tasks("cut", "approved")


def test_daily_cut_requires_photo(tmp_path):
    gantry = GantryFixture(tmp_path, make_hardware_bed(approve_cuts=False))
    state = make_state(gantry.bed)
    state.photographed = False
    assert "no photo" in gantry.execute_order(make_order(cut_m=CUT), state).message
    assert not gantry.mechanics.cuts


def test_gantry_lock_is_exclusive(tmp_path):
    lock = acquire_gantry_lock(tmp_path)
    with pytest.raises(RunError, match="another process"):
        acquire_gantry_lock(tmp_path)
    lock.release()
    assert acquire_gantry_lock(tmp_path).is_locked


def test_dry_run_reports_clamped_plan_and_commands(gantry):
    text = simulate_order(
        make_order([900, 0, 0], CUT),
        gantry.bed,
        gantry.machine,
        make_state(gantry.bed),
        gantry.run.store,
    )
    assert "0.50 L" in text and "would wait for approval" in text
    assert text.count("F44 P8 V1 W0 T2000") == 5 and "F41 P2 V1" in text


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"flow_ml_per_s": None}, "flow_ml_per_s is missing"),
        ({"parameters": None}, "garden gantry import"),
        ({"parameters": {55: 5, 56: 5, 57: 25, 101: 1, 102: 1}}, "Z cannot find home"),
        ({"parameters": {6: 1}}, "no parameter 6"),
        ({"water_height_m": 0.01}, "outside the mount's heights"),
        ({"safe_height_m": 0.29}, "hangs below safe_height_m"),
        ({"cutter": CUTTER | {"height_from": "estimate"}}, "takes heights from the user"),
        ({"cutter": CUTTER | {"height_m": 0.28}}, "outside the blade's heights"),
        ({"nozzle_slot": {"position_m": [0.01, 0.1, -0.1], "pull_out": "-x"}}, "beyond travel_m"),
    ],
)
def test_invalid_hardware_config_is_rejected(keys, reason):
    with pytest.raises(InputError, match=reason):
        GantryConfig.from_bed(make_hardware_bed(**keys), on_hardware=True)


def test_simulated_config_covers_bed_without_limits():
    bed = load_bed("thesis_b")
    machine = GantryConfig.from_bed(bed, on_hardware=False)
    assert machine.is_reachable((0, 0, 0)) and machine.is_reachable((*bed.size_m, 0))
    assert "cutter" in machine.tools and np.isinf(machine.daily_limit_ml)
    assert not (machine.requires_cut_approval or is_bounded_in_simulation(bed))
    assert GantryConfig.from_bed(make_hardware_bed(cutter=None), on_hardware=False).tools == {}
