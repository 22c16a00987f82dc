"""Divides a graph between the device and the host.

The host runs the operators that have no lowering, in the graph's order. Whatever it needs for them,
or for the outputs, is computed by the device on demand, so a graph with no such operator is one
segment. Where that saves a transfer, the host repeats a cheap operator instead of downloading its
result: a view of a tensor that it has, or an append or write to one.
"""

import collections
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from rooftune.torch import _padding, _sizes, _writes
from rooftune.torch._append import Append
from rooftune.torch._lowerings import is_lowered, views
from rooftune.torch._lowerings.table import aten, fake
from rooftune.torch._segment import SMALL_BYTES, Frame, Inputs, Segment
from rooftune.torch._session import Role, Session

# They compute nothing, so they are not reported as fallbacks.
_CHECKS = (aten._assert_async.msg, aten._assert_async.default, aten._assert_scalar.default)
_IGNORED = (
    *(aten._assert_tensor_metadata.default, aten.sym_constrain_range.default),
    aten.sym_constrain_range_for_size.default,
)


class UnsupportedGraphError(Exception):
    """The whole graph has to run in PyTorch."""


class Step(Protocol):
    """A part of a plan."""

    reads: list[Node]

    def run(self, frame: Frame) -> None:
        """Adds its results to the frame."""


def host_values(arguments: Iterable[Any], frame: Frame) -> list[Any]:
    """Arguments with each node replaced by its value on the host."""
    values = []
    for x in arguments:
        if isinstance(x, Node):
            x = frame.host[x] if x in frame.host else _sizes.value_of(fake(x), frame.bindings)
        elif isinstance(x, list):
            x = host_values(x, frame)
        elif isinstance(x, tuple):
            x = tuple(host_values(x, frame))
        elif isinstance(x, dict):
            x = dict(zip(x, host_values(x.values(), frame), strict=True))
        values.append(x)
    return values


def bind(symbols: Iterable[tuple[str, int | None]], value: Any, frame: Frame) -> None:
    """Records the symbols that a value reveals."""
    for name, axis in symbols:
        frame.bindings[name] = value if axis is None else value.shape[axis]


def _nodes_in(arguments: Any) -> list[Node]:
    nodes: list[Node] = []
    map_arg(arguments, nodes.append)
    return nodes


class _HostOperator:
    def __init__(self, node: Node, reveals: Sequence[tuple[str, int | None]] = ()) -> None:
        self.reads = node.all_input_nodes
        self._node = node
        self._arguments = (*node.args, node.kwargs)
        self._reveals = reveals

    def run(self, frame: Frame) -> None:
        *args, kwargs = host_values(self._arguments, frame)
        frame.host[self._node] = value = self._node.target(*args, **kwargs)
        bind(self._reveals, value, frame)


class _WriteBack:
    """Applies the writes to all mutated inputs. `names` are the nodes for their new values."""

    def __init__(self, writes: dict[Node, list[_writes.Write]], names: dict[Node, Node]) -> None:
        self._writes = writes
        self._names = names
        self.operands = _nodes_in([write.calls for each in writes.values() for write in each])
        self.reads = [*writes, *self.operands]
        # One input may be written from another's old value.
        self._saved = [x for x in self.operands if _view_base(x) in writes]

    def run(self, frame: Frame) -> None:
        targets = {node: frame.host[node] for node in self._writes}
        frame.host.update({node: frame.host[node].clone() for node in self._saved})
        with torch.no_grad():
            for node, writes in self._writes.items():
                for write in writes:
                    tensor = targets[node]
                    for function, arguments in write.calls:
                        tensor = function(tensor, *host_values(arguments, frame))
        frame.host.update({name: targets[node] for name, node in self._names.items()} | targets)


class _Adopt:
    """Lets later calls use the device's copy of outputs and mutated inputs."""

    def __init__(self, session: Session, roles: dict[Node, Role]) -> None:
        self.reads = list(roles)
        self._session = session
        self._roles = roles

    def run(self, frame: Frame) -> None:
        for node, role in self._roles.items():
            host = frame.host[node]
            if role is Role.STATE or host.nbytes > SMALL_BYTES:
                frame.mirrors.append(self._session.adopt(host, *frame.device[node], role))


def _is_view(node: Node) -> bool:
    source = node.args[0] if node.target is operator.getitem else node
    return getattr(source.target, "is_view", False) or source.target is aten._unsafe_view.default


def _view_base(node: Node) -> Node:
    while _is_view(node):
        node = node.args[0]
    return node


def _is_tensor(node: Node) -> bool:
    return isinstance(fake(node), torch.Tensor)


class Planner:
    """Makes `steps`, which leave the graph's outputs in the frame, and lists the `fallbacks`."""

    def __init__(self, graph: torch.fx.Graph, session: Session, inputs: Inputs) -> None:
        self.steps: list[Step] = []
        self.segments: list[Segment] = []
        self.fallbacks: list[str] = []
        self._new_segment: Callable[[], Segment] = lambda: Segment(session, inputs)
        self._order = {node: i for i, node in enumerate(graph.nodes)}
        self._on_host = {*graph.find_nodes(op="placeholder"), *inputs.constants}
        self._given = set(self._on_host)  # Those that the device cannot compute.
        self._bound = {name for x in self._on_host for name, _ in _sizes.bare_symbols(x)}
        self._home: dict[Node, Segment] = {}
        self._open = self._new_segment()
        self._after_open: list[Step] = []

        outputs = _nodes_in(graph.output_node().args)
        # Outputs that share memory in PyTorch must share it here.
        bases = collections.Counter(map(_view_base, set(outputs)))
        self._shared = {base for base, count in bases.items() if count > 1}

        last = []
        for node in graph.nodes:
            if node.op != "call_function" or node.target in _IGNORED:
                continue
            if node.target in _CHECKS or node.target is aten.copy_.default:
                last.append(node)
            elif not self._can_wait(node):
                self._fall_back(node)
        self._finish(session, outputs, last)

    def _can_wait(self, node: Node) -> bool:
        """Whether a node is computed on demand."""
        if _sizes.is_size(node) and _sizes.symbols([fake(node)]) <= self._bound:
            return True
        if node.target is operator.getitem:
            return node.args[0] not in self._given
        if not is_lowered(node):
            return False
        if unknown := _sizes.symbols_near(node) - self._bound:
            raise UnsupportedGraphError(f"the size {min(unknown)} of {node.target} is unknown")
        return True

    def _fall_back(self, node: Node) -> None:
        if node.target is not operator.getitem and str(node.target) not in self.fallbacks:
            self.fallbacks.append(str(node.target))
        reveals = [entry for entry in _sizes.bare_symbols(node) if entry[0] not in self._bound]
        self._run_on_host(node, reveals)
        self._bound.update(name for name, _ in reveals)
        self._given.add(node)
        self._close()

    def _finish(self, session: Session, outputs: list[Node], last: list[Node]) -> None:
        copies = [node for node in last if node.target is aten.copy_.default]
        names = {name: copy.args[0] for copy in copies for name in (copy, copy.args[1])}
        names = {name: target for name, target in names.items() if name not in self._given}
        for check in last:
            if check.target in _CHECKS:
                self._run_on_host(check)
        adopted: dict[Node, Role] = {}
        for node in outputs:
            base = _view_base(node)
            if base in names or not _is_tensor(node) or base in self._given:
                continue
            self._need_elements(node)
            adopted[node] = Role.STATE if _padding.grows(node) else Role.OUTPUT
        if copies:
            writes = {copy.args[0]: _writes.writes(*copy.args[:2]) for copy in copies}
            write_back = _WriteBack(writes, names)
            for node in write_back.operands:
                self._need_elements(node)
            self._after_open.append(write_back)
            self._on_host.update(names)
            adopted |= {copy.args[1]: Role.STATE for copy in copies if copy.args[1] in names}
        for node in outputs:
            self._need(node)
        for node in adopted:
            self._keep(node)
        self._after_open.append(_Adopt(session, adopted))
        self._close()
        for segment in self.segments:
            segment.nodes.sort(key=self._order.__getitem__)
            segment.finish(alone=len(self.segments) == 1 and not self.fallbacks)

    def _need(self, node: Node) -> None:
        """Makes a node's value available on the host."""
        if node in self._on_host or _sizes.is_size(node):
            return
        if _is_view(node) or self._is_cheaper_on_host(node):
            self._run_on_host(node)
        else:
            self._download(node)

    def _need_elements(self, node: Node) -> None:
        """Likewise, but a view of a tensor on the device may come alone, without its base."""
        base = _view_base(node)
        if base is node or base in self._on_host or base in self._shared:
            self._need(node)
        else:
            self._download(node)

    def _is_cheaper_on_host(self, node: Node) -> bool:
        """Whether all or most of a node's elements are on the host already."""
        if node.target in views.FILLS:
            return not any(map(_is_tensor, node.all_input_nodes))
        if node.target in _writes.UPDATES:
            return self._is_cheaper_on_host(node.args[0])
        return _padding.grows(node)

    def _run_on_host(self, node: Node, reveals: Sequence[tuple[str, int | None]] = ()) -> None:
        # A view, such as as_strided, can reach any part of its operand's base.
        need = self._need if _is_view(node) else self._need_elements
        for operand in node.all_input_nodes:
            need(operand)
        if _padding.grows(node) and is_lowered(node) and Append.handles(node):
            append = Append(node)
            self._open.meanwhile.append(append.start)
            self._after_open.append(append)
        else:
            self._after_open.append(_HostOperator(node, reveals))
        self._on_host.add(node)

    def _download(self, node: Node) -> None:
        if node not in self._on_host:
            self._place(node)
            self._home[node].downloads.append(node)
            self._on_host.add(node)

    def _keep(self, node: Node) -> None:
        self._place(node)
        if node not in self._home[node].kept:
            self._home[node].kept.append(node)

    def _place(self, wanted: Node) -> None:
        """Puts a node in the open segment, with those of its ancestors that are in none."""
        unvisited = [] if wanted in self._home else [wanted]
        while unvisited:
            node = unvisited.pop()
            if node in self._given or _sizes.is_size(node):
                continue
            if node in self._home:
                if self._home[node] is not self._open:
                    self._keep(node)
                continue
            self._home[node] = self._open
            self._open.nodes.append(node)
            unvisited.extend(node.all_input_nodes)
            if not _is_tensor(node):  # It has several results, and only tensors can be kept.
                unvisited.extend(node.users)

    def _close(self) -> None:
        if self._open.nodes:
            self.segments.append(self._open)
            self.steps.append(self._open)
            self._open = self._new_segment()
        self._open.meanwhile.clear()
        self.steps.extend(self._after_open)
        self._after_open.clear()
