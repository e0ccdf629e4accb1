"""Seeded property tests with valid and malformed probe replies."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from garden_perception.probes.sample import ProbeError
from garden_perception.probes.sdi12 import encode_crc, parse_data

from test.garden_perception.probes.emulators import (
    ModbusEmulator,
    Sdi12Emulator,
    TerosModel,
    append_crc,
)
from test.garden_perception.probes.helpers import SHORT_TIMEOUT, read_moisture

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
seeded_serial = settings(seeded, max_examples=25)
PIECES = [b"0", b"+", b"-", b".", b"9999", b"2500", b"e5", b"nan", b" ", b"\r\n", b"\xff"]
near_values = st.lists(st.sampled_from(PIECES) | st.binary(max_size=2), max_size=12).map(b"".join)


@seeded
@given(st.lists(st.integers(-999_999, 999_999), max_size=9), st.booleans())
def test_sdi12_values_are_read_exactly(hundredths, checked):
    values = [number / 100 for number in hundredths]
    line = ("a" + "".join(f"{value:+.2f}" for value in values)).encode()
    assert parse_data(line + encode_crc(line) * checked, b"a", checked) == values


@seeded
@given(near_values)
def test_line_without_crc_gives_one_value_per_sign_or_error(noise):
    with suppress(ProbeError):
        values = parse_data(b"0" + noise, b"0", with_crc=False)
        assert len(values) == noise.count(b"+") + noise.count(b"-")
        assert all(abs(value) < 1e7 for value in values)


def assert_valid_or_error(bus, model):
    with bus:
        [result] = read_moisture({"type": model, "port": bus.port}, timing=SHORT_TIMEOUT)
    assert isinstance(result, ProbeError) or 0 <= result <= 1


@seeded_serial
@given(near_values, st.sampled_from([b"0I!", b"0MC!", b"0D0!"]))
def test_arbitrary_teros_reply_gives_moisture_or_error(noise, command):
    line = b"0" + noise
    malformed = line + encode_crc(line) + b"\r\n"
    bus = Sdi12Emulator({"0": TerosModel()})
    bus.corrupt = lambda reply: malformed if bus.requests[-1] == command else reply
    assert_valid_or_error(bus, "teros_12")


@seeded_serial
@given(st.sampled_from([3, 4, 0x83]) | st.integers(0, 255), st.binary(max_size=6))
def test_arbitrary_modbus_frame_gives_moisture_or_error(function, data):
    frame = append_crc(bytes([1, function, len(data)]) + data)
    assert_valid_or_error(ModbusEmulator({}, corrupt=lambda _: frame), "cwt_thc_s")
