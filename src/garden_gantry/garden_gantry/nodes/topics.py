"""The gantry's own topics and services."""

from garden_core.records.treatment import GantryStatus, PendingCuts
from garden_runtime.qos import LATCHED
from garden_runtime.topics import Topic

STATUS = Topic("gantry/status", GantryStatus, LATCHED)
PENDING_CUTS = Topic("gantry/pending_cuts", PendingCuts, LATCHED)

STOP = "gantry/stop"
UNLOCK = "gantry/unlock"
DECIDE_CUT = "gantry/decide_cut"

# The tool mount's position in the bed frame; z is its height above the soil.
JOINT_STATES = "joint_states"
JOINTS = ("gantry_x", "gantry_y", "gantry_z")
