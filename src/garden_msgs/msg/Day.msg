# The season's current day. Its stamp is the day's start; a photo belongs to it from then on.
std_msgs/Header header
string run_id
int32 day

uint32 bed_revision  # grows when plants are added, harvested or removed
bool wait_for_image  # false with no camera, and once the sensing deadline has passed
bool wait_for_soil   # likewise for the probes
bool paused
bool finished        # the season is over; nothing is sensed or treated on this day
bool wait_for_weather  # false with no weather source, and once the sensing deadline has passed
