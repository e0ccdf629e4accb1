"""Quality-of-service profiles, named by purpose."""

from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data

# State topics: a node that starts late or restarts still receives the last message.
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# Reliable and volatile, so that a restarted node never receives an old order.
EVENTS = QoSProfile(depth=100)
# Streams where only fresh data matters. It matches reliable and best-effort drivers alike.
SENSOR = qos_profile_sensor_data
