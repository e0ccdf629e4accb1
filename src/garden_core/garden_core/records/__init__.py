"""The data that the stages of a day exchange.

Each record has the fields of its `garden_msgs` message, which documents them.
"""

from garden_core.records.estimate import GardenState, PlantFlag, SoilReadings, Stage
from garden_core.records.forecast import Forecast
from garden_core.records.record import Record
from garden_core.records.season import Alert, Day, Level, Truth
from garden_core.records.treatment import MachineActivity, Plan, Treatment
from garden_core.records.weather import Weather

__all__ = [
    "Alert",
    "Day",
    "Forecast",
    "GardenState",
    "Level",
    "MachineActivity",
    "Plan",
    "PlantFlag",
    "Record",
    "SoilReadings",
    "Stage",
    "Treatment",
    "Truth",
    "Weather",
]
