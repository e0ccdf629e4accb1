"""Soil probes on a pty, speaking their wire protocols."""

import os
import select
import struct
import threading
import tty
from dataclasses import dataclass

from pymodbus.framer import FramerRTU

from garden_perception.probes.sdi12 import encode_crc


class SerialProbeEmulator:
    """`corrupt` gets each reply and returns what goes on the wire instead."""

    def __init__(self, corrupt=lambda reply: reply):
        self.corrupt = corrupt
        self.requests = []

    def __enter__(self):
        self._master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self.port = os.ttyname(self._slave)
        self._stop_reader, self._stop_writer = os.pipe()
        self._thread = threading.Thread(target=self._serve_requests)
        self._thread.start()
        return self

    def __exit__(self, *_):
        os.write(self._stop_writer, b"!")
        self._thread.join()
        for descriptor in (self._master, self._slave, self._stop_reader, self._stop_writer):
            os.close(descriptor)

    def _serve_requests(self):
        pending = b""
        while self._stop_reader not in select.select([self._master, self._stop_reader], [], [])[0]:
            pending += os.read(self._master, 256)
            while length := self.get_request_length(pending):
                request, pending = pending[:length], pending[length:]
                self.requests.append(request)
                os.write(self._master, self.corrupt(self.build_reply(request)))


@dataclass
class TerosModel:
    counts: float = 2500
    temperature_c: float = 21
    model: str = "TER12"
    supports_crc: bool = True
    values_per_page: int = 3

    def format_values(self):
        formatted = [f"{self.counts:+.2f}", f"{self.temperature_c:+.1f}", "+1"]
        return formatted[:2] if self.model == "TER11" else formatted


class Sdi12Emulator(SerialProbeEmulator):
    """A USB adapter with probes by address. `echo` ends the echoed command, if there is one."""

    def __init__(self, probes, echo=None, **options):
        super().__init__(**options)
        self.probes, self._echo, self._with_crc = probes, echo, False

    def get_request_length(self, pending):
        return pending.find(b"!") + 1

    def build_reply(self, request):
        address, command = request[:1].decode(), request[1:-1].decode()
        lines = self._build_reply_lines(address, command) if address in self.probes else []
        echo = b"" if self._echo is None else request + self._echo
        return echo + "".join(f"{line}\r\n" for line in lines).encode()

    def _build_reply_lines(self, address, command):
        probe = self.probes[address]
        if command == "I":
            return [f"{address}13METER   {probe.model:6}301T12-00000001"]
        if command == "M" or (command == "MC" and probe.supports_crc):
            self._with_crc = command == "MC"
            return [f"{address}001{len(probe.format_values())}", address]
        if command.startswith("D"):
            start = int(command[1]) * probe.values_per_page
            line = address + "".join(probe.format_values()[start : start + probe.values_per_page])
            return [line + encode_crc(line.encode()).decode() * self._with_crc]
        return []


class ModbusEmulator(SerialProbeEmulator):
    """Units by address, each a dict of holding registers."""

    def __init__(self, units, **options):
        super().__init__(**options)
        self.units = units

    def get_request_length(self, pending):
        return 8 if len(pending) >= 8 else 0

    def build_reply(self, request):
        unit, function, first, count = struct.unpack(">BBHH", request[:6])
        if unit not in self.units or request != append_crc(request[:6]):
            return b""
        register_values = [
            self.units[unit].get(register) for register in range(first, first + count)
        ]
        if function != 3 or None in register_values:
            return append_crc(bytes([unit, function | 0x80, 2]))
        data = b"".join((value & 0xFFFF).to_bytes(2) for value in register_values)
        return append_crc(bytes([unit, 3, len(data)]) + data)


def append_crc(frame):
    return frame + FramerRTU.compute_CRC(frame).to_bytes(2)
