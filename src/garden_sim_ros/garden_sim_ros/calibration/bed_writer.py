"""Writes fitted values into a bed file's YAML."""

from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from garden_core.bed import Bed, bed_to_yaml
from garden_core.bed.species import get_catalogue, get_species_key
from garden_core.bed.yaml_editor import dump_document, load_document, to_flow_style
from garden_core.irrigation.caps import has_default_caps
from garden_sim_ros.calibration.calibrate import CalibrationResult


def format_calibrated_bed(
    calibration: CalibrationResult, source: Path | None, original: Bed | None, out: Path
) -> str:
    """Return `source` with the fitted values and its comments, or new YAML if it is None."""
    bed = calibration.bed
    if source is None or original is None:
        document = YAML().load(bed_to_yaml(bed))
        document["plants"] = list(map(to_flow_style, document["plants"]))
        document["size_m"] = to_flow_style(document["size_m"])
        return dump_document(document)
    document = load_document(source, original, out)
    for row in calibration.fitted:
        if row.species is None:
            _ensure_section(document, "soil")[row.key] = row.value
            continue
        species_section = _ensure_section(document, "species")
        name = next(
            (name for name in species_section if get_species_key(str(name)) == row.species),
            row.species,
        )
        base_traits = (
            {}
            if row.species in get_catalogue()
            else bed.get_species(row.species).model_dump(exclude_unset=True)
        )
        # Copy, because a YAML alias lets two species refer to one mapping.
        entry = (
            species_section[name].copy() if name in species_section else to_flow_style(base_traits)
        )
        entry[row.key] = row.value
        species_section[name] = entry
    if (
        not has_default_caps(bed)
        and "max_dose_ml" not in document
        and bed.soil.default_max_dose_ml != original.max_dose_ml
    ):
        # The default limit depends on the soil's water use. Pin it, so the fit does not change it.
        document.insert(list(document).index("soil"), "max_dose_ml", original.max_dose_ml)
    return dump_document(document)


def _ensure_section(document: CommentedMap, key: str) -> CommentedMap:
    if key not in document:
        # Append: ruamel attaches a comment to the preceding key, so inserting would displace it.
        document[key] = CommentedMap()
    elif not isinstance(document[key], dict):
        document[key] = to_flow_style({"preset": document[key]} if document[key] else {})
    return document[key]
