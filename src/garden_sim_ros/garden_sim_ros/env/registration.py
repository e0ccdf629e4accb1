"""Registers `Polyculture-v0` with Gymnasium."""

import gymnasium

gymnasium.register(
    "Polyculture-v0",
    entry_point="garden_sim_ros.env.polyculture:PolycultureEnv",
    vector_entry_point="garden_sim_ros.env.polyculture:PolycultureVectorEnv",
)
