"""Tool changes. The mount's sensor reports whether a tool is present, but not which one."""

from garden_gantry.config import Point
from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.errors import GantryError, OperatorRequiredError
from garden_gantry.firmware.boards import TOOL_PIN
from garden_gantry.firmware.parameters import AXES, FirmwareParameter, Z


class ToolUnavailableError(Exception):
    """The tool cannot be mounted. Operations that do not need it can continue."""


def verify_mounted_tool(driver: GantryDriver) -> None:
    """Raise `OperatorRequiredError` if the tool sensor contradicts the stored tool."""
    state = driver.journal.state
    if not (state.tool or driver.machine.tools) or driver.ensure_connected()[1].express:
        return
    mounted = _is_mounted(driver)
    if state.tool and not mounted and state.inspected:
        driver.journal.update_state(tool="", inspected=False)
    elif state.tool and not mounted:
        raise OperatorRequiredError(
            f"the {state.tool} has dropped or lost contact; put it in its slot"
        )
    elif mounted and state.tool not in driver.machine.tools:
        raise OperatorRequiredError("an unknown tool is mounted; take it off")
    elif state.inspected:
        driver.journal.update_state(inspected=False)


def mount_tool(driver: GantryDriver, name: str) -> None:
    """Mount the tool `name`, after unloading any other. An empty `name` only unloads."""
    mounted_tool = driver.journal.state.tool
    if mounted_tool == name:
        return
    if mounted_tool:
        _unload_tool(driver, mounted_tool)
    if name:
        _load_tool(driver, name)


def _load_tool(driver: GantryDriver, name: str) -> None:
    board = driver.ensure_connected()[1]
    if board.express or (name == "cutter" and not board.supports_cutter):
        raise ToolUnavailableError(f"the board ({board.version}) cannot work a {name}")
    if name != "nozzle" and (reason := driver.machine.ruler_check_error):
        raise ToolUnavailableError(f"the {name} may not approach the soil, because {reason}")
    tool = driver.machine.tools[name]
    driver.move_via_safe_height(tool.slot, driver.machine.high_m[Z])
    if not _is_mounted(driver):
        _raise_mount(driver)
        raise ToolUnavailableError(f"the {name} is not in its slot, or makes no contact")
    _slide_tool(driver, tool.slot_exit, name, tool_after_move=name)
    _raise_mount(driver)
    verify_mounted_tool(driver)


def _unload_tool(driver: GantryDriver, name: str) -> None:
    tool = driver.machine.tools[name]
    driver.move_via_safe_height(tool.slot_exit, driver.machine.high_m[Z])
    _slide_tool(driver, tool.slot, name, tool_after_move="")
    _raise_mount(driver)
    if _is_mounted(driver):
        raise OperatorRequiredError(f"the {name} did not stay in its slot; take it off")


def _slide_tool(driver: GantryDriver, target: Point, name: str, tool_after_move: str) -> None:
    half_speed = [
        driver.machine.parameters[FirmwareParameter.TOP_SPEED + axis] // 2 for axis in AXES
    ]
    driver.journal.update_state(tool=name, in_slot=True)
    driver.move_to(target, half_speed)
    driver.journal.update_state(tool=tool_after_move, in_slot=False)


def _raise_mount(driver: GantryDriver) -> None:
    driver.move_to((*driver.get_position()[:Z], driver.machine.high_m[Z]))


def _is_mounted(driver: GantryDriver) -> bool:
    first, second = (driver.read_pin(TOOL_PIN) for _ in range(2))
    if first != second:
        raise GantryError(f"two consecutive readings of tool pin {TOOL_PIN} differ")
    return first == 0
