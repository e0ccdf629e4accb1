from pathlib import Path

import numpy as np
import pytest
from ruamel.yaml import YAML

from garden_core.bed import bed_from_dict
from garden_core.bed.species import get_catalogue, get_species_key, load_catalogue_entries
from garden_core.errors import InputError
from garden_sim_ros.model import Batch


def make_single_plant_bed(name, **keys):
    plants = [{"species": name, "x_m": 0.7, "y_m": 0.7}]
    return bed_from_dict({"size_m": [1.4, 1.4], "plants": plants, **keys})


def test_catalogue_matches_thesis_traits():
    thesis = YAML(typ="safe").load(Path(__file__).parents[1] / "reference" / "species.yaml")
    assert len(thesis) == 9
    for name, traits in thesis.items():
        assert traits.items() <= get_catalogue()[name].items()


def test_aliases_are_unambiguous():
    for name, entry in load_catalogue_entries().items():
        assert {get_species_key(alias) for alias in (name, *entry.aliases)} == {name}
    assert make_single_plant_bed("Sweet Peppers").species_names == ("pepper",)


def test_custom_species_conflicting_with_alias_is_rejected():
    plants = [{"species": name, "x_m": 0.5, "y_m": 0.5} for name in ("lettuce", "green_lettuce")]
    with pytest.raises(InputError, match="another name for green_lettuce"):
        make_single_plant_bed("kale", plants=plants, species={"lettuce": {"max_radius_m": 0.1}})


@pytest.mark.parametrize(("soil", "dose_ml"), [({}, 200), ("loam", 2000)])
def test_every_species_approaches_max_radius(soil, dose_ml):
    beds = [make_single_plant_bed(name, soil=soil) for name in get_catalogue()]
    batch = Batch.join([Batch.draw(bed, [0]) for bed in beds])
    max_relative_radius = np.zeros(len(beds))
    for _ in range(230):
        batch.step(dose_ml)
        max_relative_radius = np.maximum(
            max_relative_radius, (batch.plants["radius"] / batch.plants["max_radius"])[:, 0]
        )
    assert [
        name
        for name, fraction in zip(get_catalogue(), max_relative_radius, strict=True)
        if fraction < 0.6
    ] == []


def test_species_command_lists_provenance(run_cli):
    listed = run_cli("bed", "species", "--json").json["species"]
    assert len(listed) >= 30
    assert {entry["provenance"] for entry in listed.values()} == {"measured", "guide", "estimated"}
    assert "coriander" in run_cli("bed", "species").output
