"""A part of a graph that runs on the device as one compiled function."""

import functools
import weakref
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch.fx import Node

from rooftune import FunctionReport, Tensor
from rooftune.torch import _padding, _sizes
from rooftune.torch._lowerings.table import Shape, fake
from rooftune.torch._memory import alias
from rooftune.torch._session import Mirror, Role, Session
from rooftune.torch._tracer import Sizes, Tracer
from rooftune.torch._transfer import Download, Layout

_MAX_TRACES = 128
#: A smaller input travels with every call, and a smaller output is not kept on the device.
SMALL_BYTES = 16 << 10


@dataclass
class Frame:
    """The values of one call of a graph."""

    host: dict[Node, Any]
    bindings: _sizes.Bindings = field(default_factory=dict)
    device: dict[Node, tuple[Tensor, Shape]] = field(default_factory=dict)
    mirrors: list[Mirror] = field(default_factory=list)  #: Those worth keeping until the next call.
    reports: list[FunctionReport] | None = None  #: If set, each segment adds its kernels.
    started: dict[Node, Any] = field(default_factory=dict)  #: Host steps that are partly done.


@dataclass(frozen=True)
class Inputs:
    """What is known about a graph's inputs."""

    constants: dict[Node, torch.Tensor]
    weights: Collection[Node]  #: Parameters and buffers.
    mutated: Collection[Node]
    counted_ahead: Collection[Node]  #: Those whose write PyTorch counts before the graph runs.


class Segment:
    """The planner fills in its nodes and results, and then calls `finish`."""

    def __init__(self, session: Session, inputs: Inputs) -> None:
        self.nodes: list[Node] = []
        self.downloads: list[Node] = []  #: The results that the host needs.
        self.kept: list[Node] = []  #: Those that stay on the device, for later segments or calls.
        self.reads: list[Node] = []
        #: The host's work while the device runs.
        self.meanwhile: list[Callable[[Frame], None]] = []
        self._session = session
        self._inputs = inputs
        self._function = session.rt.compile(self._trace, max_traces=_MAX_TRACES)
        self._plan = functools.lru_cache(_MAX_TRACES)(self._make_plan)
        # The traces capture the weights, which saves passing hundreds of arguments in each call.
        self._captured: dict[Node, Mirror | None] = {}
        self._watchers: list[Any] = []
        self._losses = session.losses

    def finish(self, alone: bool) -> None:
        """`alone` says that the graph has no other segment, so this one may overwrite and pad."""
        own, inputs = set(self.nodes), self._inputs
        operands = dict.fromkeys(x for node in self.nodes for x in node.all_input_nodes)
        self.reads = [x for x in operands if x not in own and not _sizes.is_size(x)]
        variables = [x for x in self.reads if x not in inputs.constants]
        self._state = {node.args[0][0] for node in self.nodes if _padding.grows(node)}
        self._state = {x for x in self._state if any(u in self.kept for u in x.users)}
        self._state = (self._state - set(inputs.weights)) | set(inputs.mutated)
        self._captured = {
            x: None for x in variables if x in inputs.weights and x not in self._state
        }
        self._arguments = [x for x in variables if x not in self._captured]
        self._donated = {
            x
            for x in self._arguments
            if alone and x in self._state and sum(user in own for user in x.users) == 1
        }

        exact = [*self.downloads, *self._captured, *inputs.mutated]
        padded = _padding.padded_symbols(self.nodes, exact) if alone else set()
        self._exact = sorted(set[str]().union(*map(_sizes.symbols_near, self.nodes)) - padded)
        self._formulas, self._axis_formulas = _padding.formulas([*operands, *self.nodes], padded)

    def reset(self) -> None:
        """Forgets the traces, and so the weights that they captured."""
        self._function.clear()
        self._captured = dict.fromkeys(self._captured)

    def run(self, frame: Frame) -> None:
        """Computes the results, with one call unless a tensor is large or a weight has changed.

        Weights seldom change, so they are checked while the device runs. If one has, it runs again:
        the host still has every input.
        """
        if frame.reports is not None or not all(x and x.stamp for x in self._captured.values()):
            self._capture(self._stale_weights(frame), frame)

        @functools.cache
        def stale() -> list[Node]:
            for start in self.meanwhile:
                start(frame)
            return self._stale_weights(frame)

        try:
            self._call(frame, stale)
        except Exception:
            if not stale():
                raise
        if stale():
            self._capture(stale(), frame)
            self._call(frame, None)

    def _call(self, frame: Frame, meanwhile: Callable[[], object] | None) -> None:
        rt, bindings = self._session.rt, frame.bindings
        key: tuple[Any, ...] = (tuple([bindings[name] for name in self._exact]), 0)
        true_sizes = None
        if self._formulas:
            true_sizes = np.array(_sizes.evaluate(_tuple(self._formulas), bindings), np.int64)
            largest = max(_sizes.evaluate(_tuple(self._axis_formulas), bindings), default=0)
            key = (key[0], _padding.capacity(largest))
        _, shapes, download = self._plan(*key)
        arguments = [self._argument(node, shapes[node], frame) for node in self._arguments]
        if frame.reports is not None:
            frame.reports.append(self._function.explain(key, true_sizes, *arguments))
        for node in self._donated:
            self._session.forget(frame.host[node])
        with rt.batch():
            parcels, kept = self._function(key, true_sizes, *arguments)
            del arguments
            results = download.fetch(rt, parcels, meanwhile)
        frame.host.update(zip(self.downloads, results, strict=True))
        frame.device.update((x, (y, shapes[x])) for x, y in zip(self.kept, kept, strict=True))

    def _stale_weights(self, frame: Frame) -> list[Node]:
        host = frame.host
        return [x for x, kept in self._captured.items() if kept is None or not kept.holds(host[x])]

    def _capture(self, stale: list[Node], frame: Frame) -> None:
        """Captures the weights at first. One that changes is an ordinary argument from then on."""
        host = frame.host
        if not stale:
            return
        self._function.clear()
        self._watchers = []
        for node in stale:
            if self._captured[node] is None or self._losses != self._session.losses:
                shape = tuple(host[node].shape)
                self._captured[node] = self._session.mirror(host[node], shape, Role.WEIGHT)
            else:
                del self._captured[node]
                self._arguments.append(node)
        self._losses = self._session.losses
        # Dynamo keeps a graph after its model is gone, and the traces must not keep the weights.
        self._watchers = [weakref.ref(host[x], lambda _: self.reset()) for x in self._captured]

    def _argument(self, node: Node, shape: Shape, frame: Frame) -> Any:
        if node in frame.device:
            return frame.device[node][0]
        host = frame.host[node]
        role = Role.WEIGHT if node in self._inputs.weights else Role.INPUT
        role = Role.STATE if node in self._state else role
        if role is Role.INPUT and host.nbytes <= SMALL_BYTES:
            if host.shape == shape:
                return alias(host)
            padded = host.new_zeros(shape)
            padded[tuple(map(slice, host.shape))] = host
            return padded
        mirror = self._session.mirror(host, shape, role, node in self._inputs.counted_ahead)
        frame.mirrors.append(mirror)
        return mirror.tensor

    def _make_plan(
        self, values: tuple[Any, ...], capacity: int
    ) -> tuple[Sizes, dict[Node, Shape], Download]:
        sizes = Sizes(dict(zip(self._exact, values, strict=True)), capacity, self._formulas)
        shapes = {x: sizes.shape(fake(x)) for x in (*self.reads, *self.kept, *self.downloads)}
        layouts = [Layout(fake(x).dtype, shapes[x], memory_order(x)) for x in self.downloads]
        return sizes, shapes, Download(layouts)

    def _trace(
        self, key: tuple[Any, ...], true_sizes: Any, *arguments: Any
    ) -> tuple[list[Tensor], list[Tensor]]:
        sizes, _, download = self._plan(*key)
        inputs = {node: mirror and mirror.tensor for node, mirror in self._captured.items()}
        inputs |= self._inputs.constants | dict(zip(self._arguments, arguments, strict=True))
        tracer = Tracer(self._session.rt, sizes, true_sizes, inputs, self._donated)
        for node in self.nodes:
            tracer.run(node)
        parcels = download.pack(self._session.rt, [tracer.tensor(x) for x in self.downloads])
        return parcels, [tracer.tensor(node) for node in self.kept]


def _tuple(formulas: Sequence[str]) -> str:
    return f"[{','.join(formulas)}]"


def memory_order(node: Node) -> tuple[int, ...]:
    """The order in which PyTorch lays out a result's axes. Later views depend on it."""
    value = fake(node)
    strides = [x.node.hint if isinstance(x, torch.SymInt) else x for x in value.stride()]
    if None in strides or 0 in strides:  # It depends on the data, or is broadcast.
        return tuple(range(value.dim()))
    return tuple(sorted(range(value.dim()), key=lambda axis: -strides[axis]))
