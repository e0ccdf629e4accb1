"""The bridge's state and alert messages."""

from typing import Any

import numpy as np

from garden_core.records import Level
from garden_dashboard.charts import to_rounded_list
from garden_dashboard.history import pad_to_plant_count
from garden_dashboard.mqtt.discovery import MAX_MOISTURE_SENSORS, OFF, ON
from garden_dashboard.snapshot import SeasonSnapshot
from garden_dashboard.status import BedStatus

MAX_ALERTS = 20
# Home Assistant rejects a longer state.
MAX_STATE_LENGTH = 255


def build_state_message(snapshot: SeasonSnapshot, status: BedStatus) -> dict[str, Any]:
    """Moisture is in percent by volume, and None where it is unknown."""
    bed, state, treatment = snapshot.bed, snapshot.state, snapshot.treatment
    moisture = 100 * pad_to_plant_count(state.moisture if state else np.zeros(0), len(bed.plants))
    moisture[~bed.is_in_ground(snapshot.day)] = np.nan
    known_moisture = moisture[np.isfinite(moisture)]
    # An overdue day has not started, so the latest treatment is an earlier date's.
    water_ml = treatment.dose_ml.sum() if treatment and status.code != "overdue" else 0
    return {
        "status": status.headline[:MAX_STATE_LENGTH],
        "code": status.code,
        "problem": ON if status.level == Level.ERROR else OFF,
        "paused": ON if snapshot.is_paused else OFF,
        "day": snapshot.day,
        "water_today_l": round(float(water_ml) / 1000, 3),
        "moisture": round(float(known_moisture.mean()), 1) if known_moisture.size else None,
        "plant_moisture": to_rounded_list(moisture[:MAX_MOISTURE_SENSORS]),
        "alert_count": len(snapshot.list_active_alerts()),
    }


def build_alerts_message(snapshot: SeasonSnapshot) -> dict[str, Any]:
    alerts = [
        {
            "level": row.alert.level.name.lower(),
            "code": row.alert.code,
            "text": row.alert.text,
            "day": row.alert.day,
            "time": row.time,
        }
        for row in snapshot.list_active_alerts()[:MAX_ALERTS]
    ]
    return {"alerts": alerts}
