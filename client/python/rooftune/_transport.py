"""The gRPC channel: calls by name, errors, retries, and chunks that bypass protobuf's copies."""

import contextlib
import itertools
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import grpc
from google.protobuf.message import Message

from rooftune import errors
from rooftune._credentials import Credentials
from rooftune.v1 import compute_pb2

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
    """Repeats a call that is safe to repeat, for a second or two, while the daemon is away."""
    for pause in _RETRY_PAUSES:
        try:
            return call()
        except errors.UnavailableError:
            time.sleep(pause)
    return call()


class Transport:
    """One connection. Thread-safe. A method is named like "Tuning/BestKernel"."""

    def __init__(self, address: str, credentials: Credentials) -> None:
        self.address = address
        self._channel = credentials.open_channel(address, _CHANNEL_OPTIONS)
        self._metadata = credentials.metadata
        self._closed = False

    def close(self) -> None:
        """Ends every call."""
        self._closed = True
        self._channel.close()

    def call(
        self, method: str, request: Message, reply: type[Reply], timeout: float | None = None
    ) -> Reply:
        """A call with one reply."""
        with self._translated():
            send: Any = self._channel.unary_unary(f"/rooftune.v1.{method}")
            data = send(request.SerializeToString(), timeout=timeout, metadata=self._metadata)
            return reply.FromString(data)

    def stream(self, method: str, request: Message, reply: type[Reply]) -> Iterator[Reply]:
        """A call with many replies. Abandoning the iterator cancels it."""
        return map(reply.FromString, self._messages(method, request))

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
        self, first: compute_pb2.UploadRequest, chunks: Iterable[memoryview]
    ) -> compute_pb2.UploadResponse:
        """Sends the header, then each chunk with one copy.

        gRPC's thread takes one message at a time, so this one makes the next meanwhile.
        """
        ready: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        room = threading.Semaphore(1)

        def messages() -> Iterator[bytes]:
            yield first.SerializeToString()
            while message := ready.get():
                yield message
                room.release()

        with self._translated():
            send: Any = self._channel.stream_unary("/rooftune.v1.Compute/Upload")
            call = send.future(messages(), metadata=self._metadata)
            try:
                call.add_done_callback(lambda _: room.release())
                for chunk in itertools.takewhile(lambda _: not call.done(), chunks):
                    ready.put(b"".join((_UPLOAD_DATA_TAG, _varint(len(chunk)), chunk)))
                    room.acquire()
                ready.put(b"")
                return compute_pb2.UploadResponse.FromString(call.result())
            finally:
                call.cancel()
                ready.put(b"")

    def download(self, request: compute_pb2.DownloadRequest, target: memoryview) -> None:
        """Fills `target` with a tensor's bytes."""
        received = 0
        for data in map(_downloaded_data, self._messages("Compute/Download", request)):
            if received + len(data) <= len(target):
                target[received : received + len(data)] = data
            received += len(data)
        if received != len(target):
            raise errors.InternalError(f"the daemon sent {received} bytes, not {len(target)}")

    def _start(self, method: str, request: Message) -> Any:
        start: Any = self._channel.unary_stream(f"/rooftune.v1.{method}")
        return start(request.SerializeToString(), metadata=self._metadata)

    def _messages(self, method: str, request: Message) -> Iterator[bytes]:
        with self._translated():
            call = self._start(method, request)
            try:
                yield from call
            finally:
                call.cancel()

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        if self._closed:
            raise errors.InvalidArgumentError("the client is closed: connect again")
        try:
            yield
        except grpc.RpcError as error:
            message = error.details() or error.code().name
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                message = f"cannot reach rooftuned at {self.address}; is it running? ({message})"
            raise errors.from_status(error.code().value[0], message) from None
