"""FarmBot firmware definitions shared by the driver and the emulator."""
