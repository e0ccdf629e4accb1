"""Reads one sample from every probe of a bed. A failed probe does not affect the others."""

import errno
import os
import termios
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from serial import Serial

from garden_core.bed import Bed
from garden_core.bed.probes import SDI12_TYPES, Probe
from garden_core.schedule import get_timezone
from garden_perception.probes.modbus import REGISTER_MAPS, read_modbus
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample, SampleResult
from garden_perception.probes.sdi12 import read_teros
from garden_perception.probes.zentra import get_latest_sample, read_exports

ReadGroup = Callable[[Sequence[Probe]], list[SampleResult]]

_PORT_ADVICE = {
    errno.ENOENT: "Plug the adapter in; names under /dev/serial/by-id survive replugging.",
    errno.EACCES: "Add your user to the group dialout, then log in again.",
    errno.EAGAIN: "Another program is reading this port; try again when it is done.",
}


@dataclass(frozen=True)
class ProbeTiming:
    reply_s: float = 1.0
    adapter_boot_s: float = 2.5


def sample_probes(
    bed: Bed, timing: ProbeTiming, read_through_gantry: ReadGroup
) -> list[SampleResult]:
    """Return one result per probe. Serial ports, exports and the gantry are read concurrently."""
    probes = bed.probes or ()
    groups = defaultdict(list)
    for index, probe in enumerate(probes):
        groups[probe.port, probe.file, probe.type == "farmbot"].append(index)

    def read_samples(indices: list[int]) -> list[SampleResult]:
        group = [probes[index] for index in indices]
        try:
            return _select_reader(bed, group[0], timing, read_through_gantry)(group)
        except ProbeError as fault:
            return [fault] * len(group)
        except (OSError, termios.error) as error:  # pyserial does not wrap termios.error
            error_number = getattr(error, "errno", None) or 0
            reason = (
                os.strerror(error_number) if error_number else "it is not a working serial port"
            )
            advice = _PORT_ADVICE.get(error_number, "Check the path in the bed file.")
            source = group[0].port or group[0].file
            return [
                ProbeError(ProbeFaultType.ABSENT, f"cannot open {source}: {reason}", advice)
            ] * len(group)

    results_by_index: dict[int, SampleResult] = {}
    with ThreadPoolExecutor() as pool:
        for indices, results in zip(
            groups.values(), pool.map(read_samples, groups.values()), strict=True
        ):
            results_by_index.update(zip(indices, results, strict=True))
    return [results_by_index[index] for index in range(len(probes))]


def _select_reader(
    bed: Bed, probe: Probe, timing: ProbeTiming, read_through_gantry: ReadGroup
) -> ReadGroup:
    if probe.port:
        # Opening the gantry's port would reset its board, possibly during a move.
        if bed.gantry.port and Path(probe.port).resolve() == Path(bed.gantry.port).resolve():
            advice = "Give the probe's own adapter as its `port`."
            raise ProbeError(ProbeFaultType.ABSENT, f"{probe.port} is the gantry's port", advice)
        return partial(_read_bus, timing)
    if probe.file:
        now = datetime.now(get_timezone(bed))
        read_one = partial(get_latest_sample, read_exports(probe.file), now=now)
        return lambda group: [_try_read(read_one, member) for member in group]
    if probe.type == "farmbot":
        return read_through_gantry
    raise ProbeError(ProbeFaultType.ABSENT, "it exists only in simulation", "Give it a `type`.")


def _read_bus(timing: ProbeTiming, probes: Sequence[Probe]) -> list[SampleResult]:
    def read_one(probe: Probe) -> ProbeSample:
        if probe.type in SDI12_TYPES:
            return read_teros(port, probe.bus_address)
        return read_modbus(port, int(probe.bus_address), REGISTER_MAPS[probe.type])

    first = probes[0]
    timeout_s = timing.reply_s
    with Serial(
        first.port, first.baud, timeout=timeout_s, write_timeout=timeout_s, exclusive=True
    ) as port:
        if first.type in SDI12_TYPES:
            time.sleep(timing.adapter_boot_s)
        return [_try_read(read_one, probe) for probe in probes]


def _try_read(read_samples: Callable[[Probe], ProbeSample], probe: Probe) -> SampleResult:
    try:
        return read_samples(probe)
    except ProbeError as fault:
        return fault
    except OSError, termios.error:
        return ProbeError(
            ProbeFaultType.ABSENT, f"{probe.port} went away", "Check the adapter's USB plug."
        )
