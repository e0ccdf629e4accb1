"""METER TEROS 11 and 12 probes behind an SDI-12 to USB adapter."""

import re
import time

from crc import Calculator, Configuration
from serial import Serial

from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample

MAX_ATTEMPTS = 3
MAX_LINE_BYTES = 120
MAX_MEASURING_S = 10
ERROR_VALUES = {
    -9999: ("its measurement was compromised", "Check the needles and the cable."),
    -9992: ("its calibration is lost", "Ask METER for a repair."),
    -9991: ("its supply voltage is too low", "Give the probe 4 to 15 V."),
}
# SDI-12 uses CRC-16/ARC, sent as three characters of 6 bits each with bit 0x40 set.
_CRC = Calculator(Configuration(16, 0x8005, reverse_input=True, reverse_output=True))
_VALUE = rb"[+-](?:\d{1,7}(?:\.\d{0,7})?|\.\d{1,7})"


def encode_crc(message: bytes) -> bytes:
    crc = _CRC.checksum(message)
    return bytes(0x40 | (crc >> shift) & 0x3F for shift in (12, 6, 0))


def parse_data(line: bytes, address: bytes, with_crc: bool) -> list[float]:
    """Parse the values in a reply to `aDn!`."""
    if with_crc:
        line, crc = line[:-3], line[-3:]
        if crc != encode_crc(line):
            raise _make_garbled_error("a reply failed its CRC")
    if not re.fullmatch(re.escape(address) + b"(?:%s)*" % _VALUE, line):
        raise _make_garbled_error("a reply was not a list of values")
    return [float(value) for value in re.findall(_VALUE, line)]


def read_teros(port: Serial, address: str) -> ProbeSample:
    probe = _TerosClient(port, address.encode())
    for _ in range(MAX_ATTEMPTS - 1):
        try:
            return probe.read()
        except ProbeError as fault:
            if fault.fault_type == ProbeFaultType.FAILED:
                raise
    return probe.read()


class _TerosClient:
    def __init__(self, port: Serial, address: bytes) -> None:
        self._port = port
        self._address = address
        self._supports_crc = False

    def read(self) -> ProbeSample:
        self._check_identity()
        values = self._measure_values()
        for value in values:
            if value in ERROR_VALUES:
                reason, advice = ERROR_VALUES[int(value)]
                raise ProbeError(ProbeFaultType.FAILED, f"error {value:g}, {reason}", advice)
        return ProbeSample(raw=values[0], temperature_c=values[1])

    def _check_identity(self) -> None:
        identity = self._send_command(b"I")
        if not identity:
            reason = f"no answer at SDI-12 address {self._address.decode()}"
            raise ProbeError(ProbeFaultType.ABSENT, reason, "Check its address, wiring and supply.")
        match = re.fullmatch(self._address + rb"\d\d([ -~]{8})([ -~]{6})[ -~]{3,}", identity)
        if not match:
            raise _make_garbled_error("its identity could not be read")
        if match[2].strip() not in (b"TER11", b"TER12"):
            model = b" ".join(part.strip() for part in match.groups()).decode()
            advice = "Correct the probe's address in the bed file."
            raise ProbeError(
                ProbeFaultType.GARBLED, f"it says that it is a {model}, not a TEROS", advice
            )

    def _measure_values(self) -> list[float]:
        reply = self._send_command(b"MC")
        self._supports_crc |= bool(reply)
        # Some firmware may lack CRC support. Never fall back for a probe that has answered `aMC!`.
        if not self._supports_crc:
            reply = self._send_command(b"M")
        match = re.fullmatch(self._address + rb"(\d{3})([23])", reply)
        if not match or int(match[1]) > MAX_MEASURING_S:
            raise _make_garbled_error("it did not start a measurement")
        ready_at = time.monotonic() + int(match[1])
        while time.monotonic() < ready_at and self._read_line() != self._address:
            pass
        values: list[float] = []
        for page in range(count := int(match[2])):
            page_values = parse_data(
                self._send_command(b"D%d" % page), self._address, self._supports_crc
            )
            values += page_values
            if len(values) >= count or not page_values:
                break
        if len(values) != count:
            raise _make_garbled_error(f"it sent {len(values)} of {count} values")
        return values

    def _send_command(self, command: bytes) -> bytes:
        command = self._address + command + b"!"
        self._port.reset_input_buffer()
        self._port.write(command)
        line = self._read_line()
        # Some adapters echo the command, on the reply's line or on one of its own.
        return self._read_line() if line == command else line.removeprefix(command)

    def _read_line(self) -> bytes:
        """Return a complete line or b"", because a truncated line could parse as another value."""
        line = self._port.read_until(b"\r\n", MAX_LINE_BYTES)
        return line[:-2] if line.endswith(b"\r\n") else b""


def _make_garbled_error(reason: str) -> ProbeError:
    advice = "Check the cable, and that no two probes on it share an address."
    return ProbeError(ProbeFaultType.GARBLED, reason, advice)
