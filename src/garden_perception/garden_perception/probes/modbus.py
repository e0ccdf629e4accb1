"""RS-485 probes that speak Modbus RTU."""

import logging
from typing import NamedTuple

from pymodbus.client import ModbusSerialClient
from pymodbus.exceptions import ModbusException
from serial import Serial

from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample

# Errors are reported as alerts. pymodbus would log each one again, with a hex dump.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)

READ_HOLDING_REGISTERS = 0x03


class RegisterMap(NamedTuple):
    moisture: int
    temperature: int
    steps_per_unit: int  # per % and per °C


_TENTHS = RegisterMap(moisture=0x00, temperature=0x01, steps_per_unit=10)
_HUNDREDTHS = RegisterMap(moisture=0x01, temperature=0x00, steps_per_unit=100)
REGISTER_MAPS = {
    "dfrobot_sen0601": _TENTHS,
    "dfrobot_sen0604": _TENTHS,
    "cwt_thc_s": _TENTHS,
    "seeed_101990667": _HUNDREDTHS,
    "womaster_es103": _HUNDREDTHS,
    "jxct_jxbs_3001": RegisterMap(moisture=0x12, temperature=0x13, steps_per_unit=10),
}


def read_modbus(port: Serial, unit: int, registers: RegisterMap) -> ProbeSample:
    client = ModbusSerialClient(port.name, baudrate=port.baudrate, timeout=port.timeout, retries=2)
    client.socket = port
    first = min(registers.moisture, registers.temperature)
    try:
        reply = client.read_holding_registers(first, count=2, device_id=unit)
    except ModbusException:
        reason = f"no valid answer from Modbus address {unit} at {port.baudrate} baud"
        advice = "Check its supply and address, try baud: 4800, or swap the A and B wires."
        raise ProbeError(ProbeFaultType.ABSENT, reason, advice) from None
    if (
        reply.isError()
        or reply.function_code != READ_HOLDING_REGISTERS
        or len(reply.registers) != 2
    ):
        advice = "Check that `type` names this probe's model."
        raise ProbeError(ProbeFaultType.FAILED, f"it would not give register {first:#06x}", advice)
    temperature = registers.temperature - first
    degrees = int.from_bytes(reply.registers[temperature].to_bytes(2), signed=True)
    percent = reply.registers[registers.moisture - first] / registers.steps_per_unit
    return ProbeSample(raw=percent / 100, temperature_c=degrees / registers.steps_per_unit)
