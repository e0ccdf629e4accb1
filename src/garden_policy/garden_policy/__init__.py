"""Watering and pruning policies: baselines, PPO, look-ahead, and their evaluation."""
