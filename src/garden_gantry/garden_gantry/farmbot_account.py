"""Reads a FarmBot account's time zone, and lists what an import leaves out."""

import zoneinfo
from typing import Any

OMITTED_LISTS = {
    "sequences": "sequences",
    "regimens": "regimens",
    "farm_events": "events",
    "curves": "water, spread and height curves",
    "saved_gardens": "saved gardens",
    "point_groups": "groups",
    "peripherals": "peripherals",
    "sensors": "sensors",
    "pin_bindings": "button bindings",
    "images": "photos",
}


def get_account_timezone(data: dict[str, Any]) -> str | None:
    """Return the device's IANA time zone, or None if the export has no valid one."""
    match data:
        case {"device": {"timezone": str(name)}} if name in zoneinfo.available_timezones():
            return name
    return None


def list_import_notes(data: dict[str, Any], gantry_section: dict[str, Any]) -> list[str]:
    """Describe what the account export `data` has, or lacks, that the user must handle."""
    omitted = [label for key, label in OMITTED_LISTS.items() if data.get(key)]
    notes = [
        f"Not imported: {', '.join([*omitted, 'weeds', 'sowing depths'])}, and the settings of "
        "the rotary tool, soil sensor and seeder. `garden gantry import` prints their slots."
    ]
    if not get_account_timezone(data):
        notes.append("The export has no valid time zone, so this computer's is used.")
    if "home_m" in gantry_section and "soil_points_m" not in gantry_section:
        notes.append("The export has under 3 soil height points, so home_m may be a placeholder.")
    notes.append("No tool approaches the soil until you have run `garden gantry ruler`.")
    return notes
