"""The bridge's topics, and Home Assistant's device discovery message."""

import re
from typing import Any

from garden_core.bed import Bed

MAX_MOISTURE_SENSORS = 50
ONLINE, OFFLINE = "online", "offline"
PRESS, ON, OFF = "PRESS", "ON", "OFF"


class MqttTopics:
    """The topic names of a bed that has an `mqtt` section."""

    def __init__(self, bed: Bed) -> None:
        assert bed.mqtt is not None
        ascii_name = bed.name.encode("ascii", "backslashreplace").decode()
        self.device_id = bed.mqtt.device_id or re.sub(r"[^\w-]+", "_", ascii_name) or "bed"
        self.discovery = f"{bed.mqtt.discovery_prefix}/device/polygarden_{self.device_id}/config"
        self.home_assistant_status = f"{bed.mqtt.discovery_prefix}/status"
        prefix = f"polygarden/{self.device_id}"
        self.availability = f"{prefix}/availability"
        self.state = f"{prefix}/state"
        self.alerts = f"{prefix}/alerts"
        self.photo = f"{prefix}/photo"
        self.stop = f"{prefix}/stop"
        self.pause = f"{prefix}/pause"
        self.reply = f"{prefix}/reply"


def build_discovery_message(
    bed: Bed, day: int, topics: MqttTopics, allow_commands: bool
) -> dict[str, Any]:
    """Describe the bed as one device, with a moisture sensor for each plant in the ground."""

    def describe_entity(platform: str, name: str, field: str, **keys: Any) -> dict[str, Any]:
        template = f"{{{{ value_json.{field} }}}}"
        source = {"state_topic": topics.state, "value_template": template}
        return {"platform": platform, "name": name} | source | keys

    moisture_keys = {
        "device_class": "moisture",
        "unit_of_measurement": "%",
        "state_class": "measurement",
    }
    components = {
        "status": describe_entity("sensor", "Status", "status"),
        "problem": describe_entity("binary_sensor", "Problem", "problem", device_class="problem"),
        "water_today": describe_entity(
            "sensor",
            "Water today",
            "water_today_l",
            device_class="water",
            unit_of_measurement="L",
            state_class="total_increasing",
        ),
        "moisture": describe_entity("sensor", "Soil moisture", "moisture", **moisture_keys),
        "alerts": describe_entity(
            "sensor", "Alerts", "alert_count", json_attributes_topic=topics.alerts
        ),
        "photo": {
            "platform": "image",
            "name": "Photo",
            "image_topic": topics.photo,
            "content_type": "image/jpeg",
        },
        "stop": {
            "platform": "button",
            "name": "Emergency stop",
            "command_topic": topics.stop,
            "qos": 1,
        },
        "pause": describe_entity("switch", "Pause", "paused", command_topic=topics.pause),
    }
    disabled_keys = set() if allow_commands else {"stop", "pause"}
    for plant, is_in_ground in enumerate(bed.is_in_ground(day)[:MAX_MOISTURE_SENSORS]):
        key, name = f"moisture_{plant + 1}", f"{bed.get_plant_label(plant)} moisture"
        field = f"plant_moisture[{plant}]"
        components[key] = describe_entity("sensor", name, field, **moisture_keys)
        if not is_in_ground:
            disabled_keys.add(key)
    identifier = f"polygarden_{topics.device_id}"
    return {
        "device": {"identifiers": [identifier], "name": bed.name, "manufacturer": "Polygarden"},
        "origin": {"name": "Polygarden"},
        "availability_topic": topics.availability,
        # Home Assistant removes a component that has only its platform.
        "components": {
            key: {"platform": component["platform"]}
            if key in disabled_keys
            else component | {"unique_id": f"{identifier}_{key}"}
            for key, component in components.items()
        },
    }
