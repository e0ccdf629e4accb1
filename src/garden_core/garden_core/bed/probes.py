"""The bed file's `probes` section."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from garden_core.bed.base_model import BedConfigModel, BedPath, make_validation_error
from garden_core.errors import format_unknown_name_error

SDI12_TYPES = ("teros_11", "teros_12")
MODBUS_TYPES = (
    "dfrobot_sen0601",
    "dfrobot_sen0604",
    "cwt_thc_s",
    "seeed_101990667",
    "womaster_es103",
    "jxct_jxbs_3001",
)
_SERIAL_KEYS = ("port",), ("address", "baud", "calibration", "medium")
# The required and the optional keys of each probe type.
_KEYS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "simulated": ((), ()),
    **dict.fromkeys(SDI12_TYPES, _SERIAL_KEYS),
    **dict.fromkeys(MODBUS_TYPES, (("port",), ("address", "baud", "calibration"))),
    "farmbot": (("calibration",), ()),
    "zentra": (("file", "logger_port"), ("date_order", "max_age_h", "calibration")),
}


def _normalize_type(name: Any) -> str:
    by_letters = {type_name.replace("_", ""): type_name for type_name in _KEYS}
    if type_name := by_letters.get(re.sub(r"[\s_-]", "", str(name).lower())):
        return type_name
    raise make_validation_error(format_unknown_name_error("probe type", str(name), _KEYS))


class Probe(BedConfigModel):
    """A probe with only a position exists in simulation alone."""

    x_m: float
    y_m: float
    name: str | None = None
    type: Annotated[str, BeforeValidator(_normalize_type)] = "simulated"
    port: str | None = None
    address: str | None = None
    baud: int = Field(9600, ge=1200, le=115_200)
    medium: Literal["mineral", "soilless"] = "mineral"
    calibration: tuple[tuple[float, float], ...] | None = Field(None, min_length=2, max_length=50)
    file: BedPath | None = None
    logger_port: int | None = Field(None, ge=1, le=6)
    date_order: Literal["day-first", "month-first"] | None = None
    max_age_h: float = Field(12, gt=0, le=72)

    @field_validator("calibration")
    @classmethod
    def _check_calibration(
        cls, pairs: tuple[tuple[float, float], ...] | None
    ) -> tuple[tuple[float, float], ...] | None:
        if pairs is None:
            return None
        if not all(0 <= water <= 1 for _, water in pairs):
            raise make_validation_error(
                "each pair is [reading, m³/m³], with the second from 0 to 1"
            )
        if not all(a[0] < b[0] and a[1] < b[1] for a, b in pairwise(sorted(pairs))):
            raise make_validation_error("a higher reading must mean more water")
        return tuple(sorted(pairs))

    @model_validator(mode="after")
    def _check_keys_of_type(self) -> Self:
        required_keys, optional_keys = _KEYS[self.type]
        for key in required_keys:
            if getattr(self, key) is None:
                raise make_validation_error(f"is missing; a {self.type} probe needs it", key)
        for key in sorted(self.model_fields_set - {"x_m", "y_m", "name", "type", *required_keys}):
            if key not in optional_keys and getattr(self, key) != Probe.model_fields[key].default:
                if not self.is_real:
                    raise make_validation_error(
                        f"is missing; choose from {', '.join(list(_KEYS)[1:])}", "type"
                    )
                raise make_validation_error(f"does not apply to a {self.type} probe", key)
        address = self.bus_address
        if self.type in SDI12_TYPES and not re.fullmatch("[0-9A-Za-z]", address):
            raise make_validation_error("an SDI-12 address is one digit or letter", "address")
        if self.type in MODBUS_TYPES and not (address.isdecimal() and 1 <= int(address) <= 247):
            raise make_validation_error("a Modbus address is a number from 1 to 247", "address")
        return self

    @property
    def is_real(self) -> bool:
        return self.type != "simulated"

    @property
    def bus_address(self) -> str:
        """The configured address, or else the factory default."""
        return self.address or ("0" if self.type in SDI12_TYPES else "1")

    def get_label(self, index: int) -> str:
        return self.name or f"probe {index + 1}"


def check_wiring(probes: tuple[Probe, ...] | None) -> tuple[Probe, ...] | None:
    """Reject two entries for one sensor, and two bus protocols on one port."""
    sensors: dict[object, int] = {}
    buses: dict[str, tuple[bool, int]] = {}
    for index, probe in enumerate(probes or ()):
        if probe.port is not None:
            bus = (probe.type in SDI12_TYPES, probe.baud)
            if buses.setdefault(probe.port, bus) != bus:
                raise make_validation_error(
                    "is already used with another protocol or baud rate", index, "port"
                )
        if probe.port or probe.file:
            sensor = (probe.port, probe.bus_address, probe.file, probe.logger_port)
            if (first := sensors.setdefault(sensor, index)) != index:
                key = "address" if probe.port else "logger_port"
                raise make_validation_error(f"is the same as that of item {first + 1}", index, key)
    return probes
