"""The color of each species in bed drawings and dashboard plots."""

SPECIES_COLORS = (
    *("#3b9de8", "#f2a516", "#e8579b", "#19b89a", "#9b7bea"),
    *("#ef6a3c", "#8fb82e", "#9aa7b8", "#b98552", "#d6453d"),
)


def get_species_color(species: int) -> str:
    return SPECIES_COLORS[species % len(SPECIES_COLORS)]
