"""The survey's topics, services and action. Names are relative, so a namespace moves them all."""

SURVEY_ACTION = "survey"  # garden_msgs/Survey
ROUTE = "survey/route"  # garden_msgs/SurveyRoute, latched
PATH = "survey/path"  # nav_msgs/Path, latched
MAP = "survey/map"  # garden_msgs/FieldMap, latched
MEASUREMENT = "survey/measurement"  # garden_msgs/PlotMeasurement
STATUS = "rover/status"  # garden_msgs/RoverStatus, latched
STOP = "rover/stop"  # std_msgs/Bool

# The interface of a base and a sensor.
VELOCITY = "cmd_vel"  # geometry_msgs/Twist
STAMPED_VELOCITY = "cmd_vel_stamped"  # geometry_msgs/TwistStamped; a parameter renames it
ODOMETRY = "field_odom"  # nav_msgs/Odometry in the field's frame
MEASURE_SERVICE = "sensor/measure"  # garden_msgs/MeasurePlot
