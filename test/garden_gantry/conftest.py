import pytest

from test.garden_gantry.helpers import widen_dose_bounds


@pytest.fixture
def wide_dose_bounds():
    with widen_dose_bounds():
        yield
