"""The topics of the daily loop. Names are relative, so a namespace moves them all."""

from dataclasses import dataclass
from typing import Any

from garden_msgs import msg

from garden_core import records
from garden_runtime.qos import EVENTS, LATCHED


@dataclass(frozen=True)
class Topic[R: records.Record]:
    name: str
    record_type: type[R]
    qos: Any

    @property
    def message_type(self) -> Any:
        return getattr(msg, self.record_type.type_name)


DAY = Topic("day", records.Day, LATCHED)
SOIL = Topic("soil", records.SoilReadings, LATCHED)
WEATHER = Topic("weather", records.Weather, LATCHED)
STATE = Topic("state", records.GardenState, LATCHED)
FORECAST = Topic("forecast", records.Forecast, LATCHED)
PLAN = Topic("plan", records.Plan, LATCHED)
TREATMENT = Topic("treatment", records.Treatment, LATCHED)
ACTIVITY = Topic("world/activity", records.MachineActivity, LATCHED)
TRUTH = Topic("world/truth", records.Truth, LATCHED)
ALERTS = Topic("alerts", records.Alert, EVENTS)

# One photo a day, latched: sensor_msgs/Image stamped no earlier than its day, and CameraInfo.
IMAGE = "camera/image_raw"
CAMERA_INFO = "camera/camera_info"
TREAT_ACTION = "gantry/treat"
READ_SOIL = "gantry/read_soil"
SCAN = "gantry/scan"
TAKE_PHOTO = "camera/take_photo"
RECORDER_PROGRESS = "recorder/progress"
