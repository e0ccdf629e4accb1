"""Formats beds as commented, editable YAML."""

from pathlib import Path
from typing import Any

from garden_core.bed import Bed, Plant
from garden_core.bed.soil import PRESETS
from garden_core.bed.yaml_editor import dump_document, load_document, to_flow_style

HEADER_COMMENT = """\
A Polygarden bed. Lengths are metres from one corner: x along the first side, y along the second.
After editing, run `garden bed check` on this file."""

# Key to (example, comment). A key that the bed does not set is written commented out.
KEYS = {
    "name": ("bed", ""),
    "size_m": ("[2, 1]", ""),
    "days": ("100", "The season's length."),
    "start_date": ("2030-04-01", "The date of day 0. Without it, day 0 is the day the run starts."),
    "timezone": ("Europe/Berlin", "Without it, this computer's."),
    "soil": ("loam", f"One of {', '.join(PRESETS)}."),
    "max_dose_ml": (
        "1500",
        "The most that one plant may get in a day. Without it, what the soil needs.",
    ),
    "species": (
        "{kale: {max_radius_m: 0.3, spacing_m: 0.3}}",
        "Your own species, or changes to those that `garden bed species` lists.",
    ),
    "probes": (
        "[{x_m: 0.5, y_m: 0.5, type: teros_12, port: /dev/ttyUSB1}]",
        "Soil probes. Without any, doses follow the water balance alone.",
    ),
    "camera": (
        "{device: /dev/video0}",
        "The camera. Without one, plant sizes on a real bed come from the model.",
    ),
    "gantry": (
        "{port: /dev/ttyACM0}",
        "A simulation needs nothing here. For a real machine, `garden doctor` says what to add.",
    ),
    "plants": (
        "",
        "A plant may also have name, sow_day, harvest_day, transplant_radius_m and fixed.",
    ),
}


def format_bed_yaml(bed: Bed, soil: str) -> str:
    values = bed.model_dump(mode="json", exclude_unset=True)
    values |= {"soil": soil, "plants": [_serialize_plant(plant) for plant in bed.plants]}
    values["size_m"] = to_flow_style(values["size_m"])
    if bed.start_date:
        values["start_date"] = bed.start_date
    if "parameters" in values.get("gantry", {}):
        values["gantry"]["parameters"] = bed.gantry.parameters
    for section in values.get("gantry", {}), (values.get("camera") or {}).get("gantry") or {}:
        for key, value in section.items():
            if isinstance(value, dict | list):
                section[key] = to_flow_style(value)
    parts = ["".join(f"# {line}\n" for line in HEADER_COMMENT.splitlines()), "\n"]
    for key, (example, comment) in KEYS.items():
        parts.append(f"\n# {comment}\n" if comment else "")
        parts.append(
            dump_document({key: values[key]}) if key in values else f"# {key}: {example}\n"
        )
    return "".join(parts)


def replace_plants_in_yaml(source: Path, bed: Bed, output_path: Path) -> str:
    """Return the YAML of `source`, with its comments, and with the plants of `bed`."""
    document = load_document(source, bed, output_path)
    items = [_serialize_plant(plant) for plant in bed.plants]
    existing_count = len(document["plants"])
    for index, item in enumerate(items[:existing_count]):
        document["plants"][index] = item
    document["plants"].extend(items[existing_count:])
    return dump_document(document)


def _serialize_plant(plant: Plant) -> Any:
    return to_flow_style(plant.model_dump(exclude_defaults=True))
