"""Seeded property tests of both ends of the wire."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from garden_gantry.driver.errors import GantryError
from garden_gantry.driver.replies import MAX_LINE_BYTES, FirmwareReply, ReplyReader
from garden_gantry.emulator.firmware import FirmwareEmulator
from garden_gantry.emulator.mechanics import MechanicalModel

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
FRAGMENTS = [b"R82", b"R0", b"2", b" ", b"X", b"Q", b"-1.5", b"nan", b"\r", b"\n", b"\r\n", b"\xff"]
reply_fragments = st.lists(st.sampled_from(FRAGMENTS) | st.binary(max_size=3), max_size=40).map(
    b"".join
)
millimetres = st.integers(-(10**7), 10**7).map(lambda hundredths: hundredths / 100)


@seeded
@given(reply_fragments, st.data())
def test_parsing_is_independent_of_chunk_boundaries(noise, data):
    split = data.draw(st.integers(0, len(noise)))
    reader = ReplyReader()
    replies = reader.feed_bytes(noise[:split]) + reader.feed_bytes(noise[split:])
    assert replies == ReplyReader().feed_bytes(noise)
    for reply in replies:
        with suppress(GantryError):
            assert all(abs(value) < 1e10 for value in reply.parse_values("X"))


@seeded
@given(reply_fragments, millimetres, millimetres, millimetres, st.integers(0, 999))
def test_position_is_parsed_exactly_after_noise(noise, x, y, z, tag):
    line = f"\nR82 X{x:.2f} Y{y:.2f} Z{z:.2f} Q{tag}\r\n"
    reply = ReplyReader().feed_bytes(noise + line.encode())[-1]
    assert (reply.code, reply.tag, reply.parse_values("X", "Y", "Z")) == ("R82", tag, (x, y, z))


def test_echo_retains_carriage_return_and_has_no_tag():
    assert ReplyReader().feed_bytes(b"R08 *F82 Q2\r*\r\nhome\r\n") == [
        FirmwareReply("R08", "*F82 Q2\r*", None)
    ]


def test_unterminated_line_buffer_is_bounded():
    reader = ReplyReader()
    for _ in range(100):
        reader.feed_bytes(b"x" * 1000)
    assert len(reader._partial_line) <= MAX_LINE_BYTES


codes = st.sampled_from(["G00", "G28", "F11", "F13", "F21", "F22", "F41", "F42", "F44", "F84", "x"])
numbers = st.sampled_from(["nan", "-inf", "9" * 45, "", ".", "55", "61", "71", "11", "41"])
words = st.tuples(st.sampled_from("XYZABPVTMQ"), numbers | st.integers(-9, 99).map(str)).map(
    "".join
)
commands = st.tuples(codes, st.lists(words, max_size=4)).map(lambda c: " ".join((c[0], *c[1])))


@seeded
@given(st.lists(commands.map(lambda line: f"{line}\n".encode()) | st.binary(), max_size=6))
def test_emulator_handles_stop_after_arbitrary_input(inputs):
    firmware = FirmwareEmulator(MechanicalModel([100, 100, 100]))
    for data in [b"", b"F22 P2 V1\n", *inputs, *[b"E"] * 3]:
        firmware.write(data)
        firmware.run_until(firmware.now + 1)
    assert firmware.chip.locked and not firmware.mechanics.high_pins
