"""Repeats on the host the `torch.cat` by which a key-value cache grows."""

import math
from typing import Any

import torch
from torch.fx import Node

from rooftune.torch import _sizes
from rooftune.torch._lowerings.table import arguments, fake
from rooftune.torch._memory import words
from rooftune.torch._segment import Frame, memory_order

# PyTorch copies as little as 64 KiB with all of its threads, and waking them takes many times as
# long as the copy. Past this size they are worth it.
_MOST_BYTES = 1 << 20


class Append:
    """The old elements are copied while the device still computes the new ones."""

    def __init__(self, node: Node) -> None:
        self.reads = node.all_input_nodes
        self._node = node
        self._old, self._new = node.args[0]
        self._axis = arguments(node)["dim"] % fake(node).dim()
        self._length = _sizes.formula(fake(node).shape[self._axis])

    @staticmethod
    def handles(node: Node) -> bool:
        """Whether a concatenation is of two like tensors, and has a row-major result."""
        parts, result = [fake(x) for x in node.args[0]], fake(node)
        return (
            len(parts) == 2
            and all((x.dtype, x.dim()) == (result.dtype, result.dim()) for x in parts)
            and memory_order(node) == tuple(range(result.dim()))
        )

    def start(self, frame: Frame) -> None:
        """Makes the result, and fills in all but the new elements."""
        old = frame.host[self._old]
        if not (0 < old.nbytes <= _MOST_BYTES and old.is_contiguous()) or old.is_neg():
            return
        shape = list(old.shape)
        shape[self._axis] = _sizes.evaluate(self._length, frame.bindings)
        result, count = old.new_empty(shape), math.prod(shape[: self._axis])
        rows, old_rows = words(result).reshape(count, -1), words(old).reshape(count, -1)
        rows[:, : old_rows.shape[1]] = old_rows
        frame.started[self._node] = result, rows[:, old_rows.shape[1] :]

    def run(self, frame: Frame) -> None:
        """Adds the result to the frame."""
        new: Any = frame.host[self._new]
        result, gap = frame.started.pop(self._node, (None, None))
        if result is None:
            result = torch.cat((frame.host[self._old], new), self._axis)
        else:
            gap[:] = words(new.resolve_neg().contiguous()).reshape(gap.shape)
        frame.host[self._node] = result
