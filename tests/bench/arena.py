"""What every measurement of kernels starts from: a device, the cases and their data."""

import argparse
from collections.abc import Callable, Mapping

import rooftune
from rooftune.v1 import plan_pb2
from tests.bench import contest, workload
from tests.bench.case import Case, random_pool
from tests.bench.check import Reference
from tests.bench.contestants.ours import Rooftune
from tests.bench.report import Report

OURS = "Rooftune"
# A CPU's threads are slow to spread over its cores, and OpenBLAS's spin for a while after a call.
_CPU_PACE = {"sample_seconds": 0.06, "rest_seconds": 0.1}
_GPU_PACE = {"sample_seconds": 0.01, "rest_seconds": 0.005}


class Arena:
    def __init__(self, rt: rooftune.Client, arguments: argparse.Namespace, report: Report) -> None:
        self.rt = rt
        self.report = report
        self.cases = workload.load(rt, arguments, report)
        self.pool = random_pool(self.cases, arguments.seed)
        self.ours = Rooftune(self.pool, rt)
        self.info = next(device.info for device in rt.devices() if device.id == rt.device)
        self.on_cpu = self.info.kind == plan_pb2.DEVICE_KIND_CPU

    def each_case(self, measure: Callable[[Case], None]) -> None:
        """Goes on after a case that the device cannot run, or that fails."""
        for case in self.cases:
            try:
                measure(case)
            except (rooftune.UnsupportedError, rooftune.ResourceExhaustedError) as error:
                self.report.skip(case.text, str(error))
            except (rooftune.InternalError, rooftune.InvalidArgumentError) as error:
                self.report.fail(case.text, str(error))

    def race(self, case: Case, entries: Mapping[str, contest.Entry]) -> dict[str, float]:
        """The time of each entry whose result is right."""
        reference = Reference(case, self.pool)
        right = {
            name: entry
            for name, entry in entries.items()
            if reference.accepts(entry.outputs(reference.grid))
        }
        for name in entries.keys() - right.keys():
            self.report.fail(case.text, f"the result of {name} is wrong")
        return contest.race(right, **(_CPU_PACE if self.on_cpu else _GPU_PACE))
