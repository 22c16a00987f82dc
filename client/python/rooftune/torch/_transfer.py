"""Brings a call's results to the host in as few calls as their size allows."""

import ctypes
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from rooftune import Client, Tensor
from rooftune.torch._lowerings.table import Shape
from rooftune.torch._memory import words
from rooftune.v1.compute_pb2 import Get, Step

_PACKED_BYTES = 16 << 10  # Smaller results are concatenated, since each read waits for the device.
_REPLY_BYTES = 5 << 19  # What the call's own reply carries. The daemon's limit is 3 MiB.


class Layout(NamedTuple):
    """How a result lies in the host's memory."""

    dtype: torch.dtype
    shape: Shape
    order: tuple[int, ...]  #: Its axes, from the outermost in memory.

    @property
    def nbytes(self) -> int:
        """The size of its elements."""
        return math.prod(self.shape) * int(self.dtype.itemsize)

    @property
    def strides(self) -> list[int]:
        """Its strides, in elements."""
        strides, step = [0] * len(self.shape), 1
        for axis in reversed(self.order):
            strides[axis], step = step, step * max(self.shape[axis], 1)
        return strides


class Download:
    """The plan for one trace's results. They travel in parcels, each of one or more results."""

    def __init__(self, layouts: Sequence[Layout]) -> None:
        self._layouts = layouts
        self._strides = [layout.strides for layout in layouts]
        parcels: dict[object, list[int]] = {}
        for i, layout in enumerate(layouts):
            if layout.nbytes > 0:
                parcels.setdefault(
                    layout.dtype if layout.nbytes <= _PACKED_BYTES else i, []
                ).append(i)
        self._parcels = list(parcels.values())
        self._inline, room = [], _REPLY_BYTES
        for parcel in self._parcels:
            size = sum(layouts[i].nbytes for i in parcel)
            self._inline.append(size <= room)
            room -= size if size <= room else 0

    def pack(self, rt: Client, results: Sequence[Tensor]) -> list[Tensor]:
        """Traces the steps that make the parcels."""
        ordered = [
            x if list(layout.order) == sorted(layout.order) else x.permute(layout.order)
            for x, layout in zip(results, self._layouts, strict=True)
        ]
        return [
            rt.concat([ordered[i] for i in parcel], None) if parcel[1:] else ordered[parcel[0]]
            for parcel in self._parcels
        ]

    def fetch(
        self, rt: Client, parcels: Sequence[Tensor], meanwhile: Callable[[], object] | None
    ) -> list[torch.Tensor]:
        """Sends the open batch, which made the parcels, and returns the results."""
        workspace = rt._workspace
        with workspace.batch() as batch:
            replies = [
                workspace.add(Step(get=Get()), [parcel._handle], dtypes=()) if inline else None
                for parcel, inline in zip(parcels, self._inline, strict=True)
            ]
            batch.meanwhile = meanwhile
            workspace.flush(batch)
        results = [
            torch.empty_strided(layout.shape, strides, dtype=layout.dtype, device="cpu")
            for layout, strides in zip(self._layouts, self._strides, strict=True)
        ]
        for members, parcel, reply in zip(self._parcels, parcels, replies, strict=True):
            if reply is None and len(members) == 1:
                parcel.read_into(words(results[members[0]]))
                continue
            if reply is None:
                data = np.empty(parcel.nbytes, np.uint8)
                parcel.read_into(data)
            else:
                data = np.frombuffer(reply.data, np.uint8)
            address = data.ctypes.data
            for i in members:
                size = self._layouts[i].nbytes
                ctypes.memmove(results[i].data_ptr(), address, size)
                address += size
        return results
