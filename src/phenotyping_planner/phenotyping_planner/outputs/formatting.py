"""Formats numbers for people."""

import math

SIGNIFICANT_DIGITS = 4


def format_number(value: float) -> str:
    """Return `value` with thousands separators and no exponent, such as 11,596 or 0.03120."""
    if not math.isfinite(value):
        return "–"
    decimals = SIGNIFICANT_DIGITS - 1 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def format_interval(lower: float, upper: float) -> str:
    return f"{format_number(lower)} to {format_number(upper)}"
