"""Tunes each problem of a workload, and races it against the peers."""

import argparse
import functools
import time
from collections.abc import Callable, Iterator

from tests.bench import workload
from tests.bench.arena import OURS, Arena
from tests.bench.case import Array, Case
from tests.bench.contest import Contestant
from tests.bench.contestants.clblast import ClBlast
from tests.bench.contestants.host import NumPy, OpenBlas
from tests.bench.report import Report, duration, print_row
from tests.support.daemon import Daemon


def add_arguments(parser: argparse.ArgumentParser) -> None:
    workload.add_arguments(parser)
    parser.add_argument("--level", help="of each search: quick, balanced or exhaustive")
    parser.add_argument("--exact", action="store_true", help="tune each shape, not its key")
    parser.add_argument(
        "--without", action="append", default=[], metavar="PEER", help="leave a peer out"
    )


def _pytorch(pool: Array, matmul: bool) -> Contestant:
    from tests.bench.contestants.pytorch import PyTorch  # Only a GPU host has it.

    return PyTorch(pool, matmul)


def _peers(arena: Arena, without: list[str]) -> dict[str, Contestant]:
    makers: dict[str, Callable[[Array], Contestant]] = {}
    if arena.on_cpu:
        makers |= {"OpenBLAS": OpenBlas, "NumPy": NumPy}
    if arena.info.compute_capability:
        makers["cuBLAS"] = functools.partial(_pytorch, matmul=True)
        makers["PyTorch"] = functools.partial(_pytorch, matmul=False)
    makers["CLBlast"] = functools.partial(ClBlast, model=arena.info.identity.model)
    peers = {}
    for name, make in makers.items():
        try:
            if name.lower() not in map(str.lower, without):
                peers[name] = make(arena.pool)
        except (ImportError, OSError) as error:
            arena.report.skip(name, str(error))
    return peers


def _measure(
    arena: Arena, peers: dict[str, Contestant], arguments: argparse.Namespace, case: Case
) -> None:
    start = time.perf_counter()
    choice = arena.rt.tune(
        case.text, arguments.budget, level=arguments.level, exact=arguments.exact
    )
    tuning_seconds = time.perf_counter() - start
    entries = {name: peer.enter(case) for name, peer in {OURS: arena.ours, **peers}.items()}
    seconds = arena.race(case, {name: entry for name, entry in entries.items() if entry})
    if OURS not in seconds:
        return
    ours = seconds.pop(OURS)
    bound = choice.message.problem_bound
    cells = [duration(ours), f"{bound.seconds / ours:.0%}", f"{bound.bytes / ours / 1e9:.1f}"]
    for name in peers:
        timed = name in seconds
        cells += [duration(seconds[name]), f"{seconds[name] / ours:.2f}x"] if timed else ["-", "-"]
    print_row(case.text, *cells, note=choice.kernel_id)
    arena.report.add(
        problem=case.text,
        group=f"{case.operation} {case.dtype} {case.precision}".removesuffix(" strict"),
        kernel=choice.kernel_id,
        seconds=ours,
        roofline_share=bound.seconds / ours,
        operations=bound.operations,
        bytes=bound.bytes,
        tuning_seconds=tuning_seconds,
        peer_seconds=seconds,
    )


def _speedups(report: Report) -> Iterator[tuple[str, float]]:
    for row in report.rows:
        for peer, seconds in row["peer_seconds"].items():
            yield f"{row['group']} against {peer}", seconds / row["seconds"]
            if row["group"].split()[0] not in ("matmul", "copy", "mask_where"):
                yield f"all reductions against {peer}", seconds / row["seconds"]


def run(daemon: Daemon, arguments: argparse.Namespace, report: Report) -> None:
    with daemon.connect() as rt:
        arena = Arena(rt, arguments, report)
        peers = _peers(arena, arguments.without)
        headings = (heading for name in peers for heading in (name, "speedup"))
        print_row("problem", OURS, "roofline", "GB/s", *headings, note="kernel")
        arena.each_case(functools.partial(_measure, arena, peers, arguments))
    report.summarize("speedup", sorted(_speedups(report)))
