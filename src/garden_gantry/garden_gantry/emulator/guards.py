"""The emulated firmware's pin guards, which run only between commands."""

import math

from garden_gantry.emulator.microcontroller import Microcontroller
from garden_gantry.firmware.codes import ReplyCode
from garden_gantry.firmware.parameters import PIN_GUARD_BASE_IDS


class PinGuards:
    def __init__(self, chip: Microcontroller) -> None:
        self._chip = chip
        self.due_at = math.floor(chip.now) + 1.0
        self.reset_counters()

    def reset_counters(self) -> None:
        self._active_samples = dict.fromkeys(PIN_GUARD_BASE_IDS, 0)

    def process_samples(self, max_samples: float = math.inf) -> list[str]:
        """Process up to `max_samples` pending 1 Hz samples, and return their reply lines."""
        chip = self._chip
        reports = []
        while self.due_at <= chip.now and max_samples > 0:
            self.due_at += 1
            max_samples -= 1
            for base_id in PIN_GUARD_BASE_IDS:
                pin, seconds, level = (chip.parameters[base_id + offset] for offset in range(3))
                active = pin and (pin in chip.mechanics.high_pins) == bool(level)
                self._active_samples[base_id] = self._active_samples[base_id] + 1 if active else 0
                if active and self._active_samples[base_id] >= seconds:
                    chip.mechanics.set_pin(pin, not level, chip.now)
                    reports.append(f"{ReplyCode.PIN_VALUE} P{pin} V{int(not level)}")
        return reports
