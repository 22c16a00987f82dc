"""The gRPC channel: calls by name, errors, retries, and chunks that bypass protobuf's copies."""

import contextlib
import ctypes
import functools
import os
import queue
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc
import numpy as np
from google.protobuf.message import Message

from rooftune import _arrays, errors
from rooftune._credentials import Credentials
from rooftune._shared_memory import CopyChunk, SharedMemory
from rooftune.v1 import compute_pb2
from rooftune.v1.shared_memory_pb2 import TransferRequest

Reply = TypeVar("Reply", bound=Message)
Result = TypeVar("Result")

_CHANNEL_OPTIONS = [
    ("grpc.keepalive_time_ms", 20_000),  # The daemon allows a ping every 10 s.
    ("grpc.keepalive_timeout_ms", 20_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.use_local_subchannel_pool", 1),  # A new client does not inherit an old one's backoff.
    ("grpc.max_receive_message_length", -1),
]
_RETRY_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8)
_CHUNK_BYTES = 2 << 20

# The first byte of a length-delimited field is its number << 3 | 2.
_UPLOAD_DATA_TAG = bytes([compute_pb2.UploadRequest.DATA_FIELD_NUMBER << 3 | 2])
_DOWNLOAD_DATA_TAG = bytes([compute_pb2.DownloadResponse.DATA_FIELD_NUMBER << 3 | 2])


def _varint(number: int) -> bytes:
    groups = bytearray()
    while number >= 0x80:
        groups.append(number & 0x7F | 0x80)
        number >>= 7
    groups.append(number)
    return bytes(groups)


def _downloaded_data(message: bytes) -> memoryview:
    """A DownloadResponse's data: in place if it is the only field, as in all but the first."""
    for header_bytes in range(2, min(len(message), 6)):
        if message.startswith(_DOWNLOAD_DATA_TAG + _varint(len(message) - header_bytes)):
            return memoryview(message)[header_bytes:]
    return memoryview(compute_pb2.DownloadResponse.FromString(message).data)


def retrying(call: Callable[[], Result]) -> Result:
    """Repeats a call that is safe to repeat, for a second or two, if the daemon is unreachable."""
    for pause in _RETRY_PAUSES:
        try:
            return call()
        except errors.UnavailableError:
            time.sleep(pause)
    return call()


def _recover_from_interrupt(error: BaseException) -> None:
    """Undoes the harm of a Ctrl-C that hit gRPC inside a threading.Condition.

    A Condition is Python code, so KeyboardInterrupt can leave its lock held, which would block
    gRPC's threads for ever. It can also leave it released too early, which turns the interrupt into
    a RuntimeError. Running calls on a helper thread would avoid both, but slow every one.
    """
    critical = (threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__)
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_code not in critical:
            continue
        if isinstance(error, RuntimeError) and error.__context__ is not None:
            raise error.__context__ from None
        with contextlib.suppress(RuntimeError):  # The lock was not acquired yet.
            frame.f_locals["self"].release()


def _abandon_inherited_transports() -> None:
    """Runs in a forked child, which shares its parent's sockets and must never write to them."""
    for transport in _transports:
        transport.inherited = True
        # Their finalizers would cancel the parent's calls, so leak them, even at exit.
        for owner in (transport, *transport.streams):
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))


_transports: "weakref.WeakSet[Transport]" = weakref.WeakSet()
os.register_at_fork(after_in_child=_abandon_inherited_transports)


class Transport:
    """One connection. Thread-safe. A method is named like "Tuning/BestKernel"."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._channel = credentials.open_channel(address, _CHANNEL_OPTIONS)
        self._metadata = credentials.metadata
        self._closed = False
        self._shared_memory = SharedMemory()
        self._unary_methods: dict[str, Any] = {}
        self.streams: weakref.WeakSet[Any] = weakref.WeakSet()  #: The streaming calls.
        self.inherited = False  #: Whether this process is a fork of the one that connected.
        _transports.add(self)

    def close(self) -> None:
        """Ends every call."""
        self._closed = True
        if not self.inherited:
            self._channel.close()

    def check_process(self) -> None:
        """Fails in a forked child. Call it before taking a lock, which the fork may have frozen."""
        if self.inherited:
            raise errors.InvalidArgumentError(
                "a client and its tensors cannot be used after fork: connect again in this process"
            )

    def call(
        self,
        method: str,
        request: Message,
        reply: type[Reply],
        timeout: float | None = None,
        meanwhile: Callable[[], object] | None = None,
    ) -> Reply:
        """A call with one reply. `meanwhile` runs on this thread once the request is on its way."""
        self._check_open()
        try:  # As in _translated, without the cost of a context manager.
            if method not in self._unary_methods:
                self._unary_methods[method] = self._channel.unary_unary(f"/rooftune.v1.{method}")
            send = self._unary_methods[method]
            message = request.SerializeToString()
            options = {"timeout": timeout, "metadata": self._metadata}
            if meanwhile is None:
                return reply.FromString(send(message, **options))
            call = self._launch(lambda: send.future(message, **options))
            try:
                meanwhile()
                return reply.FromString(call.result())
            finally:
                call.cancel()
        except BaseException as error:
            self._translate(error)
            raise

    def stream(self, method: str, request: Message, reply: type[Reply]) -> Iterator[Reply]:
        """A call with many replies. Abandoning the iterator cancels it."""
        return map(reply.FromString, self._messages(method, request))

    def exchange(
        self, method: str, requests: Iterator[Message], reply: type[Reply]
    ) -> Iterator[Reply]:
        """Like `stream`, with many requests too. Another thread draws them from `requests`."""
        with self._translated():
            start: Any = self._channel.stream_stream(f"/rooftune.v1.{method}")
            messages = (request.SerializeToString() for request in requests)
            call = self._launch(lambda: start(messages, metadata=self._metadata))
            try:
                yield from map(reply.FromString, call)
            finally:
                call.cancel()

    def hold(
        self, method: str, request: Message, reply: type[Reply], on_end: Callable[[], None]
    ) -> tuple[Reply, Any]:
        """A call's first reply, and the call, which lasts while it is referenced."""
        with self._translated():
            call = self._start(method, request)
            first = reply.FromString(next(call))
            if not call.add_callback(on_end):
                on_end()
        return first, call

    def upload(
        self, first: compute_pb2.UploadRequest, array: _arrays.Array, name: str
    ) -> compute_pb2.TensorInfo:
        """Makes a tensor of an array, whose dtype has this name."""
        fill = functools.partial(_arrays.copy_wire_bytes, array, name)
        tensor = self._share(TransferRequest(upload=first, tensor_bytes=array.nbytes), fill)
        if tensor is not None:
            return tensor
        return self._stream_upload(first, _arrays.chunks(array, name, _CHUNK_BYTES)).tensor

    def download(self, request: compute_pb2.DownloadRequest, target: memoryview) -> None:
        """Fills `target` with a tensor's bytes."""
        array = np.frombuffer(target, np.uint8)

        def empty(offset: int, slot: _arrays.Array) -> None:
            np.copyto(array[offset : offset + slot.size], slot)

        transfer = TransferRequest(download=request, tensor_bytes=len(target))
        if self._share(transfer, empty) is None:
            self._stream_download(request, target)

    def _share(self, request: TransferRequest, copy: CopyChunk) -> compute_pb2.TensorInfo | None:
        """Moves a tensor through shared memory, or returns None if it must go through gRPC."""

        def start(message: bytes) -> Any:
            method: Any = self._channel.unary_stream("/rooftune.v1.SharedMemory/Transfer")
            call = method(message, metadata=self._metadata)
            self.streams.add(call)
            return call

        with self._translated():
            return self._shared_memory.transfer(request, copy, start)

    def _stream_upload(
        self, first: compute_pb2.UploadRequest, chunks: Iterable[memoryview]
    ) -> compute_pb2.UploadResponse:
        """Sends the header, then each chunk with one copy.

        This thread builds the next message while gRPC's thread sends the last. They meet only in
        SimpleQueues, which Ctrl-C cannot leave locked.
        """
        ready: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        room: queue.SimpleQueue[None] = queue.SimpleQueue()
        room.put(None)

        def messages() -> Iterator[bytes]:
            yield first.SerializeToString()
            while message := ready.get():
                yield message
                room.put(None)

        with self._translated():
            send: Any = self._channel.stream_unary("/rooftune.v1.Compute/Upload")
            call = None
            try:
                call = self._launch(lambda: send.future(messages(), metadata=self._metadata))
                call.add_done_callback(lambda _: room.put(None))
                for chunk in chunks:
                    if call.done():
                        break
                    ready.put(b"".join((_UPLOAD_DATA_TAG, _varint(len(chunk)), chunk)))
                    room.get()
                ready.put(b"")
                return compute_pb2.UploadResponse.FromString(call.result())
            finally:
                ready.put(b"")  # The daemon refuses an upload that ends early.
                if call is not None:
                    call.cancel()

    def _stream_download(self, request: compute_pb2.DownloadRequest, target: memoryview) -> None:
        received = 0
        for data in map(_downloaded_data, self._messages("Compute/Download", request)):
            if received + len(data) <= len(target):
                target[received : received + len(data)] = data
            received += len(data)
        if received != len(target):
            raise errors.InternalError(f"the daemon sent {received} bytes, not {len(target)}")

    def _start(self, method: str, request: Message) -> Any:
        start: Any = self._channel.unary_stream(f"/rooftune.v1.{method}")
        return self._launch(lambda: start(request.SerializeToString(), metadata=self._metadata))

    def _launch(self, start: Callable[[], Any]) -> Any:
        """Starts a stream or a future on a helper thread, where Ctrl-C is never raised.

        An interrupt between gRPC's starting the call and counting it would make `close` hang.
        """
        started: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def run() -> None:
            try:
                started.put((start(), None))
            except Exception as error:
                started.put((None, error))

        threading.Thread(target=run, daemon=True).start()
        call, error = started.get()
        if error is not None:
            raise error
        self.streams.add(call)
        return call

    def _messages(self, method: str, request: Message) -> Iterator[bytes]:
        with self._translated():
            call = self._start(method, request)
            try:
                yield from call
            finally:
                call.cancel()

    def _check_open(self) -> None:
        self.check_process()
        if self._closed:
            raise errors.InvalidArgumentError("the client is closed: connect again")

    def _translate(self, error: BaseException) -> None:
        """Raises our exception for one of gRPC's. For any other it returns."""
        if not isinstance(error, grpc.RpcError):
            return _recover_from_interrupt(error)
        message = error.details() or error.code().name
        if error.code() == grpc.StatusCode.UNAVAILABLE:
            message = f"cannot reach rooftuned at {self.address}; is it running? ({message})"
        raise errors.from_status(error.code().value[0], message) from None

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        self._check_open()
        try:
            yield
        except BaseException as error:
            self._translate(error)
            raise
