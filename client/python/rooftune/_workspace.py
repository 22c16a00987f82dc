"""A client's workspace on the daemon: tensor numbers, batches, traces and frees.

Every operation joins its thread's batch; outside `with rt.batch()` that is a batch of its own. The
client picks the numbers of a step's outputs, so later steps can name them before anything is sent.
If code asks for the shape of such a tensor, the daemon infers it and runs nothing, so the batch
stays whole and can still be fused. A trace is a batch that is compiled instead of sent.

One lock covers all state and each Execute call, which keeps sequence numbers in order. Uploads and
downloads run outside it.
"""

import contextlib
import functools
import itertools
import math
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ParamSpec, TypeVar

from rooftune import _arrays, errors
from rooftune._batch import Batch, Handle, Pending, Spec, Trace, inference_request
from rooftune._dtypes import DType, from_enum
from rooftune._enums import DTYPES, POLICIES
from rooftune._garbage import Garbage
from rooftune._reports import Report, add_call
from rooftune._transport import Reply, Transport, retrying
from rooftune.v1 import compute_pb2
from rooftune.v1.compute_pb2 import ExecuteRequest, ExecuteResponse, Step, TensorInfo

_INLINE_BYTES = 256 << 10  # A larger tensor travels as a stream.


Params = ParamSpec("Params")
Result = TypeVar("Result")


def batched(function: Callable[Params, Result]) -> Callable[Params, Result]:
    """Runs a function in its thread's batch, or else in one that is sent when it has returned.

    Its local tensors are garbage by then, so the daemon can fuse them away. Its first argument is
    a workspace, or an object that has a `_workspace`.
    """

    @functools.wraps(function)
    def in_batch(*args: Params.args, **kwargs: Params.kwargs) -> Result:
        owner: Any = args[0]
        workspace = owner if isinstance(owner, Workspace) else owner._workspace
        workspace.transport.check_process()
        thread = workspace._thread
        if thread.batch is not None:
            return function(*args, **kwargs)
        batch = Batch()
        try:
            thread.batch = batch
            return function(*args, **kwargs)
        finally:
            thread.batch = None
            workspace.flush(batch)

    return in_batch


class _ThreadState(threading.local):
    batch: Batch | None = None


class Workspace:
    """The tensors and compiled functions that one client holds in the daemon. Thread-safe."""

    def __init__(self, transport: Transport, selector: str, policy: str | None) -> None:
        self.transport = transport
        self._settings = selector, policy
        self.policy = POLICIES.value(policy)
        self.lost = threading.Event()
        opened, self._stream = transport.hold(
            "Compute/OpenWorkspace",
            compute_pb2.OpenWorkspaceRequest(device=selector),
            compute_pb2.OpenWorkspaceResponse,
            on_end=self.lost.set,
        )
        self._name = opened.workspace
        self.device = opened.device
        #: Its Array API namespace. The reference is weak, so that a dropped client closes at once.
        self.namespace: weakref.ref[Any] | None = None
        self._thread = _ThreadState()
        self._garbage = Garbage()

        self._lock = threading.RLock()
        self._ids = itertools.count(1)
        self._sequence = itertools.count(1)
        self._successor: Workspace | None = None

    def close(self) -> None:
        """Frees every tensor. Ending the stream would too, but only a moment later."""
        if self.transport.inherited:
            return
        request = compute_pb2.CloseWorkspaceRequest(workspace=self._name)
        with contextlib.suppress(errors.Error):
            reply = compute_pb2.CloseWorkspaceResponse
            self.transport.call("Compute/CloseWorkspace", request, reply, timeout=5)
        self._stream.cancel()
        if self._successor is not None:
            self._successor.close()

    def current(self) -> "Workspace":
        """The workspace for new work: this one or, once it is lost, a new one."""
        self.transport.check_process()
        if not self.lost.is_set():
            return self
        with self._lock:
            if self._successor is None:
                self._successor = retrying(lambda: Workspace(self.transport, *self._settings))
            self._successor = self._successor.current()
            return self._successor

    @property
    def in_batch(self) -> bool:
        """Whether this thread's operations are sent later."""
        return self._thread.batch is not None

    @property
    def tracing(self) -> bool:
        """Whether this thread's operations are being recorded for `compile`."""
        return isinstance(self._thread.batch, Trace)

    def new_handle(self, batch: Batch | None = None) -> Handle:
        """A handle with an unused number."""
        return Handle(next(self._ids), batch)

    def call(
        self,
        method: str,
        request: Any,
        reply: type[Reply],
        meanwhile: Callable[[], object] | None = None,
    ) -> Reply:
        """Makes a call of the Compute service that is safe to repeat, in this workspace."""
        request.workspace = self._name
        send = functools.partial(
            self.transport.call, f"Compute/{method}", request, reply, meanwhile=meanwhile
        )
        response: Reply = self._while_connected(retrying, send)
        return response

    @contextlib.contextmanager
    def batch(self, options: ExecuteRequest | None = None) -> Iterator[Batch]:
        """Joins this thread's batch, or starts one if there is none or `options` are given."""
        self.transport.check_process()
        outer = self._thread.batch
        if outer is not None and (options is None or isinstance(outer, Trace)):
            yield outer
            return
        if outer is not None:
            self.flush(outer)
        batch = Batch(options, Report())
        try:
            self._thread.batch = batch
            yield batch
        finally:
            self._thread.batch = outer
            self.flush(batch)

    @contextlib.contextmanager
    def trace(self) -> Iterator[Trace]:
        """Records this thread's operations. The tensors that they read live until it ends."""
        outer, trace = self._thread.batch, Trace(report=Report())
        try:
            self._thread.batch = trace
            yield trace
        finally:
            self._thread.batch = outer
            with self._lock:
                trace.finish()

    def add(
        self,
        step: Step,
        inputs: Sequence[Handle] = (),
        dtypes: Sequence[DType | None] = (None,),
        donated: Sequence[Handle] = (),
        function: Handle | None = None,
        device: str = "",
    ) -> Pending:
        """Adds a step to this thread's batch, which must be open.

        `dtypes` has an entry for each output: its dtype, or None if only the daemon knows it.
        `function` is the compiled function that the step calls, which must outlive it. `device`
        selects the outputs' device, if that is not the inputs'.
        """
        batch = self._thread.batch
        assert batch is not None
        with self._lock:
            if isinstance(batch, Trace):
                batch.admit(step, donated)
            elif batch.is_full() or batch.error is not None:
                self.flush(batch)
            for handle in inputs:
                if handle.batch is not batch or handle.refusal is not None:
                    self.resolve(handle)
            device = device or (inputs[0].device if inputs else "")
            made = [Handle(next(self._ids), batch, dtype, device) for dtype in dtypes]
            step.inputs.extend([handle.id for handle in inputs])
            step.outputs.extend([handle.id for handle in made])
            entry = Pending(
                step, inputs if function is None else [*inputs, function], made, donated
            )
            batch.append(entry)
            return entry

    def resolve(self, handle: Handle) -> TensorInfo:
        """The description of a tensor that exists on the device. Sends its batch if need be."""
        batch = handle.batch
        if isinstance(batch, Trace) and handle.refusal is None:
            raise errors.InvalidArgumentError(
                "the tensor belongs to a function that is being traced"
            )
        if batch is not None and not isinstance(batch, Trace):
            self.transport.check_process()
            with self._lock:
                self._send(batch)
            if batch is self._thread.batch:  # Another thread's failure is raised in that thread.
                self.flush(batch)
        if handle.refusal is not None or handle.info is None:
            raise errors.InvalidArgumentError(handle.refusal)
        return handle.info

    def describe(self, handle: Handle) -> TensorInfo:
        """A tensor's shape, dtype and device. It avoids sending the tensor's batch."""
        if handle.refusal is None:
            batch = self._thread.batch
            if handle.known is None and batch is not None and handle.batch is batch:
                self._infer(batch, handle)
            if (known := handle.known) is not None:
                return known
        return self.resolve(handle)

    def spec(self, handle: Handle) -> Spec:
        """Like `describe`, but cached."""
        if handle.spec is None or handle.refusal is not None:
            handle.spec = Spec.of(self.describe(handle))
        return handle.spec

    def dtype(self, handle: Handle) -> DType:
        """A tensor's dtype, which is often known before its shape is."""
        if handle.dtype is None or handle.refusal is not None:
            handle.dtype = self.spec(handle).dtype
        return handle.dtype

    def check_readable(self) -> None:
        """Fails while this thread is tracing."""
        if self.tracing:
            raise errors.InvalidArgumentError(
                "cannot read a tensor's value while a function is traced for compile, because "
                "later calls would not read it again: return the tensor, or choose with where"
            )

    def collect(self, handle: Handle) -> None:
        """Queues a tensor or function for the next call to free. Safe in a finalizer."""
        self._garbage.collect(handle)

    def free(self, handle: Handle) -> None:
        """Frees a tensor with this thread's batch, or else now."""
        handle.refusal = "the tensor was freed"
        self.collect(handle)
        if self._thread.batch is None and not self.transport.inherited:
            self._send_frees()

    def upload(self, array: _arrays.Array, header: compute_pb2.TensorHeader, device: str) -> Handle:
        """Makes a tensor. A small one joins this thread's batch, which must be open."""
        name = DTYPES.name(header.dtype)
        batch = self._thread.batch
        if array.nbytes <= _INLINE_BYTES and not (isinstance(batch, Trace) and batch.is_full()):
            data = _arrays.wire_bytes(array, name)
            put = compute_pb2.Put(header=header, data=data, device=device)
            dtype = from_enum(header.convert_to or header.dtype)
            return self.add(Step(put=put), (), [dtype], device=device).outputs[0]
        self._send_frees()
        handle = self.new_handle()
        first = compute_pb2.UploadRequest(
            workspace=self._name, id=handle.id, header=header, device=device
        )
        try:
            handle.info = self._while_connected(self.transport.upload, first, array, name)
        finally:
            if handle.info is None:  # The daemon may have made it all the same.
                self.collect(handle)
        return handle

    @batched
    def start_download(self, handle: Handle) -> None:
        """Has this thread's batch read a small tensor, for its next `download`."""
        spec = self.spec(handle)
        if math.prod(spec.shape) * spec.dtype.itemsize <= _INLINE_BYTES:
            handle.fetch = self.add(Step(get=compute_pb2.Get()), [handle], dtypes=())

    @batched
    def download(self, handle: Handle, target: memoryview) -> None:
        """Fills `target` with a tensor's bytes. A small one is read by this thread's batch."""
        fetch, handle.fetch = handle.fetch, None
        if fetch is not None and not fetch.data:
            self.flush(self._thread.batch)
        if fetch is not None and fetch.data:
            target[:] = fetch.data
            return
        if len(target) <= _INLINE_BYTES:
            pending = self.add(Step(get=compute_pb2.Get()), [handle], dtypes=())
            self.flush(self._thread.batch)
            if pending.data:
                target[:] = pending.data
            return
        self.resolve(handle)
        self._send_frees()
        request = compute_pb2.DownloadRequest(workspace=self._name, id=handle.id)
        self._while_connected(self.transport.download, request, target)

    @batched
    def synchronize(self) -> None:
        """Sends this thread's batch, and waits for the devices."""
        if self.tracing:
            raise errors.InvalidArgumentError("cannot synchronize inside a compiled function")
        self.flush(self._thread.batch, synchronize=True)

    def flush(self, batch: Batch | None, synchronize: bool = False) -> None:
        """Sends a batch of this thread, and raises its failure."""
        assert batch is not None
        with self._lock:
            self._send(batch, synchronize)
            error, batch.error = batch.error, None
        if error is not None:
            raise error

    def _infer(self, batch: Batch, handle: Handle) -> None:
        """Has the daemon describe an unsent tensor of this thread, and those that it depends on.

        Outside a trace it gives up quietly: sending the batch then describes the tensor, or raises
        the failure with its step. So does a daemon that is too old to have this call.
        """
        self.transport.check_process()
        with self._lock:
            request, entries = inference_request(handle)
        if isinstance(batch, Trace):
            response = self.call("InferLayouts", request, compute_pb2.InferLayoutsResponse)
            if response.HasField("error"):
                raise batch.failure(entries[response.error.index], response.error)
        else:
            try:
                response = self.call("InferLayouts", request, compute_pb2.InferLayoutsResponse)
            except errors.Error:
                return
        for entry, result in zip(entries, response.results, strict=False):
            for output, info in zip(entry.outputs, result.outputs, strict=True):
                output.inferred = info

    def _send_frees(self) -> None:
        with self._lock:
            if self._garbage and not self.lost.is_set():
                # The call that follows reports any failure, and the next one frees these again.
                self._send(Batch(), frees=True)

    def _send(self, batch: Batch, synchronize: bool = False, frees: bool = False) -> None:
        """Makes one call, and leaves any failure in the batch. Needs the lock."""
        if not (batch.pending or synchronize or frees):
            return
        pending = batch.take()
        released = self._garbage.plan_releases(pending)
        request = ExecuteRequest(
            sequence=next(self._sequence), synchronize=synchronize, policy=self.policy
        )
        if batch.options is not None:
            request.MergeFrom(batch.options)
        steps = [Pending(Step()), *pending]
        for entry, handles in zip(steps, released, strict=True):
            if handles:
                entry.step.release.extend([handle.id for handle in handles])
        request.steps.extend([entry.step for entry in steps])

        response = ExecuteResponse()
        try:
            response = self.call("Execute", request, ExecuteResponse, batch.meanwhile)
            if batch.report is not None:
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
            self._garbage.record(steps, released, response, batch.error)

    def _while_connected(self, call: Callable[..., Result], *args: Any) -> Result:
        if self.lost.is_set():
            raise errors.WorkspaceLostError(
                "workspace lost: the client was closed, or rooftuned at "
                f"{self.transport.address} stopped or became unreachable; upload the tensors again"
            )
        try:
            return call(*args)
        except errors.WorkspaceLostError:
            self.lost.set()
            raise
