"""Replays each recording of the real firmware's host side into the emulator."""

import re
from pathlib import Path

import pytest

from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.mechanics import MechanicalModel
from garden_gantry.firmware.boards import EXPRESS, GENESIS, Board

TRANSCRIPTS = sorted((Path(__file__).parent / "transcripts").glob("*.txt"))
BOARDS = {
    "farmduino_k16": GENESIS,
    "express_k11": EXPRESS,
    "farmduino": Board.from_version("6.6.26.F.genesisK13-52053ec8"),
}
WATCHED_PINS = {2, 3, 7, 8, 9, 10, 12}
PROGRESS = ("R04", "R82", "R84", "R85", "R89")
# Reports that a timer sends, at no fixed place among the idle ones.
TIMED = re.compile(r"R61 .*|R41 P8 V0 Q0")


class RecordedMechanics(MechanicalModel):
    """The machine that the recordings were made on: no ends, and encoders that never turn."""

    def __init__(self, header):
        super().__init__()
        self.pin_changes = []
        if "FB_ENDSTOPS" in header:
            self.has_switches, self.position_mm = True, (20, 20, 4)
            self.free_intervals_mm = [(0, 1e9)] * 3
        if "FB_JAM" in header:
            self.free_intervals_mm = [(0, 0)] * 3

    def set_pin(self, pin, high, now):
        if pin in WATCHED_PINS and high != (pin in self.high_pins):
            self.pin_changes.append(f"# pin {pin} {'HIGH' if high else 'LOW'}")
        super().set_pin(pin, high, now)


def unescape_text(text):
    return text.encode("latin-1").decode("unicode_escape")


def normalize_lines(lines):
    """The lines, with only what depends on the chip's timing folded away.

    An idle report becomes one item, and so do a move's progress reports and changes of phase.
    Returns the items, the timed reports, and each move's number of progress reports.
    """
    items, timed, progress_counts = [], set(), []
    phases, busy, idle, commands = None, False, None, 0
    for line in lines:
        commands += line.startswith("R08")
        if TIMED.fullmatch(line) and not (items and "resetting" in items[-1]):
            timed.add((commands, line))
            continue
        if not busy and re.match("R00|R87", line) and not items[-1].startswith("R08"):
            idle = [line]
            continue
        if idle and (len(idle) < 5 or line.startswith("R88")):
            idle.append(line)
            continue
        if idle and items[-1] != (report := " | ".join(idle)):
            items.append(report)
        idle = None
        if phases is not None and line.startswith(PROGRESS):
            progress_counts[-1] += line.startswith(("R04", "R82"))
            continue
        if phases is not None and line.startswith("R05"):
            phases[line[4]] += line[5]
            continue
        if phases is not None:
            items.append(f"phases {phases}")
            phases = None
        if line.startswith("R05 Z1"):
            phases = dict.fromkeys("XYZ", "")
            progress_counts.append(0)
        busy = line.startswith("R01") or (busy and not line.startswith(("R02", "R03")))
        items.append(line)
    if idle and items[-1] != (report := " | ".join(idle)):
        items.append(report)
    return items, timed, progress_counts


def replay_transcript(rows):
    mechanics = RecordedMechanics(rows[0])
    firmware = FirmwareEmulator(mechanics, BOARDS[rows[0].split()[1]])
    emulator_lines = []

    def run_until_synchronized(recorded):
        """Run until the emulator has said as much since the last command as the real board."""
        items, timed, progress_counts = normalize_lines(recorded)
        last_command_index = max(
            i for i, line in enumerate(recorded) if line.startswith(("R08", "R99"))
        )
        idle_count = sum(line.startswith("R00") for line in recorded[last_command_index:])
        deadline, start_index = firmware.now + 60, len(emulator_lines)
        while firmware.now < deadline:
            actual = normalize_lines(emulator_lines) if emulator_lines else ([], set(), [])
            moving = progress_counts and recorded[-1].startswith(PROGRESS) and not idle_count
            if (
                len(actual[0]) >= len(items)
                and actual[1] >= timed
                and sum(line.startswith("R00") for line in emulator_lines[start_index:])
                >= idle_count
                and not (moving and actual[2][-1] < progress_counts[-1])
            ):
                return
            firmware.step()
            emulator_lines.extend(firmware.read().decode("latin-1").split("\r\n")[:-1])

    def get_board_lines(transcript_rows):
        return [unescape_text(row[2:]) for row in transcript_rows if row.startswith("<")]

    for index, row in enumerate(rows):
        if row == "# chip reset":
            run_until_synchronized(get_board_lines(rows[:index]))
            firmware.reset()
        elif row.startswith(">"):
            # Idle reports that were already on the wire are recorded after the host's line.
            remaining_lines = get_board_lines(rows[index:])
            in_flight_count = next(
                (i for i, line in enumerate(remaining_lines) if line.startswith("R08")), 0
            )
            if not all(
                re.match("R00|R8[1245]|R88", line) for line in remaining_lines[:in_flight_count]
            ):
                in_flight_count = 0
            run_until_synchronized(
                get_board_lines(rows[:index]) + remaining_lines[:in_flight_count]
            )
            has_no_terminator = "no CR LF" in rows[index + 1]
            firmware.write(
                unescape_text(row[2:] + ("" if has_no_terminator else "\r\n")).encode("latin-1")
            )
    run_until_synchronized(get_board_lines(rows))
    return (
        normalize_lines(emulator_lines),
        normalize_lines(get_board_lines(rows)),
        mechanics.pin_changes,
    )


def items_match(actual, expected, interrupted_header):
    """Only where a move was cut short by the clock may its end differ a little."""
    if "FB_JAM" in interrupted_header:
        actual, expected = (
            re.sub(r"R85 X\d Y\d Z\d", "R85 jitter", text) for text in (actual, expected)
        )
    if actual == expected or not re.search("R82|displaced", expected):
        return actual == expected
    number = r"(?<=[XYZ ])-?[\d.]+"
    tolerance = 1 if "displaced" in expected else 2.5 * bool(interrupted_header)
    pairs = zip(re.findall(number, actual), re.findall(number, expected), strict=False)
    return re.sub(number, "", actual) == re.sub(number, "", expected) and all(
        abs(float(actual_value) - float(expected_value))
        <= tolerance * max(1, abs(float(expected_value)) / 20)
        for actual_value, expected_value in pairs
    )


@pytest.mark.parametrize("path", TRANSCRIPTS, ids=lambda path: path.stem)
def test_emulator_matches_transcript(path):
    # The recorder's switch inputs float after a reset, which is no behaviour of the firmware.
    text = path.read_text().replace("XA0 XB0 YA0 YB0 ZA0 ZB0", "XA1 XB1 YA1 YB1 ZA1 ZB1")
    rows = text.splitlines()
    (
        (items, timed, progress_counts),
        (recorded_items, recorded_timed, recorded_progress_counts),
        pins,
    ) = replay_transcript(rows)
    interrupted_header = rows[0] if "R99 error\n" in text else ""
    for index, (actual, expected) in enumerate(zip(items, recorded_items, strict=False)):
        assert items_match(actual, expected, interrupted_header), (
            f"{actual!r} for {expected!r} after {items[:index][-9:]}"
        )
    assert len(items) == len(recorded_items)
    assert timed == recorded_timed
    assert pins == [row for row in rows if row.startswith("# pin")]
    assert progress_counts == pytest.approx(recorded_progress_counts, abs=2)


def test_all_transcripts_are_present():
    assert len(TRANSCRIPTS) == 22
