"""The cases of one run: a workload file, optionally filtered, sampled or given other dtypes."""

import argparse
import random
import re
from pathlib import Path

import rooftune
from rooftune.v1 import tuning_pb2
from tests.bench.case import FLOAT_BYTES, Case
from tests.bench.report import Report

_OPERATIONS = {"matmul", "topk", "copy", "mask_where", "attention"}
_OPERATIONS |= {"sum", "mean", "max", "min", "argmax", "argmin"}
_OPTIONS = {"axis", "k", "precision", "largest", "value", "causal", "scale"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("workload", type=Path, help="a file of problems")
    parser.add_argument("--filter", default="", metavar="REGEX", help="only problems that match")
    parser.add_argument(
        "--aligned", action="store_true", help="only those whose rows are multiples of 8 elements"
    )
    parser.add_argument("--draw", type=int, metavar="N", help="a random N of them")
    parser.add_argument("--seed", type=int, default=1, help="seeds --draw and the input data")
    parser.add_argument(
        "--dtype", action="append", help="run each in this dtype instead; may be repeated"
    )
    parser.add_argument("--budget", type=float, metavar="SECONDS", help="time limit of each search")


def _skip_reason(line: tuning_pb2.WorkloadLine) -> str | None:
    """Why a line cannot be measured, or None if it can."""
    if line.error:
        return line.error
    case = Case(line.text, line.problem)
    if case.operation not in _OPERATIONS or case.dtype not in FLOAT_BYTES:
        return f"the benchmark has no check for {case.operation} of {case.dtype}"
    if options := set(re.findall(r"(\w+)=", line.text)) - _OPTIONS:
        return f"the benchmark has no check for {', '.join(sorted(options))}"
    if case.operation == "matmul" and min(len(x.shape) for x in case.operands) < 2:
        return "the benchmark takes a vector as 1xK or Kx1"
    if case.operation == "attention":
        if any(len(x.shape) != 4 for x in case.operands):
            return "the benchmark takes attention's operands with four axes"
        if line.problem.attention.has_key_counts or line.problem.attention.causal_from_end:
            return "PyTorch has no key counts and no causal=end"
    if any(0 in layout.shape for layout in (*line.problem.inputs, *line.outputs)):
        return "it is empty"
    return None


def _is_aligned(line: tuning_pb2.WorkloadLine) -> bool:
    """cuBLAS is several times slower on other rows, which would flatter a mean."""
    layouts = (*line.problem.inputs, *line.outputs)
    return all(stride == 1 or stride % 8 == 0 for x in layouts for stride in x.strides)


def load(rt: rooftune.Client, arguments: argparse.Namespace, report: Report) -> list[Case]:
    """The cases that the arguments select. The report notes those that it skips."""
    content = arguments.workload.read_bytes()
    written = content.splitlines()
    texts = [
        line.text or written[line.number - 1].decode(errors="replace")
        for line in rt.parse_workload(content)
    ]
    texts = [text for text in texts if re.search(arguments.filter, text)]
    if arguments.aligned:
        lines = zip(texts, rt.parse_workload("\n".join(texts)), strict=True)
        texts = [text for text, line in lines if line.error or _is_aligned(line)]
    if arguments.draw is not None:
        texts = random.Random(arguments.seed).sample(texts, min(arguments.draw, len(texts)))
    if arguments.dtype:
        texts = [
            re.sub(r" \w+", f" {dtype}", text, count=1)
            for dtype in arguments.dtype
            for text in texts
        ]
    cases = []
    for text, line in zip(texts, rt.parse_workload("\n".join(texts)), strict=True):
        if reason := _skip_reason(line):
            report.skip(text, reason)
        else:
            cases.append(Case(line.text, line.problem))
    if not cases:
        raise SystemExit(f"no problem of {arguments.workload} is left to measure")
    return cases
