"""The connection, and the operations on tensors."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import Literal, Self, SupportsIndex, overload

from numpy.typing import ArrayLike, DTypeLike

from rooftune import _steps, _tensor, errors
from rooftune._credentials import Credentials, File
from rooftune._enums import FOLDS, POLICIES, PRECISIONS
from rooftune._reports import Report
from rooftune._tensor import Operand, Tensor
from rooftune._transport import Transport, retrying
from rooftune._tuning import TuningCalls
from rooftune._workspace import Workspace
from rooftune.v1 import compute_pb2, problem_pb2
from rooftune.v1.compute_pb2 import Step


def connect(
    address: str | None = None,
    *,
    device: str | None = None,
    policy: str | None = None,
    token_file: File = None,
    ca_file: File = None,
    cert_file: File = None,
    key_file: File = None,
) -> "Client":
    """Connects to a daemon.

    `address` defaults to $ROOFTUNE_SERVER, else 127.0.0.1:7411. `device` is an id ("gpu0"), a kind
    ("cpu") or part of a model's name, and defaults to $ROOFTUNE_DEVICE, else the daemon's fastest.
    `policy` says what an untuned key does: "background", "wait" or "never".

    `token_file` holds a bearer token. `ca_file` turns TLS on, and `cert_file` and `key_file` are
    for mutual TLS. Each defaults to its variable, such as $ROOFTUNE_TOKEN_FILE.
    """
    address = address or os.environ.get("ROOFTUNE_SERVER") or "127.0.0.1:7411"
    transport = Transport(address, Credentials(token_file, ca_file, cert_file, key_file))
    selector = os.environ.get("ROOFTUNE_DEVICE", "") if device is None else device
    try:
        return Client(transport, selector, policy)
    except BaseException:
        transport.close()
        raise


class Client(TuningCalls):
    """A connection and the tensors made through it. Thread-safe; `connect` makes one.

    Operands are tensors or anything that NumPy can make an array of. An operation returns once the
    daemon has queued it, and a download waits for its result. `kernel` forces a blueprint.
    """

    def __init__(self, transport: Transport, device: str, policy: str | None) -> None:
        super().__init__(transport, device, policy)
        self._reopening = threading.Lock()
        self._latest_workspace: Workspace | None = None
        # A token of the role "read" gets no workspace, nor does a hub with no devices give one.
        # Either may still be asked about kernels.
        no_default = () if device else (errors.NotFoundError,)
        with contextlib.suppress(errors.PermissionDeniedError, *no_default):
            self._latest_workspace = Workspace(transport, device, policy)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees this client's tensors, except those that it shared, and disconnects."""
        if self._latest_workspace is not None:
            self._latest_workspace.close()
        self._transport.close()

    @property
    def device(self) -> str:
        """The id of the device that new tensors go to."""
        return (self._latest_workspace or self._workspace).device

    @contextlib.contextmanager
    def batch(
        self, *, kernels: bool = False, timing: bool = False, policy: str | None = None
    ) -> Iterator[Report]:
        """Sends this thread's operations inside the block as one call, when the block ends.

        A failure is raised then: earlier results stand, and later ones do not exist. Reading a
        result's elements, shape or dtype sends the operations so far. The report names the
        `kernels` that ran and gives the `timing`, which waits for the device, if they are asked
        for. A batch without options inside another is part of it.
        """
        options = compute_pb2.ExecuteRequest(
            report_kernels=kernels, report_timing=timing, policy=POLICIES.value(policy)
        )
        with self._workspace.batch(options if options.ByteSize() else None) as batch:
            yield batch.report

    def synchronize(self) -> None:
        """Waits until the devices have finished this client's work."""
        self._workspace.synchronize()

    def upload(
        self, array: ArrayLike, dtype: DTypeLike | None = None, *, device: str = ""
    ) -> Tensor:
        """A row-major tensor with the array's elements, converted to `dtype` if one is given."""
        return _tensor.upload(self._workspace, array, dtype, device)

    def empty(
        self, shape: _steps.Integers, dtype: DTypeLike = "f32", *, device: str = ""
    ) -> Tensor:
        """A tensor of zeros, made without an upload."""
        empty = compute_pb2.Empty(
            dtype=_steps.dtype(dtype), shape=_steps.sizes(shape).sizes, device=device
        )
        return _tensor.run(self._workspace, Step(empty=empty))[0]

    def matmul(
        self,
        lhs: Operand,
        rhs: Operand,
        *,
        out_dtype: DTypeLike | None = None,
        precision: str = "strict",
        kernel: str = "",
    ) -> Tensor:
        """numpy.matmul. f16 and bf16 may ask for f32 output, and f32 for "tf32" or "split"."""
        matmul = problem_pb2.Matmul(
            output_dtype=_steps.dtype(out_dtype), precision=PRECISIONS.value(precision)
        )
        return _tensor.run(self._workspace, Step(matmul=matmul, kernel_id=kernel), (lhs, rhs))[0]

    @overload
    def reduce(
        self,
        fold: str,
        tensor: Operand,
        axis: _steps.Integers | None = ...,
        keepdims: bool = ...,
        *,
        with_indices: Literal[False] = ...,
        out_dtype: DTypeLike | None = ...,
        accumulation_dtype: DTypeLike | None = ...,
        kernel: str = ...,
    ) -> Tensor: ...

    @overload
    def reduce(
        self,
        fold: str,
        tensor: Operand,
        axis: _steps.Integers | None = ...,
        keepdims: bool = ...,
        *,
        with_indices: Literal[True],
        kernel: str = ...,
    ) -> tuple[Tensor, Tensor]: ...

    def reduce(
        self,
        fold: str,
        tensor: Operand,
        axis: _steps.Integers | None = None,
        keepdims: bool = False,
        *,
        with_indices: bool = False,
        out_dtype: DTypeLike | None = None,
        accumulation_dtype: DTypeLike | None = None,
        kernel: str = "",
    ) -> Tensor | tuple[Tensor, Tensor]:
        """NumPy's sum, prod, mean, max, min, argmax, argmin, any or all, or max_abs.

        For max and min, `with_indices` returns (values, indices) from one pass.
        """
        reduce = problem_pb2.Reduce(
            fold=FOLDS.value(fold),
            over=None if axis is None else _steps.axes(axis),
            keep_dims=keepdims,
            accumulation_dtype=_steps.dtype(accumulation_dtype),
            output_dtype=_steps.dtype(out_dtype),
            with_indices=with_indices,
        )
        step = Step(reduce=reduce, kernel_id=kernel)
        outputs = _tensor.run(self._workspace, step, (tensor,), outputs=2 if with_indices else 1)
        return (outputs[0], outputs[1]) if with_indices else outputs[0]

    def topk(
        self,
        tensor: Operand,
        k: SupportsIndex,
        axis: SupportsIndex = -1,
        largest: bool = True,
        *,
        kernel: str = "",
    ) -> tuple[Tensor, Tensor]:
        """(values, indices), sorted. NaN ranks highest, and ties go to the lowest index."""
        top_k = problem_pb2.TopK(
            axis=_steps.integer(axis, "an axis", bits=32),
            k=_steps.integer(k, "k"),
            smallest=not largest,
        )
        step = Step(top_k=top_k, kernel_id=kernel)
        values, indices = _tensor.run(self._workspace, step, (tensor,), outputs=2)
        return values, indices

    def mask_where(
        self,
        tensor: Operand,
        mask: Operand,
        value: Operand,
        *,
        donate: Tensor | Sequence[Tensor] = (),
    ) -> Tensor:
        """`value` where `mask` is true, else `tensor`, with all three broadcast.

        `donate` gives up operands: they are freed if the operation succeeds, and the result may
        take the memory of one that has its shape and no other view.
        """
        operands = (tensor, mask, value)
        donated = [donate] if isinstance(donate, Tensor) else list(donate)
        for donor in donated:
            if not isinstance(donor, Tensor) or not any(donor is operand for operand in operands):
                raise errors.InvalidArgumentError("only a tensor that is an operand can be donated")
        return _tensor.elementwise(self._workspace, "mask_where", operands, donated)

    def maximum(self, lhs: Operand, rhs: Operand) -> Tensor:
        """numpy.maximum."""
        return _tensor.elementwise(self._workspace, "maximum", (lhs, rhs))

    def minimum(self, lhs: Operand, rhs: Operand) -> Tensor:
        """numpy.minimum."""
        return _tensor.elementwise(self._workspace, "minimum", (lhs, rhs))

    def exp(self, tensor: Operand) -> Tensor:
        """numpy.exp."""
        return _tensor.elementwise(self._workspace, "exp", (tensor,))

    def tanh(self, tensor: Operand) -> Tensor:
        """numpy.tanh."""
        return _tensor.elementwise(self._workspace, "tanh", (tensor,))

    def rsqrt(self, tensor: Operand) -> Tensor:
        """1 / numpy.sqrt."""
        return _tensor.elementwise(self._workspace, "rsqrt", (tensor,))

    def share(self, name: str, tensor: Operand) -> None:
        """Publishes a tensor to every client, replacing any of that name. It outlives this one."""
        _tensor.run(self._workspace, Step(share=name), (tensor,), outputs=0)

    def open(self, name: str) -> Tensor:
        """The tensor that is shared under this name now, without a copy."""
        return _tensor.run(self._workspace, Step(open=name))[0]

    def unshare(self, name: str) -> None:
        """Withdraws a name. Clients that opened it keep their tensor."""
        _tensor.run(self._workspace, Step(unshare=name), outputs=0)

    @property
    def _workspace(self) -> Workspace:
        """The workspace for new work: a fresh one, once the last is lost."""
        with self._reopening:
            if self._latest_workspace is None or self._latest_workspace.lost.is_set():
                self._latest_workspace = retrying(
                    lambda: Workspace(self._transport, self._selector, self._policy)
                )
            return self._latest_workspace
