# Daily weather as known on `day`: measured before it, and forecast from it on.
std_msgs/Header header
string run_id
int32 day

int32 first_day      # the day of each array's first value; an unknown value is NaN
float64[] rain_mm    # precipitation that reaches the bed
float64[] et0_mm     # FAO-56 reference evapotranspiration
float64[] tmin_c
float64[] tmax_c
string source        # the file's name, or "open-meteo"
