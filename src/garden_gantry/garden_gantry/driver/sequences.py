"""The sequences that begin and end every work cycle."""

from garden_gantry.driver.driver import GantryDriver
from garden_gantry.driver.homing import home_axes
from garden_gantry.driver.tool_changer import mount_tool, verify_mounted_tool


def prepare_for_motion(driver: GantryDriver, was_idle: bool = True) -> None:
    """Initialize, home and verify the tool. `was_idle` is passed to `home_axes`."""
    driver.initialize_board()
    home_axes(driver, was_idle)
    verify_mounted_tool(driver)


def park_gantry(driver: GantryDriver) -> None:
    mount_tool(driver, "")
    driver.move_via_safe_height(driver.machine.home_m)
    driver.save_position()
