"""The bed file: what grows where, in what soil, with which hardware."""

from garden_core.bed.loader import bed_from_dict, bed_to_yaml, load_bed
from garden_core.bed.schema import Bed, Plant
from garden_core.bed.species import Species

__all__ = ["Bed", "Plant", "Species", "bed_from_dict", "bed_to_yaml", "load_bed"]
