"""Reads a real bed's soil probes once a day."""

import threading
from collections.abc import Sequence
from typing import Any

from garden_msgs.srv import ReadSoil
from rclpy.node import Node

from garden_core.bed.probes import Probe
from garden_core.irrigation.scheduling import get_saturation_moisture
from garden_core.records import Day, Level
from garden_perception.probes.sample import ProbeError, ProbeFaultType, ProbeSample, SampleResult
from garden_perception.probes.sampling import ProbeTiming, sample_probes
from garden_perception.probes.validation import SampleValidator, make_soil_readings
from garden_runtime import topics
from garden_runtime.node_container import run_node
from garden_runtime.parameters import declare_read_only_parameter
from garden_runtime.persistent_publisher import PersistentPublisher
from garden_runtime.season_context import SeasonContext
from garden_runtime.worker_thread import WorkerThread

GANTRY_STARTUP_TIMEOUT_S = 30


class ProbeNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("probe", **options)
        self._timing = ProbeTiming(
            declare_read_only_parameter(
                self,
                "reply_s",
                ProbeTiming.reply_s,
                "The timeout for a probe's reply.",
                (0.01, 30.0),
            ),
            declare_read_only_parameter(
                self,
                "adapter_boot_s",
                ProbeTiming.adapter_boot_s,
                "Wait after opening an SDI-12 adapter, which restarts it.",
                (0.0, 30.0),
            ),
        )
        self._gantry_timeout_s = declare_read_only_parameter(
            self, "gantry_s", 840.0, "The timeout for the gantry's soil sensor.", (0.1, 3600.0)
        )
        # Read on a worker thread, so that diagnostics and the gantry's response are not blocked.
        self._worker = WorkerThread(self)
        self._season = SeasonContext(
            self, lambda day: self._worker.submit_job(lambda: self._read_probes(day))
        )
        self._output = PersistentPublisher(self._season, topics.SOIL)
        self._gantry = self.create_client(ReadSoil, topics.READ_SOIL)
        self._response_event = threading.Event()
        self._stopping = False

    def interrupt(self) -> None:
        self._stopping = True
        self._response_event.set()

    def destroy_node(self) -> None:
        self._worker.close()
        super().destroy_node()

    def _read_probes(self, day: Day) -> None:
        if self._stopping or day.finished or self._output.republish_if_stored(day.day):
            return
        bed = self._season.bed
        probes = bed.probes or ()
        validator = SampleValidator(
            probes, self._output.load_checkpoint(), get_saturation_moisture(bed)
        )
        results = validator.validate_samples(
            sample_probes(bed, self._timing, self._read_through_gantry)
        )
        if self._stopping:
            return
        faults = {i: fault for i, fault in enumerate(results) if isinstance(fault, ProbeError)}
        for index, fault in faults.items():
            message = (
                f"{probes[index].get_label(index)} is not used today ({fault}). {fault.advice}"
            )
            self._season.publish_alert(Level.WARNING, "probe_fault", message)
        self._output.save_and_publish(
            make_soil_readings(day.day, probes, results), validator.state_dict()
        )
        self._season.diagnostics.set_status(
            Level.WARNING if faults else Level.INFO,
            f"{len(probes) - len(faults)} of {len(probes)} probes usable",
            **{f"probe_{index + 1}": fault for index, fault in faults.items()},
        )

    def _read_through_gantry(self, probes: Sequence[Probe]) -> list[SampleResult]:
        advice = "See the gantry's status."
        self._response_event.clear()
        if self._stopping or not self._gantry.wait_for_service(
            min(GANTRY_STARTUP_TIMEOUT_S, self._gantry_timeout_s)
        ):
            raise ProbeError(ProbeFaultType.ABSENT, "the gantry is not running", advice)
        request = ReadSoil.Request(
            run_id=self._season.config.run_id,
            x_m=[probe.x_m for probe in probes],
            y_m=[probe.y_m for probe in probes],
        )
        future = self._gantry.call_async(request)
        future.add_done_callback(lambda _: self._response_event.set())
        self._response_event.wait(self._gantry_timeout_s)
        if not future.done():
            self._gantry.remove_pending_request(future)
            raise ProbeError(ProbeFaultType.ABSENT, "the gantry did not answer in time", advice)
        response = future.result()
        unread_error = ProbeError(
            ProbeFaultType.ABSENT, response.message or "the gantry did not read it", advice
        )
        if len(response.counts) != len(probes):
            raise unread_error
        return [ProbeSample(counts) if counts >= 0 else unread_error for counts in response.counts]


def main() -> None:
    run_node(ProbeNode)


if __name__ == "__main__":
    main()
