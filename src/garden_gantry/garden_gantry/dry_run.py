"""Reports what an order would do, by executing it on an emulator."""

import tempfile
from contextlib import closing
from pathlib import Path

from tabulate import tabulate

from garden_core.bed import Bed
from garden_core.dose_limits import NO_PLANT
from garden_core.irrigation.advisor import JOURNAL_INPUTS
from garden_core.irrigation.peak_demand import list_limit_warnings
from garden_core.records import GardenState, Treatment, Weather
from garden_core.storage.season_store import SeasonStore
from garden_gantry.config import GantryConfig
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.emulator.activity_log import create_mechanical_model
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.ports import VirtualPort
from garden_gantry.execution.gantry_store import GantryStore
from garden_gantry.execution.order import Order
from garden_gantry.execution.order_executor import OrderExecutor
from garden_gantry.execution.order_validation import describe_target
from garden_gantry.execution.treatment_summary import save_treatment
from garden_gantry.operations.base import ReportColumn
from garden_gantry.operations.registry import OPERATIONS


def simulate_order(
    order: Order, bed: Bed, machine: GantryConfig, state: GardenState | None, history: SeasonStore
) -> str:
    """Return a text report of `order` after all limits, with every command it would send.

    The water balance reads the season's records in `history`, which is not changed.
    """
    day = order.plan.day
    port = VirtualPort(FirmwareEmulator(create_mechanical_model(machine)))
    with tempfile.TemporaryDirectory() as directory:
        SeasonStore.create_file(path := Path(directory) / "journal.sqlite", history.get_bed(0))
        with closing(SeasonStore(path)) as store:
            _copy_history(history, store, day)
            journal = GantryStore(store)
            journal.save_position_bounds(machine.home_m, machine.home_m)
            driver = GantryDriver(machine, journal, lambda: port)
            result = OrderExecutor(driver, lambda *_: None, auto_approve=True).execute_order(
                order, bed, state
            )
            treatment = save_treatment(journal, day, len(bed.plants))
            columns = [
                column
                for operation in OPERATIONS
                for column in operation.get_report_columns(journal, treatment)
            ]
            untargeted_tasks = [
                f"{operation.name}: {describe_target(bed, operation, task)}"
                for operation in OPERATIONS
                for task in operation.load_tasks(journal, "done")
                if task.plant == NO_PLANT
            ]
            approval_notices = [
                f"The {operation.plural_name} would wait for approval."
                for operation in OPERATIONS
                if operation.requires_approval(machine)
                and journal.list_task_progress(operation.name, day)
            ]
    parts = [
        f"Dry run of day {day}: {treatment.dose_ml.sum() / 1000:.2f} L, "
        f"about {port.get_time() / 60:.0f} min. Nothing has moved.",
        _format_table(bed, columns),
        *untargeted_tasks,
        *approval_notices,
        *list_limit_warnings(bed, Weather.merge_records(history.get_records(Weather))),
        result.message,
        "\n".join(("Commands:", *port.sent)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _copy_history(history: SeasonStore, store: SeasonStore, day: int) -> None:
    """Copy the bed revisions after 0, and the records that planning `day` reads."""
    while (revision := store.get_bed_revision()) < history.get_bed_revision():
        store.add_bed_revision(lambda _: history.get_bed(revision + 1))
    for record_type in JOURNAL_INPUTS:
        for record in history.get_records(record_type, 0, day + (record_type != Treatment)):
            store.save_record(record)


def _format_table(bed: Bed, columns: list[ReportColumn]) -> str:
    """Format one row for each plant that has a non-zero value."""
    plant_values = zip(*(column.values for column in columns), strict=True)
    rows = [
        (bed.get_plant_label(plant), *values)
        for plant, values in enumerate(plant_values)
        if any(values)
    ]
    headers = ["plant", *(column.header for column in columns)]
    formats = ["", *(column.float_format for column in columns)]
    return tabulate(rows, headers, floatfmt=formats, missingval="-")
