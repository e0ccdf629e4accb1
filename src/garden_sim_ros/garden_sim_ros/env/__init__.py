"""The Gymnasium environment, and the observations and randomisation that policies share."""
