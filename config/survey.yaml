# Parameters of a survey's nodes, at their defaults. Copy it, edit it, and pass params_file:=FILE.
# Write a float with its point: 1.0.
/**/rover:
  ros__parameters:
    stale_s: 0.5        # a pose this old is stale, and the rover stops
    answer_s: 30.0      # a reading fails after this long
    stamped_velocity_topic: cmd_vel_stamped  # TwistStamped, as for diff_drive_controller

/**/simulated_base:
  ros__parameters:
    speedup: 100.0      # at most this many times as fast as a real rover
