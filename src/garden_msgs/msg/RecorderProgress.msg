# How far the recorder has committed a season's bag to disk.
string run_id
int32 photo_day  # the last day whose photo is in the bag; -1 before the first
