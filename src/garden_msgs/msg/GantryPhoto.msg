# A photo from the camera on the gantry, and the tool mount's position in the bed frame.
float64 x_m
float64 y_m
uint8[] jpeg
