from types import SimpleNamespace

import psutil
import pytest

from garden_bringup.memory_check import check_memory
from garden_core.records import Level

from test.garden_gantry.helpers import make_hardware_bed


@pytest.mark.parametrize(
    ("total_mb", "available_mb", "changes", "expected"),
    [
        (950, 800, {}, Level.INFO),
        (950, 300, {}, Level.WARNING),
        (450, 350, {}, Level.ERROR),
        (950, 800, {"camera": {"folder": "photos"}}, Level.ERROR),
        (1900, 1700, {"camera": {"folder": "photos"}}, Level.INFO),
        (950, 800, {"size_m": (20, 10)}, Level.ERROR),
    ],
)
def test_memory_is_compared_with_the_bed(monkeypatch, total_mb, available_mb, changes, expected):
    memory = SimpleNamespace(total=total_mb * 10**6, available=available_mb * 10**6)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: memory)
    assert check_memory(make_hardware_bed().changed(**changes)).level == expected
