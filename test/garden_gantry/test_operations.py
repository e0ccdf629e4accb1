"""The executor, store, approvals and dry run with an operation that they do not know."""

from dataclasses import replace

import pytest

from garden_gantry.dry_run import simulate_order
from garden_gantry.execution.gantry_store import Task
from garden_gantry.execution.order_executor import ErrorCode
from garden_gantry.operations.base import Operation
from garden_gantry.operations.registry import OPERATIONS

from test.garden_gantry.helpers import GantryFixture, make_order, make_state

pytestmark = pytest.mark.usefixtures("wide_dose_bounds")


class VisitOperation(Operation):
    """Moves above each requested plant."""

    name = "visit"
    plural_name = "visits"

    def __init__(self):
        self.visited_positions = []

    def plan_tasks(self, context):
        plants = context.order.requests.get(self.name, ())
        return [Task(plant, [*context.bed.positions_m[plant].tolist(), 0.25]) for plant in plants]

    def requires_approval(self, machine):
        return True

    def get_position(self, context, task):
        return tuple(task.parameters)

    def execute_task(self, context, task):
        if context.driver.journal.begin_task(self.name, task.id):
            context.driver.move_via_safe_height(self.get_position(context, task))
            self.visited_positions.append(context.driver.position)
            context.driver.journal.set_task_state(self.name, task.id, "done", 1)


@pytest.fixture
def operation():
    OPERATIONS.append(visit_operation := VisitOperation())
    yield visit_operation
    OPERATIONS.remove(visit_operation)


def make_visit_order(plants):
    return replace(make_order([100, 0, 0], [0, 0.06, 0]), requests={"visit": plants})


def test_registered_operation_is_approved_executed_and_recorded(tmp_path, operation, run_cli):
    gantry = GantryFixture(tmp_path)
    assert gantry.execute_order(make_visit_order([0, 2])).code == ErrorCode.NONE
    assert {"cuts_pending", "visits_pending"} <= gantry.get_alert_codes()
    assert not operation.visited_positions

    run_option = ("--run", tmp_path / "run")
    status = run_cli("gantry", "status", *run_option, "--json").json
    assert [row["cut"] for row in status["pending_cuts"]] == [1]
    assert status["pending_visits"] == [
        {"visit": 2, "plant": "kale 1"},
        {"visit": 3, "plant": "kale 3"},
    ]
    run_cli("gantry", "reject", 2, *run_option)
    run_cli("gantry", "approve", 3, *run_option)

    gantry.restart_process()
    assert gantry.journal.has_queued_work(0)
    assert gantry.executor.execute_pending_tasks(0, gantry.bed).code == ErrorCode.NONE
    assert operation.visited_positions == [(0.7, 0.15, 0.25)]
    assert not gantry.journal.has_queued_work(0)
    assert {
        (row["action"], row["plant"], row["state"]) for row in gantry.journal.get_history()
    } == {
        ("water", 0, "done"),
        ("cut", 1, "pending"),
        ("visit", 0, "rejected"),
        ("visit", 2, "done"),
    }


@pytest.mark.parametrize("expected_state", ["stopped", "lapsed"])
def test_stop_and_expiry_close_tasks_of_any_operation(tmp_path, operation, expected_state):
    gantry = GantryFixture(tmp_path)
    gantry.execute_order(make_visit_order([0]))
    [task] = operation.load_tasks(gantry.journal, "pending")
    gantry.journal.set_task_approval(task.id, approve=True)
    if expected_state == "stopped":
        gantry.driver.request_stop("test")
        gantry.driver.clear_stop()
    gantry.executor.execute_pending_tasks(int(expected_state == "lapsed"), gantry.bed)
    assert not operation.visited_positions
    assert operation.load_tasks(gantry.journal, expected_state) == [task]


def test_dry_run_reports_registered_operation(tmp_path, operation):
    gantry = GantryFixture(tmp_path)
    report = simulate_order(
        make_visit_order([2]), gantry.bed, gantry.machine, make_state(gantry.bed), gantry.run.store
    )
    assert "The visits would wait for approval." in report
    [row] = [line for line in report.splitlines() if line.startswith("kale 3")]
    assert row.split()[-1] == "1.00"


def test_format_1_tables_and_columns_are_unchanged(tmp_path):
    gantry = GantryFixture(tmp_path)
    gantry.execute_order(make_order([100, 0, 0], [0, 0.06, 0]))
    sql = """SELECT tables.name, group_concat(columns.name, ' ')
        FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
        WHERE tables.type = 'table' AND tables.name GLOB 'gantry_*' GROUP BY tables.name"""
    assert dict(gantry.journal.store.execute_sql(sql)) == {
        "gantry_state": "only hold halted inspected tool in_slot between_places",
        "gantry_orders": "id day daily state",
        "gantry_doses": "order_id plant ml",
        "gantry_pulses": "id order_id day time plant ml state",
        "gantry_cuts": "id order_id day time plant bed_revision path share_done state",
    }
