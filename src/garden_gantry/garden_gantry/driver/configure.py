"""Writes the bed file's firmware parameters to the board, and verifies them by reading back."""

from collections.abc import Mapping

from garden_gantry.driver.errors import GantryError
from garden_gantry.driver.protocol import FirmwareConnection
from garden_gantry.firmware.boards import CUTTER_PINS, Board
from garden_gantry.firmware.codes import CommandCode, ReplyCode
from garden_gantry.firmware.parameters import PIN_GUARD_BASE_IDS, FirmwareParameter

WATER_GUARD_S = 2
CUTTER_GUARD_S = 7


def identify_board(connection: FirmwareConnection) -> Board:
    version = next(
        (
            reply.text
            for reply in connection.execute_command(CommandCode.REPORT_VERSION)
            if reply.code == ReplyCode.VERSION
        ),
        "",
    )
    if board := Board.from_version(version):
        return board
    raise GantryError(f"firmware {version!a} is not that of a known FarmBot board")


def configure_board(
    connection: FirmwareConnection,
    board: Board,
    parameters: Mapping[int, int],
    vacuum_guard_s: int = 0,
) -> None:
    expected = {**parameters, **_build_guard_parameters(board, vacuum_guard_s)}
    del expected[FirmwareParameter.APPROVED], expected[FirmwareParameter.VERSION]
    # Each write wears the EEPROM, so only differences are sent. APPROVED is written last.
    expected[FirmwareParameter.APPROVED] = 1
    if changed_ids := _find_mismatched_parameters(connection, expected):
        for key in changed_ids:
            connection.execute_command(f"{CommandCode.WRITE_PARAMETER} P{key} V{expected[key]}")
        if mismatched_ids := _find_mismatched_parameters(connection, expected):
            raise GantryError(
                f"the board did not keep parameter {', '.join(map(str, mismatched_ids))}"
            )


def _build_guard_parameters(board: Board, vacuum_guard_s: int) -> dict[int, int]:
    """Return the parameters of the last three pin guards. The first two are the user's."""
    guarded = [(board.water_pin, WATER_GUARD_S)]
    if board.supports_cutter:
        guarded += [(pin, CUTTER_GUARD_S) for pin in CUTTER_PINS]
    if vacuum_guard_s:
        # No guard is free, so the vacuum takes that of the reverse pin, which is never set high.
        guarded[2:] = [(board.vacuum_pin, vacuum_guard_s)]
    return {
        base_id + offset: value
        for base_id, guard in zip(PIN_GUARD_BASE_IDS[2:], guarded, strict=False)
        for offset, value in enumerate((*guard, 1))
    }


def _find_mismatched_parameters(
    connection: FirmwareConnection, expected: Mapping[int, int]
) -> list[int]:
    reported = {
        reply.text
        for reply in connection.execute_command(CommandCode.LIST_PARAMETERS)
        if reply.code == ReplyCode.PARAMETER_VALUE
    }
    return [key for key, value in expected.items() if f"P{key:d} V{value}" not in reported]
