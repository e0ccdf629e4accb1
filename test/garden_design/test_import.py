import json
from pathlib import Path

import pytest

from garden_core.bed import load_bed
from garden_core.bed.species import get_catalogue

from test.garden_gantry.imported_bed import EXPORT


def make_point(slug, x, stage="planned", **keys):
    plant = {"pointer_type": "Plant", "name": slug.title(), "openfarm_slug": slug, "x": x, "y": 300}
    return plant | {"plant_stage": stage, "planted_at": None, "device_id": 77123} | keys


POINTS = [
    make_point("kale", 400, "sprouted", planted_at="2030-03-22T11:30:00.000Z"),
    make_point("not-set", 800, name="Coriander"),
    make_point("cherry-tomato", 1500, name="By the gate"),
    make_point("kale", 900, "harvested"),
    make_point("dandelion", 950, pointer_type="Weed"),
]


def test_account_export_imports_plants_without_personal_data(run_cli):
    export = {
        "points": POINTS,
        "web_app_config": {"map_size_x": 2900, "map_size_y": 1230},
        "firmware_config": {"movement_step_per_mm_x": 5},
        "tools": [{"id": 1, "name": "Watering nozzle", "flow_rate_ml_per_s": 80}],
        "users": [{"name": "Secret", "email": "secret@example.org"}],
        "device": {"name": "Secret's bot", "lat": 51.77123},
    }
    Path("export.json").write_text(json.dumps(export))
    result = run_cli("bed", "import", "export.json", "--start-date", "2030-04-01")
    bed = load_bed("bed.yaml")
    assert bed.size_m == (2.9, 1.23)
    assert bed.species_names == ("kale", "cilantro", "cherry_tomato")
    assert [(p.x_m, p.fixed, p.name) for p in bed.plants] == [
        (0.4, True, None),
        (0.8, False, None),
        (1.5, False, "By the gate"),
    ]
    assert bed.plants[0].sow_day in (-10, -9)  # by this computer's time zone
    assert (
        bed.get_species("cherry_tomato").max_radius_m == get_catalogue()["tomato"]["max_radius_m"]
    )
    assert "cherry_tomato is not in the catalogue" in result.output
    assert (bed.gantry.flow_ml_per_s, bed.gantry.parameters) == (80, {55: 5})
    text = Path("bed.yaml").read_text().lower()
    assert "secret" not in text and "77123" not in text


def test_bed_size_is_inferred_from_points(run_cli):
    Path("points.json").write_text(json.dumps(POINTS))
    assert run_cli("bed", "import", "points.json", "--json").json["size_m"] == [1.7, 0.5]


def test_csv_table_is_imported(run_cli):
    Path("plants.csv").write_text(
        "My bed\n\nCrop;X (cm);Y (cm);Sown;Name;Fixed\n"
        "Kale;40,5;30;15.04.2030;no;yes\nrocket;80;30;;;"
    )
    run_cli("bed", "import", "plants.csv", "--size", "1x1", "--start-date", "2030-04-01")
    plants = [plant.model_dump(exclude_defaults=True) for plant in load_bed("bed.yaml").plants]
    assert plants == [
        {"species": "kale", "x_m": 0.405, "y_m": 0.3, "name": "no", "sow_day": 14, "fixed": True},
        {"species": "arugula", "x_m": 0.8, "y_m": 0.3},
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "species,x,y\nkale,40,30", "has no unit"),
        ("a.csv", "species,x_m,y_m\nkael,1,1", "row 2, column 'species': unknown species 'kael'"),
        ("a.csv", "species,x_m,y_m\nkale,400,1", "row 2: x is 400 m"),
        ("a.csv", "species,x_m,y_m,sown\nkale,1,1,3/4/2030", "day-first or month-first"),
        ("a.csv", "species,x_m,y_m,sow_day,harvest_day\nkale,1,1,9,3", "row 2: the harvest is"),
        ("a.json", "{", "a.json: not JSON"),
        ("a.json", "{}", "no list of points"),
        ("a.json", json.dumps([make_point("kale", 1, "plantd")]), "did you mean 'planted'"),
        ("a.json", "[]", "no living or planned plants"),
        ("a.json", json.dumps([make_point("kale", None)]), "point 1: x:"),
    ],
)
def test_invalid_file_error_names_location(run_cli, name, content, message):
    Path(name).write_text(content)
    assert message in run_cli("bed", "import", name, code=2).output


def test_unknown_pointer_type_is_rejected(run_cli, tmp_path):
    (path := tmp_path / "export.json").write_text('[{"pointer_type": "plant", "x": 1, "y": 1}]')
    result = run_cli("bed", "import", path, "--out", tmp_path / "bed.yaml", code=2)
    assert "point 1: pointer_type 'plant' is not one of Plant" in result.stderr


def test_camera_calibration_is_written(run_cli, tmp_path):
    (path := tmp_path / "export.json").write_text(json.dumps(EXPORT))
    run_cli("bed", "import", path, "--out", tmp_path / "bed.yaml")
    assert load_bed(tmp_path / "bed.yaml").gantry_camera.pixel_size_m == 0.0012
