"""Steps that are not sent yet, and the client's record of each tensor. The workspace locks them."""

import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rooftune import errors
from rooftune._dtypes import DType, from_enum
from rooftune._reports import Report
from rooftune.v1 import compute_pb2
from rooftune.v1.compute_pb2 import ExecuteRequest, Step, TensorInfo
from rooftune.v1.problem_pb2 import Quantization

# A batch is sent early at either of these, to stay within gRPC's limit of 4 MiB a message.
_MAX_BATCH_STEPS = 2000
_MAX_BATCH_BYTES = 3 << 20
# A trace is one message too. Past this size, its constants are uploaded separately and captured.
_MAX_TRACE_INLINE_BYTES = 1 << 20

_PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep
_UNTRACEABLE = {"share": "share", "open": "open", "unshare": "unshare", "copy_to": "Tensor.to"}


class Spec(NamedTuple):
    """The fields of a TensorInfo that are read often, as plain Python values."""

    dtype: DType
    shape: tuple[int, ...]
    device: str

    @classmethod
    def of(cls, info: TensorInfo) -> "Spec":
        """Copies them out of the message."""
        layout = info.layout
        return cls(from_enum(layout.dtype), tuple(layout.shape[:]), info.device)


@dataclass(eq=False, slots=True)
class Handle:
    """The client's record of one tensor, or of one compiled function."""

    id: int
    batch: "Batch | None" = None  # The batch that makes it, until that is sent.
    dtype: DType | None = None
    placement: str = ""  # Until it is described: a selector of its device, or "" for the default.
    maker: "Pending | None" = None  # The step that makes it, likewise.
    inferred: TensorInfo | None = None  # What it will be.
    info: TensorInfo | None = None  # What it is, once it exists.
    spec: Spec | None = None  # A cache of `known`.
    refusal: str | None = None  # Why it can no longer be used.
    fetch: "Pending | None" = None  # A Get step whose data its next download takes.
    readers: int = 0  # The number of unsent steps that read it.

    @property
    def known(self) -> TensorInfo | None:
        """Its description, if that needs no call."""
        return self.inferred if self.info is None else self.info

    @property
    def device(self) -> str:
        """A selector of its device that needs no call."""
        known = self.known
        return self.placement if known is None else known.device


@dataclass(eq=False, slots=True)
class Pending:
    """A step that is not sent yet."""

    step: Step
    inputs: Sequence[Handle] = ()
    outputs: Sequence[Handle] = ()
    donated: Sequence[Handle] = ()
    data: bytes = b""  # What a Get read.
    quantization: Quantization | None = None  # The format of what an open step found.
    source: str = ""  # In a trace: the user's file and line.


@dataclass(eq=False)
class Batch:
    """One thread's unsent steps."""

    options: ExecuteRequest | None = None
    report: Report | None = None  # Only a `with rt.batch()` block has one.
    pending: list[Pending] = field(default_factory=list)
    pending_bytes: int = 0
    steps_sent: int = 0
    error: errors.Error | None = None  # A failure that its own thread has not seen yet.
    meanwhile: Callable[[], object] | None = None  # The host's work while a reply is awaited.

    def is_full(self) -> bool:
        """Whether another step might not fit in its message."""
        return len(self.pending) >= _MAX_BATCH_STEPS or self.pending_bytes > _MAX_BATCH_BYTES

    def append(self, entry: Pending) -> None:
        """Adds a step, and records it in the handles that it touches."""
        for handle in entry.inputs:
            handle.readers += 1
        for handle in entry.outputs:
            handle.maker = entry
        for handle in entry.donated:
            handle.refusal = "the tensor was donated to an operation: use that operation's result"
        self.pending.append(entry)
        self.pending_bytes += entry.step.ByteSize()

    def take(self) -> list[Pending]:
        """Removes and returns the steps."""
        pending, self.pending, self.pending_bytes = self.pending, [], 0
        return pending


@dataclass(eq=False)
class Trace(Batch):
    """The steps of a function that is being compiled. They are never sent as a batch."""

    parameters: list[Handle] = field(default_factory=list)

    def is_full(self) -> bool:
        """Whether further constants should stay out of its message."""
        return self.pending_bytes > _MAX_TRACE_INLINE_BYTES

    def admit(self, step: Step, donated: Sequence[Handle]) -> None:
        """Fails if a compiled function cannot repeat the step."""
        if name := _UNTRACEABLE.get(step.WhichOneof("kind") or ""):
            raise errors.InvalidArgumentError(f"cannot call {name} inside a compiled function")
        if any(handle.batch is not self for handle in donated):
            raise errors.InvalidArgumentError(
                "a compiled function cannot donate a captured tensor: pass it as an argument"
            )

    def append(self, entry: Pending) -> None:
        """Also records where the step came from, because its errors are raised later."""
        frame = inspect.currentframe()
        while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE_FOLDER):
            frame = frame.f_back
        if frame is not None:
            entry.source = f"{frame.f_code.co_filename}:{frame.f_lineno}"
        super().append(entry)

    def failure(self, entry: Pending, message: compute_pb2.StepError) -> errors.Error:
        """The exception for a step that the daemon refused."""
        error = errors.from_status(message.code, f"{message.message} (traced at {entry.source})")
        error.step = self.pending.index(entry)
        return error

    def finish(self) -> None:
        """Lets go of the captured tensors, and invalidates the traced ones."""
        traced = list(self.parameters)
        for entry in self.take():
            for handle in entry.inputs:
                handle.readers -= 1
            traced.extend(entry.outputs)
        for handle in traced:
            handle.batch = handle.maker = None
            handle.refusal = (
                "the tensor was made while a function was traced, and has no value: return it from "
                "the function, directly or in a tuple, list or dict"
            )


def inference_request(wanted: Handle) -> tuple[compute_pb2.InferLayoutsRequest, list[Pending]]:
    """A request for the layout of an unsent tensor, and the steps in it.

    It holds only the steps that the tensor depends on and that were not inferred before.
    """
    request = compute_pb2.InferLayoutsRequest()
    makers: set[Pending] = set()
    seen, unvisited = {wanted}, [wanted]
    while unvisited:
        handle = unvisited.pop()
        if (known := handle.known) is not None:
            request.inputs.add(id=handle.id, layout=known.layout, device=known.device)
        elif handle.maker is not None:
            makers.add(handle.maker)
            unvisited.extend(set(handle.maker.inputs) - seen)
            seen.update(handle.maker.inputs)
    entries = sorted(makers, key=lambda entry: entry.outputs[0].id)
    for entry in entries:
        request.steps.append(entry.step)
        if entry.step.HasField("put"):
            request.steps[-1].put.ClearField("data")
    return request, entries
