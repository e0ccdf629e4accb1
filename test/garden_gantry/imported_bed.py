"""A small simulated bed with weeds, built from a FarmBot account export as an owner would."""

import json

from garden_design.importers.builder import ImportedBedBuilder
from garden_design.importers.farmbot import import_farmbot
from garden_gantry.farmbot_export import extract_tool_slots

PLANTS = (("kale", 450, 220), ("radish", 750, 600), ("turnip", 1000, 250), ("radish", 400, 620))
TOOL_NAMES = ("Rotary Tool", "Seeder", "Seed Tray")
AXIS_SETTINGS = {
    "movement_step_per_mm": (5, 5, 25),
    "movement_axis_nr_steps": (6000, 4000, 10000),
    "movement_max_spd": (800, 800, 1000),
    "movement_home_spd": (400, 400, 400),
    "encoder_enabled": (1, 1, 1),
}
CALIBRATION = {
    "coord_scale": 1.2,
    "center_pixel_location_x": 160,
    "center_pixel_location_y": 120,
    "camera_offset_x": 0,
    "camera_offset_y": 0,
}
EXPORT = {
    "firmware_config": {
        f"{name}_{axis}": value
        for name, values in AXIS_SETTINGS.items()
        for axis, value in zip("xyz", values, strict=True)
    },
    "fbos_config": {"soil_height": -500},
    "web_app_config": {"map_size_x": 1200, "map_size_y": 800},
    "farmware_envs": [
        {"key": f"CAMERA_CALIBRATION_{key}", "value": str(value)}
        for key, value in CALIBRATION.items()
    ],
    "tools": [{"id": index, "name": name} for index, name in enumerate(TOOL_NAMES, 1)],
    "points": [
        *({"pointer_type": "Plant", "name": name, "x": x, "y": y} for name, x, y in PLANTS),
        *(
            {"tool_id": index, "x": 50, "y": 100 * index, "z": -250, "pullout_direction": 1}
            for index in (1, 2, 3)
        ),
        *(
            {"x": x, "y": y, "z": z, "meta": {"at_soil_level": "true"}}
            for x, y, z in ((200, 100, -380), (1000, 200, -395), (600, 700, -388))
        ),
    ],
}


def make_imported_bed(directory, days, seedlings_per_m2_day=0.5):
    (path := directory / "export.json").write_text(json.dumps(EXPORT))
    import_farmbot(path, builder := ImportedBedBuilder(str(path)))
    slots = extract_tool_slots(EXPORT)
    tray = {"kind": "tray", "position_m": slots["seed_tray"]["position_m"]}
    wells = {"kale": "A1", "radish": "B2", "turnip": "D4"}
    builder.keys["gantry"] |= {
        "cutter": {"slot": slots["cutter"], "length_m": 0.08, "radius_m": 0.02, "height_m": 0.03},
        "seeder": {
            "slot": slots["seeder"],
            "seeds": {name: tray | {"well": well} for name, well in wells.items()},
        },
    }
    builder.plants[-1]["sow_day"] = 5
    return builder.to_bed(None).changed(
        days=days, weeds={"seedlings_per_m2_day": seedlings_per_m2_day}
    )
