"""`garden gantry`: manual control, emergency stop and task approval."""

import functools
import math
import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from garden_core.cli import (
    FILE_TYPE,
    FiniteFloatRange,
    json_option,
    print_json,
    print_table,
    run_option,
)
from garden_core.errors import InputError

if TYPE_CHECKING:
    from garden_gantry.manual_control import ManualSession

# A subcommand's result: the JSON object and the human-readable message.
CommandReport = tuple[dict[str, Any], str]


def add_machine_options(handler: Callable[..., CommandReport]) -> Callable[..., None]:
    """Add the options that select a machine, and print the subcommand's report."""

    @click.option("--port", type=FILE_TYPE, help="The board's serial port.  [default: the bed's]")
    @click.option("--bed", metavar="FILE", help="The bed file.  [default: the season's]")
    @run_option
    @json_option
    @functools.wraps(handler)
    def run(port: Path, bed: str, run_directory: str, as_json: bool, **options: Any) -> None:
        from garden_gantry.manual_control import ManualSession

        for name, value in options.items():
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"--{name} must be a finite number")
        try:
            session = ManualSession.from_options(port, bed, run_directory)
        except InputError:
            # An invalid bed file or store must not prevent an emergency stop.
            if port and click.get_current_context().command.name == "stop":
                handler(ManualSession(port, None, None))
                click.echo("Stopped.", err=True)
            raise
        data, message = handler(session, **options)
        if as_json:
            print_json(data)
            return
        click.echo(message)
        for key, rows in data.items():
            if key.startswith("pending_") and rows:
                print_table(rows)

    return run


@click.group("gantry")
def command() -> None:
    """Control the machine manually, stop it, and approve cuts."""


@command.command("home")
@add_machine_options
def home(session: ManualSession) -> CommandReport:
    """Home the axes, verify the position, and return any mounted tool to its slot."""
    from garden_gantry import manual_control

    return {"position_m": manual_control.home_gantry(session)}, "At home."


@command.command("move")
@click.option("--x", type=float, required=True, help="Metres, in the bed's frame.")
@click.option("--y", type=float, required=True, help="Metres, in the bed's frame.")
@click.option("--z", type=float, help="Metres above the soil.  [default: the safe height]")
@add_machine_options
def move(session: ManualSession, x: float, y: float, z: float | None) -> CommandReport:
    """Home, then move the nozzle over a position in the bed and stay there."""
    from garden_gantry import manual_control
    from garden_gantry.config import format_position

    position = manual_control.move_gantry(session, x, y, z)
    return {"position_m": position}, f"At {format_position(position)}."


@command.command("ruler")
@click.option("--x", type=float, required=True, help="Metres, in the bed's frame.")
@click.option("--y", type=float, required=True, help="Metres, in the bed's frame.")
@add_machine_options
def ruler(session: ManualSession, x: float, y: float) -> CommandReport:
    """Move the empty mount over bare soil, so that you can measure its height."""
    from garden_gantry import manual_control

    manual_control.raise_mount_for_ruler(session, x, y)
    return {"x_m": x, "y_m": y}, (
        "Measure from the underside of the tool mount down to the soil, and add this to gantry:\n"
        f"  ruler_check: {{x_m: {x:g}, y_m: {y:g}, distance_m: METRES}}"
    )


@command.command("water")
@click.option("--ml", type=FiniteFloatRange(0, 10_000, min_open=True), help="The volume in mL.")
@click.option(
    "--seconds",
    type=FiniteFloatRange(0, 10, min_open=True),
    help="Open the valve for this long, to measure the flow.",
)
@add_machine_options
def water(session: ManualSession, ml: float | None, seconds: float | None) -> CommandReport:
    """Dispense water at the current position. It counts towards the day's limits."""
    from garden_gantry import manual_control

    if (ml is None) == (seconds is None):
        raise click.UsageError("give either --ml or --seconds")
    dispensed_ml = manual_control.dispense_water(session, ml, seconds)
    if seconds:
        message = f"Poured for {seconds:g} s. flow_ml_per_s is the mL you caught ÷ {seconds:g}."
        return {"seconds": seconds, "ml": dispensed_ml}, message
    return {"ml": dispensed_ml}, f"Poured {dispensed_ml:.0f} mL."


@command.command("stop")
@add_machine_options
def stop(session: ManualSession) -> CommandReport:
    """Emergency stop, also while a season runs. It holds until `unlock`."""
    from garden_gantry import emergency_stop

    port = session.require_port()
    try:
        store = session.open_state_store()
    except InputError, OSError, sqlite3.Error:
        emergency_stop.send_emergency_stop(port, None)
        click.echo("Stopped, but only until the board restarts.", err=True)
        raise
    emergency_stop.send_emergency_stop(port, store)
    return {"stopped": True}, "Stopped: the board has cut its motors and outputs."


@command.command("unlock")
@add_machine_options
def unlock(session: ManualSession) -> CommandReport:
    """Clear an emergency stop after you have inspected the machine. This starts nothing."""
    session.open_state_store().clear_stop()
    return {"stopped": False}, "Unlocked. The gantry homes before it next moves."


@command.command("finish")
@add_machine_options
def finish(session: ManualSession) -> CommandReport:
    """Deliver the water that a fault or a stop left undelivered today, within the limits."""
    from garden_gantry.execution.day_completion import finish_today

    if session.run is None:
        raise InputError("no season is known for this machine; give its directory with --run")
    if not (queued_ml := finish_today(session.run, session.require_store())):
        return {"queued_ml": 0}, "No water is left to pour today."
    message = f"Queued {queued_ml:.0f} mL, which `garden run` pours now or when it starts today."
    return {"queued_ml": queued_ml}, message


@command.command("status")
@add_machine_options
def status(session: ManualSession) -> CommandReport:
    """Show whether the gantry is stopped, and the cuts and weeds that wait for approval."""
    from garden_gantry.execution.order_validation import get_target_label
    from garden_gantry.operations.registry import OPERATIONS

    state = session.open_state_store().state
    pending_tasks: dict[str, list[dict[str, Any]]] = {"pending_cuts": []}
    if session.run:
        journal = session.require_store()
        bed = journal.store.get_bed()
        for operation in OPERATIONS:
            for task in operation.load_tasks(journal, "pending"):
                row = {operation.name: task.id, "plant": get_target_label(bed, task.plant)}
                rows = pending_tasks.setdefault(f"pending_{operation.plural_name}", [])
                rows.append(row | operation.describe_task(task))
    cut_count = len(pending_tasks["pending_cuts"])
    message = f"Stopped: {state.stop_reason}." if state.stop_reason else "Not stopped."
    message += f" Tool: {state.tool or 'none'}. Cuts that wait for approval: {cut_count}."
    if weeds := pending_tasks.get("pending_weeds"):
        message += f" Weeds: {len(weeds)}."
    return {
        "stopped": state.stop_reason or None,
        "tool": state.tool or None,
        **pending_tasks,
    }, message


def _set_approvals(session: ManualSession, cuts: tuple[int, ...], approve: bool) -> None:
    journal = session.require_store()
    with journal.store.begin_transaction():
        for cut in dict.fromkeys(cuts):
            journal.set_task_approval(cut, approve)


@command.command("approve")
@click.argument("cuts", type=int, nargs=-1, required=True)
@add_machine_options
def approve(session: ManualSession, cuts: tuple[int, ...]) -> CommandReport:
    """Let the running season make these cuts, or mow these weeds, now. `status` lists them."""
    _set_approvals(session, cuts, approve=True)
    return {"approved": cuts}, "Approved. Keep clear of the bed."


@command.command("reject")
@click.argument("cuts", type=int, nargs=-1, required=True)
@add_machine_options
def reject(session: ManualSession, cuts: tuple[int, ...]) -> CommandReport:
    """Reject these cuts or weeds."""
    _set_approvals(session, cuts, approve=False)
    return {"rejected": cuts}, "Rejected."


@command.command("import")
@click.argument("export", type=FILE_TYPE)
@json_option
def import_account_export(export: Path, as_json: bool) -> None:
    """Print a bed file's gantry and camera sections from FarmBot's account export."""
    from garden_gantry.farmbot_account import get_account_timezone, list_import_notes
    from garden_gantry.farmbot_export import (
        build_camera_section,
        build_gantry_section,
        extract_tool_slots,
        read_export,
    )

    try:
        data = read_export(export)
        section, slots = build_gantry_section(data), extract_tool_slots(data)
        camera = build_camera_section(data)
    except InputError as error:
        raise InputError(f"{export}: {error}") from None
    timezone, notes = get_account_timezone(data), list_import_notes(data, section)
    if as_json:
        sections = {"gantry": section, "slots": slots, "camera": camera}
        print_json(sections | {"timezone": timezone, "notes": notes})
        return
    for note in notes:
        click.echo(f"# {note}")
    if timezone:
        click.echo(f"timezone: {timezone}")
    click.echo("gantry:")
    # The repr of these lists and mappings is valid YAML flow style.
    for key, value in section.items():
        click.echo(f"  {key}: {value}".replace("'", ""))
    for key in "port", "home_m", "travel_m", "flow_ml_per_s", "daily_limit_l":
        if key not in section:
            click.echo(f"  # {key}: not in the export")
    for tool in sorted(slots.keys() - {"nozzle"}):
        slot = slots[tool]
        if tool.startswith("seed_"):
            container = {"kind": tool.removeprefix("seed_"), **slot}
            text = f"  # For each species under seeder > seeds: {container}"
        else:
            text = f"  # {tool}:\n  #   slot: {slot}"
        click.echo(text.replace("'", ""))
    if camera:
        click.echo("camera:\n  # device: not in the export\n  gantry:")
        for key, value in camera["gantry"].items():
            click.echo(f"    {key}: {value}")


@command.command("emulate")
@click.argument("link", type=FILE_TYPE)
@click.option("--bed", metavar="FILE", required=True, help="The bed file with the machine's keys.")
@click.option("--express", is_flag=True, help="Emulate an Express instead of a Genesis.")
@click.option(
    "--speed",
    type=FiniteFloatRange(0.1, 1000),
    default=1,
    show_default=True,
    help="The speed, as a multiple of real time.",
)
def emulate(link: Path, bed: str, express: bool, speed: float) -> None:
    """Serve an emulated machine on the serial port LINK until Ctrl-C."""
    import signal
    from contextlib import closing, suppress

    from garden_core.bed import load_bed
    from garden_gantry.config import GantryConfig
    from garden_gantry.emulator.activity_log import create_mechanical_model
    from garden_gantry.emulator.firmware import FirmwareEmulator
    from garden_gantry.emulator.ports import PtyServer
    from garden_gantry.firmware.boards import EXPRESS, GENESIS

    if link.exists():
        raise InputError(f"{link}: already exists")
    body = create_mechanical_model(GantryConfig.from_bed(load_bed(bed), on_hardware=False))
    server = PtyServer(FirmwareEmulator(body, EXPRESS if express else GENESIS), link, speed)
    with closing(server), suppress(KeyboardInterrupt):
        click.echo(f"An emulated FarmBot is at {link}.", err=True)
        signal.pause()
