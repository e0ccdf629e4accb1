import pytest

from garden_core.bed import bed_to_yaml, load_bed
from garden_core.bed.yaml_editor import load_document
from garden_core.errors import InputError

VALID_BED = """\
size_m: [1.0, 0.8]
plants:
  - {species: kale, x_m: 0.3, y_m: 0.3}
  - {species: green_lettuce, x_m: 0.7, y_m: 0.5}
"""
NESTED_ALIASES = ", ".join(f"&a{n + 1} [{', '.join([f'*a{n}'] * 9)}]" for n in range(9))


def load_bed_content(tmp_path, content):
    path = tmp_path / "bed.yaml"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return load_bed(path)


@pytest.mark.parametrize(
    "content",
    [
        VALID_BED.replace("\n", "\r\n"),
        VALID_BED.encode("utf-8-sig"),
        VALID_BED.encode("utf-16"),
        VALID_BED.replace(": ", ":\u00a0"),
        VALID_BED.replace("size_m: ", "size_m:\t"),
        VALID_BED.replace("- {species: kale", "- &k {species: kale").replace(
            "{species: g", "{<<: *k, species: g"
        ),
        VALID_BED.replace("green_lettuce", "Green Lettuce"),
        VALID_BED.replace("0.7", '"0.7"'),
        VALID_BED.replace("0.7", "7e-1"),
        VALID_BED + "soil:\ngantry:\nspecies:\n",
        "---\n# my bed\n\n" + VALID_BED,
    ],
)
def test_file_variants_give_the_same_bed(tmp_path, content):
    clean, bed = load_bed_content(tmp_path, VALID_BED), load_bed_content(tmp_path, content)
    assert bed.model_dump() == clean.model_dump()
    assert load_document(tmp_path / "bed.yaml", bed, tmp_path / "new.yaml")["size_m"] == [1, 0.8]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (VALID_BED.replace("0.7", "1.7"), ["line 4", "item 2", "x_m", "outside the bed"]),
        (VALID_BED.replace("kale", "kael"), ["line 3", "unknown species 'kael'", "'kale'"]),
        (VALID_BED + "dayz: 3\n", ["line 5", "unknown key 'dayz'", "'days'"]),
        (VALID_BED.replace("0.7", ".nan"), ["line 4", "x_m", "finite"]),
        (VALID_BED.replace("0.7", "0,7"), ["line 4", "comma"]),
        (VALID_BED.replace("0.7", "true"), ["line 4", "number"]),
        (VALID_BED.replace("[1.0, 0.8]", "[100, 80]"), ["line 1", "size_m", "50"]),
        (VALID_BED + "size_m: [2, 2]\n", ["line 5", "duplicate"]),
        (VALID_BED.replace("  - {species: kale", "\t- {species: kale"), ["line 3", "tabs"]),
        (VALID_BED + "start_date: 01/02/2027\n", ["line 5", "day-first or month-first"]),
        (VALID_BED + "species:\n  okra_x: {max_radius_m: 0.3}\n", ["okra_x", "germination_days"]),
        (VALID_BED + "timezone: Mars\n", ["line 5", "time zone"]),
        ("size_m: [1, 1]\nplants: []\n", ["line 2", "plants", "at least 1"]),
        ("size_m: [1, 1]\n", ["plants", "missing"]),
        (VALID_BED.replace("0.5}", "0.5, harvest_day: false}"), ["line 4", "true or false"]),
        (VALID_BED + "start_date: 2027-02-30\n", ["line 5", "not a whole date"]),
        (VALID_BED + "start_date: 9999-12-31\n", ["line 5", "2200"]),
        (VALID_BED + "day_starts_at: 07:30+02:00\n", ["line 5", "24-hour"]),
        (VALID_BED + "1.5: x\n", ["line 5", "unknown key"]),
        (VALID_BED + "weather: ~no_such_user/rain.csv\n", ["line 5", "home directory"]),
        (VALID_BED + f"soil: {{preset: [&a0 x, {NESTED_ALIASES}]}}", ["aliases"]),
        (VALID_BED + "soil: &a {preset: *a}", ["aliases"]),
        ("plants: " + "[" * 200_000, ["nested"]),
        ("", ["empty"]),
        (b"\x89PNG\x00\xff", ["UTF-8"]),
        ("#" * 2_000_000, ["at most 1 MB"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_invalid_file_error_names_line_and_reason(tmp_path, content, words):
    with pytest.raises(InputError) as raised:
        load_bed_content(tmp_path, content)
    assert all(word in str(raised.value) for word in ["bed.yaml", *words]), raised.value


@pytest.mark.parametrize("command", ["run", "evaluate"])
def test_commands_exit_2_on_a_bad_bed(run_cli, tmp_path, command):
    (tmp_path / "bad.yaml").write_text(VALID_BED.replace("0.7", "1.7"))
    assert "outside the bed" in run_cli(command, "--bed", tmp_path / "bad.yaml", code=2).stderr


def test_an_override_keeps_the_catalogues_other_traits():
    invasive = load_bed("thesis_a").get_species("invasive")
    assert (invasive.water_use_efficiency, invasive.max_radius_m) == (0.195, 0.55)


def test_a_written_bed_reads_back(tmp_path):
    bed = load_bed_content(
        tmp_path, VALID_BED + "name: 'a: b # c'\nday_starts_at: 6:30\nstart_date: 13.4.2027\n"
    )
    assert load_bed_content(tmp_path, bed_to_yaml(bed)).model_dump() == bed.model_dump()


def test_a_name_that_looks_like_a_number_stays_a_name(tmp_path):
    named = VALID_BED.replace("0.3}", "0.3, name: 1.10}").replace("0.5}", "0.5, name: 007}")
    bed = load_bed_content(tmp_path, named)
    assert [bed.find_plant_index(name) for name in ("1.10", "007", "2")] == [0, 1, 1]
    with pytest.raises(InputError, match="also the name of plant 1"):
        load_bed_content(tmp_path, named.replace("1.10", "2")).find_plant_index("2")
