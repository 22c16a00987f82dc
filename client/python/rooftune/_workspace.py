"""A client's workspace on the daemon: tensor numbers, batches and frees.

Every operation joins its thread's batch; outside `with rt.batch()` that is a batch of its own. The
client picks the numbers of a step's outputs, so later steps can name them before anything is sent.
Their shapes come with the reply, so asking for one sends its batch early.

A finalizer may run anywhere, so it only queues its tensor. The next call frees it: ahead of its
steps or, if they use the tensor, with the last one that does. A batch therefore holds no more
temporaries than the same operations sent one by one.

One lock covers all state and each Execute call, which keeps sequence numbers in order. Uploads and
downloads run outside it.
"""

import collections
import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rooftune import _arrays, errors
from rooftune._enums import DTYPES, POLICIES
from rooftune._reports import Report, add_call
from rooftune._transport import Transport, retrying
from rooftune.v1 import compute_pb2
from rooftune.v1.compute_pb2 import ExecuteRequest, ExecuteResponse, Step, TensorInfo

_INLINE_BYTES = 256 << 10  # A larger tensor travels as a stream.
_CHUNK_BYTES = 2 << 20
# A batch is sent early at either of these, to stay within gRPC's 4 MiB a message.
_MAX_BATCH_STEPS = 2000
_MAX_BATCH_BYTES = 3 << 20


@dataclass(eq=False)
class Handle:
    """The client's knowledge of one tensor."""

    id: int
    batch: "Batch | None" = None  # Holds the step that makes it, until that is sent.
    info: TensorInfo | None = None
    refusal: str | None = None  # Why it can no longer be used.
    readers: int = 0  # Unsent steps that read it.


@dataclass(eq=False)
class Pending:
    """A step that is not sent yet."""

    step: Step
    inputs: Sequence[Handle] = ()
    outputs: Sequence[Handle] = ()
    donated: Sequence[Handle] = ()
    data: bytes = b""  # What a Get read.


@dataclass(eq=False)
class Batch:
    """One thread's unsent steps."""

    options: ExecuteRequest = field(default_factory=ExecuteRequest)
    report: Report = field(default_factory=Report)
    pending: list[Pending] = field(default_factory=list)
    pending_bytes: int = 0
    steps_sent: int = 0
    error: errors.Error | None = None  # A failure that its own thread has not seen yet.


class _ThreadState(threading.local):
    batch: Batch | None = None


class Workspace:
    """Thread-safe."""

    def __init__(self, transport: Transport, device: str, policy: str | None) -> None:
        self._transport = transport
        self._policy = POLICIES.value(policy)
        self.lost = threading.Event()
        opened, self._stream = transport.hold(
            "Compute/OpenWorkspace",
            compute_pb2.OpenWorkspaceRequest(device=device),
            compute_pb2.OpenWorkspaceResponse,
            on_end=self.lost.set,
        )
        self._name = opened.workspace
        self.device = opened.device
        self._thread = _ThreadState()
        self._collected: collections.deque[Handle] = collections.deque()

        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._sequence = itertools.count(1)
        self._unwanted: set[Handle] = set()

    def close(self) -> None:
        """Frees every tensor. Ending the stream would too, but only a moment later."""
        request = compute_pb2.CloseWorkspaceRequest(workspace=self._name)
        with contextlib.suppress(errors.Error):
            reply = compute_pb2.CloseWorkspaceResponse
            self._transport.call("Compute/CloseWorkspace", request, reply, timeout=5)
        self._stream.cancel()

    @contextlib.contextmanager
    def batch(self, options: ExecuteRequest | None = None) -> Iterator[Batch]:
        """Joins this thread's batch, or starts one if there is none or `options` are given."""
        outer = self._thread.batch
        if outer is not None and options is None:
            yield outer
            return
        if outer is not None:
            self.flush(outer)
        batch = Batch(options or ExecuteRequest())
        self._thread.batch = batch
        try:
            yield batch
        finally:
            self._thread.batch = outer
            self.flush(batch)

    def add(
        self,
        step: Step,
        inputs: Sequence[Handle] = (),
        outputs: int = 1,
        donated: Sequence[Handle] = (),
    ) -> Pending:
        """Adds a step to this thread's batch, which must be open."""
        batch = self._thread.batch
        assert batch is not None
        with self._lock:
            full = len(batch.pending) >= _MAX_BATCH_STEPS or batch.pending_bytes > _MAX_BATCH_BYTES
            if full or batch.error is not None:
                self.flush(batch)
            for handle in inputs:
                if handle.batch is not batch or handle.refusal is not None:
                    self.resolve(handle)
            made = [Handle(next(self._ids), batch) for _ in range(outputs)]
            step.inputs.extend(handle.id for handle in inputs)
            step.outputs.extend(handle.id for handle in made)
            for handle in inputs:
                handle.readers += 1
            for handle in donated:
                handle.refusal = "the tensor was donated to mask_where"
            batch.pending.append(Pending(step, inputs, made, donated))
            batch.pending_bytes += step.ByteSize()
            return batch.pending[-1]

    def resolve(self, handle: Handle) -> TensorInfo:
        """A usable tensor's description, sending its batch if need be."""
        batch = handle.batch
        if batch is not None:
            with self._lock:
                self._send(batch)
            if batch is self._thread.batch:  # Another thread's failure is for that thread.
                self.flush(batch)
        if handle.refusal is not None or handle.info is None:
            raise errors.InvalidArgumentError(handle.refusal)
        return handle.info

    def collect(self, handle: Handle) -> None:
        """Has the next call free a tensor. Safe in a finalizer."""
        self._collected.append(handle)

    def free(self, handle: Handle) -> None:
        """Frees a tensor with this thread's batch, or else now."""
        handle.refusal = "the tensor was freed"
        self.collect(handle)
        if self._thread.batch is None:
            self._send_frees()

    def upload(self, array: _arrays.Array, header: compute_pb2.TensorHeader, device: str) -> Handle:
        """Makes a tensor: by a step of this thread's batch, which must be open, if it is small."""
        name = DTYPES.name(header.dtype)
        if array.nbytes <= _INLINE_BYTES:
            data = _arrays.wire_bytes(array, name)
            put = compute_pb2.Put(header=header, data=data, device=device)
            return self.add(Step(put=put)).outputs[0]
        self._send_frees()
        with self._lock:
            handle = Handle(next(self._ids))
        first = compute_pb2.UploadRequest(
            workspace=self._name, id=handle.id, header=header, device=device
        )
        try:
            with self._connected():
                chunks = _arrays.chunks(array, name, _CHUNK_BYTES)
                handle.info = self._transport.upload(first, chunks).tensor
        finally:
            if handle.info is None:  # The daemon may have made it all the same.
                self.collect(handle)
        return handle

    def download(self, handle: Handle, target: memoryview) -> None:
        """Fills `target` with the bytes of a resolved tensor."""
        if len(target) <= _INLINE_BYTES:
            with self.batch() as batch:
                pending = self.add(Step(get=compute_pb2.Get()), [handle], outputs=0)
                self.flush(batch)
            if pending.data:
                target[:] = pending.data
            return
        self._send_frees()
        request = compute_pb2.DownloadRequest(workspace=self._name, id=handle.id)
        with self._connected():
            self._transport.download(request, target)

    def synchronize(self) -> None:
        """Sends this thread's batch, and waits for the devices."""
        with self.batch() as batch:
            self.flush(batch, synchronize=True)

    def flush(self, batch: Batch, synchronize: bool = False) -> None:
        """Sends a batch of this thread, and raises its failure."""
        with self._lock:
            self._send(batch, synchronize)
            error, batch.error = batch.error, None
        if error is not None:
            raise error

    def _send_frees(self) -> None:
        with self._lock:
            if (self._collected or self._unwanted) and not self.lost.is_set():
                # The call that follows reports any failure, and the next one frees these again.
                self._send(Batch(), frees=True)

    def _send(self, batch: Batch, synchronize: bool = False, frees: bool = False) -> None:
        """Makes one call, and leaves any failure in the batch. Needs the lock."""
        if not (batch.pending or synchronize or frees):
            return
        pending, batch.pending, batch.pending_bytes = batch.pending, [], 0
        released = self._plan_releases(pending)
        request = ExecuteRequest(
            workspace=self._name,
            sequence=next(self._sequence),
            synchronize=synchronize,
            policy=self._policy,
        )
        request.MergeFrom(batch.options)
        steps = [Pending(Step()), *pending]
        for entry, handles in zip(steps, released, strict=True):
            entry.step.release.extend(handle.id for handle in handles)
        request.steps.extend(entry.step for entry in steps)

        response = ExecuteResponse()
        try:
            with self._connected():
                response = retrying(
                    lambda: self._transport.call("Compute/Execute", request, ExecuteResponse)
                )
            add_call(batch.report, request, response)
            if response.HasField("error"):
                batch.error = errors.from_status(response.error.code, response.error.message)
                batch.error.step = batch.steps_sent + response.error.index - 1
        except errors.Error as error:
            batch.error = error
        finally:
            if isinstance(batch.error, errors.WorkspaceLostError):
                self.lost.set()
            batch.steps_sent += len(pending)
            self._record(steps, released, response, batch.error)

    def _plan_releases(self, pending: list[Pending]) -> list[list[Handle]]:
        """What to free ahead of the steps, then with each of them."""
        while self._collected:
            self._unwanted.add(self._collected.popleft())
        last_use: dict[Handle, int] = {}
        for position, entry in enumerate(pending, 1):
            for handle in entry.inputs:
                handle.readers -= 1
            for handle in entry.outputs:
                handle.batch = None
            last_use.update(dict.fromkeys((*entry.inputs, *entry.outputs), position))
        released: list[list[Handle]] = [[] for _ in range(len(pending) + 1)]
        for handle in self._unwanted.union(*(entry.donated for entry in pending)):
            if handle.readers == 0 and handle.batch is None:  # No other batch needs it.
                released[last_use.get(handle, 0)].append(handle)
        return released

    def _record(
        self,
        steps: list[Pending],
        released: list[list[Handle]],
        response: ExecuteResponse,
        error: errors.Error | None,
    ) -> None:
        """Updates the handles from a reply, which is empty if none came."""
        for entry, handles, result in zip(steps, released, response.results, strict=False):
            entry.data = result.data
            for handle, info in zip(entry.outputs, result.outputs, strict=False):
                handle.info = TensorInfo.FromString(info.SerializeToString())  # Drops the reply.
            self._unwanted.update(entry.donated)
            self._unwanted.difference_update(handles)
        unsent = steps[len(response.results) :]
        if response.HasField("error"):  # These steps are known not to have run.
            for handle in itertools.chain.from_iterable(entry.donated for entry in unsent):
                if handle not in self._unwanted:
                    handle.refusal = None
        for handle in itertools.chain.from_iterable(entry.outputs for entry in unsent):
            handle.refusal = f"the tensor was never made: {error or 'its batch was interrupted'}"
            self._unwanted.add(handle)

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        if self.lost.is_set():
            raise errors.WorkspaceLostError(
                "workspace lost: the client was closed, or rooftuned at "
                f"{self._transport.address} stopped or was cut off; upload the tensors again"
            )
        try:
            yield
        except errors.WorkspaceLostError:
            self.lost.set()
            raise
