"""Times the first tokens of a model of distilgpt2's shape, on a daemon whose caches are all empty.

It then does so on another that has first been given the run's `rooftune usage` to `warm`, and
on one that tunes meanwhile, as is the default. The model uses only the operations of release 0.1.0,
and reads its whole growing text for each token.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import rooftune
from rooftune import Tensor
from tests.bench.report import Report, print_row
from tests.support.daemon import Daemon

_WIDTH, _HEADS, _LAYERS, _VOCABULARY = 768, 12, 6, 50257


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--tokens", type=int, default=20, help="how many to generate")
    parser.add_argument("--prompt", type=int, default=5, help="how many it starts from")
    parser.add_argument("--peer", type=Path, metavar="ROOFTUNED", help="another release's daemon")


class _Model:
    """Its layers share their random weights."""

    def __init__(self, rt: rooftune.Client) -> None:
        generator = np.random.default_rng(0)

        def draw(*shape: int) -> Any:
            return 0.02 * generator.standard_normal(shape, np.float32)

        self._rt = rt
        self._embedding = draw(_VOCABULARY, _WIDTH)
        self._head = rt.upload(self._embedding)
        self._gain, self._shift = rt.upload(1 + draw(_WIDTH)), rt.upload(draw(_WIDTH))
        self._linears = [
            (rt.upload(draw(rows * _WIDTH, columns * _WIDTH)), rt.upload(draw(columns * _WIDTH)))
            for rows, columns in ((1, 3), (1, 1), (1, 4), (4, 1))
        ]

    def _norm(self, x: Tensor) -> Tensor:
        x = x - self._rt.reduce("mean", x, -1, keepdims=True)
        variance = self._rt.reduce("mean", x * x, -1, keepdims=True)
        return x * self._rt.rsqrt(variance + 1e-5) * self._gain + self._shift

    def _linear(self, number: int, x: Tensor) -> Tensor:
        weight, bias = self._linears[number]
        return x @ weight + bias

    def _layer(self, x: Tensor, future: Tensor, length: int) -> Tensor:
        rt = self._rt
        qkv = self._linear(0, self._norm(x)).reshape(length, 3, _HEADS, -1).permute(1, 2, 0, 3)
        scores = rt.mask_where(qkv[0] @ qkv[1].mT * 0.125, future, -math.inf)
        weights = rt.exp(scores - rt.reduce("max", scores, -1, keepdims=True))
        mixed = weights / rt.reduce("sum", weights, -1, keepdims=True) @ qkv[2]
        x = x + self._linear(1, mixed.swap_dims(0, 1).reshape(length, _WIDTH))
        h = self._linear(2, self._norm(x))
        return x + self._linear(3, h * 0.5 * (rt.tanh((h + h * h * h * 0.044715) * 0.79788) + 1))

    def _choose(self, tokens: list[int]) -> Tensor:
        rt, length = self._rt, len(tokens)
        x, future = rt.upload(self._embedding[tokens]), rt.upload(~np.tri(length, dtype=bool))
        for _ in range(_LAYERS):
            x = self._layer(x, future, length)
        return rt.reduce("argmax", self._norm(x[-1:]) @ self._head.mT)

    def next_token(self, tokens: list[int]) -> int:
        with self._rt.batch():
            return int(self._choose(tokens).item())


def _measure(
    name: str, daemon: Daemon, caches: Path, arguments: argparse.Namespace, report: Report
) -> list[int]:
    def cached_files() -> int:
        return sum(1 for path in caches.rglob("*") if path.suffix != ".tmp" and path.is_file())

    with daemon.connect() as rt:
        rt.devices(wait_for_roofline=True)
        model, tokens, seconds = _Model(rt), list(range(arguments.prompt)), []
        before = cached_files()
        for _ in range(max(arguments.tokens, 2)):
            start = time.perf_counter()
            tokens.append(model.next_token(tokens))
            seconds.append(time.perf_counter() - start)
    figures = {"first": seconds[0], "slowest_later": max(seconds[1:]), "all": sum(seconds)}
    files = cached_files() - before
    print_row(name, *(f"{x:.2f} s" for x in figures.values()), str(files))
    report.add(name=name, **figures, new_cache_files=files)
    return tokens


def run(daemon: Daemon, arguments: argparse.Namespace, report: Report) -> None:
    print_row(
        "daemon", "first", "next worst", "all", "compiled", note="(files in the driver's cache)"
    )
    runs = dict.fromkeys(["cold", "after warm", "cold, tuning"], "rooftuned")
    runs |= {"peer, cold": str(arguments.peer.resolve())} if arguments.peer else {}
    usage, texts = "", []
    for name, program in runs.items():
        with tempfile.TemporaryDirectory() as scratch:
            caches = Path(scratch, "caches")
            env = {"POCL_CACHE_DIR": f"{caches}/pocl", "CUDA_CACHE_PATH": f"{caches}/cuda"}
            env |= {"ROOFTUNE_LAUNCHER": arguments.launcher}
            flags = [
                "--policy",
                "background" if name == "cold, tuning" else "never",
                *(["--device", arguments.device] if arguments.device else []),
            ]
            with Daemon(Path(scratch, "state"), *flags, env=env, program=program) as fresh:
                if name == "after warm":
                    fresh.cli("warm", "-", input=usage)
                texts.append(_measure(name, fresh, caches, arguments, report))
                usage = usage or fresh.cli("usage").stdout
    if any(text != texts[0] for text in texts):
        report.fail("tokens", "the runs disagree")
