"""The MQTT bridge to Home Assistant."""
