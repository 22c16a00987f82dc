"""A tensor on the daemon's device."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn, SupportsIndex, Union

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from rooftune import _arrays, _steps, errors
from rooftune._enums import DTYPES, FUNCTIONS
from rooftune._workspace import Handle, Workspace
from rooftune.v1 import compute_pb2, problem_pb2
from rooftune.v1.compute_pb2 import Step

Operand = Union["Tensor", ArrayLike]


class Tensor:
    """An immutable array that stays on a device. Clients and operations make them.

    Its memory is freed by `free`, by garbage collection, or with its client. Its shape and dtype
    come from the daemon, so asking for one inside a batch sends the operations so far.
    """

    __slots__ = ("__weakref__", "_handle", "_workspace")
    # Makes `array + tensor` our operation, and np.exp(tensor) an error rather than a download.
    __array_ufunc__ = None

    def __init__(self, workspace: Workspace, handle: Handle) -> None:
        self._workspace = workspace
        self._handle = handle

    def __del__(self) -> None:
        self._workspace.collect(self._handle)

    def free(self) -> None:
        """Gives the tensor up. Its views stay valid. Freeing it again does nothing."""
        self._workspace.free(self._handle)

    @property
    def shape(self) -> tuple[int, ...]:
        """The size of each axis."""
        return tuple(self._info.layout.shape)

    @property
    def strides(self) -> tuple[int, ...]:
        """The distance between neighbours along each axis, in elements."""
        return tuple(self._info.layout.strides)

    @property
    def dtype(self) -> str:
        """Such as "f32"."""
        return DTYPES.name(self._info.layout.dtype)

    @property
    def device(self) -> str:
        """The id of the device that holds it, such as "gpu0"."""
        return self._info.device

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def size(self) -> int:
        """The number of elements."""
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """The size of a download."""
        return self.size * _arrays.storage_dtype(self.dtype).itemsize

    @property
    def T(self) -> "Tensor":  # noqa: N802
        """A view with the axes reversed."""
        return self.permute(reversed(range(self.ndim)))

    @property
    def mT(self) -> "Tensor":  # noqa: N802
        """A view with the last two axes exchanged. Unlike `T`, it never sends a batch early."""
        return self.swap_dims(-2, -1)

    def swap_dims(self, first: SupportsIndex, second: SupportsIndex) -> "Tensor":
        """A view with two axes exchanged."""
        return self._apply(Step(swap_dims=_steps.axes(first, second)))

    def permute(self, *axes: _steps.Integers) -> "Tensor":
        """A view with its axes in this order."""
        return self._apply(Step(permute=_steps.axes(*axes)))

    def expand(self, *shape: _steps.Integers) -> "Tensor":
        """A view broadcast to this shape. -1 keeps a size."""
        return self._apply(Step(expand=_steps.sizes(*shape)))

    def reshape(self, *shape: _steps.Integers) -> "Tensor":
        """A view of this shape if there is one, else a copy. One size may be -1."""
        return self._apply(Step(reshape=_steps.sizes(*shape)))

    def __getitem__(self, key: Any) -> "Tensor":
        """A view, by NumPy's basic indexing."""
        return self._apply(Step(index=_steps.index(key)))

    def contiguous(self) -> "Tensor":
        """The same memory if it is row-major, else a row-major copy."""
        return self._apply(Step(contiguous=True))

    def astype(self, dtype: DTypeLike) -> "Tensor":
        """A row-major copy in another dtype, or in the same."""
        copy = problem_pb2.Elementwise(
            function=problem_pb2.FUNCTION_COPY, output_dtype=_steps.dtype(dtype)
        )
        return self._apply(Step(elementwise=copy))

    def to(self, device: str) -> "Tensor":
        """A row-major copy on a device of the same daemon."""
        return self._apply(Step(copy_to=compute_pb2.CopyTo(device=device)))

    def numpy(self) -> _arrays.Array:
        """Downloads the elements into a new array. bf16 is widened to f32."""
        array = np.empty(self.shape, _arrays.storage_dtype(self.dtype))
        self.read_into(array)
        return _arrays.widen_bf16(array) if self.dtype == "bf16" else array

    def read_into(self, array: _arrays.Array) -> None:
        """Downloads the elements' bits, unconverted, into a row-major array of `nbytes` bytes."""
        if array.nbytes != self.nbytes or array.dtype.hasobject:
            raise errors.InvalidArgumentError(
                f"the tensor has {self.nbytes} bytes, and the array {array.nbytes} of {array.dtype}"
            )
        if not (array.flags.c_contiguous and array.flags.writeable):
            raise errors.InvalidArgumentError("the array must be row-major and writable")
        self._workspace.download(self._handle, array.reshape(-1).view(np.uint8).data)

    def item(self) -> Any:
        """Downloads the only element, as a Python number."""
        if self.size != 1:
            raise errors.InvalidArgumentError(f"a tensor of shape {self.shape} is not one number")
        return self.numpy().item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> _arrays.Array:
        if copy is False:
            raise errors.InvalidArgumentError(
                "a tensor is on a device, so an array of it is a copy"
            )
        return np.asarray(self.numpy(), dtype)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d tensor has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return (self[row] for row in range(len(self)))

    def __copy__(self) -> "Tensor":
        return self

    def __deepcopy__(self, memo: object) -> "Tensor":
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a tensor cannot be pickled: share it by name, or pickle its .numpy()")

    def __repr__(self) -> str:
        if self._handle.refusal is not None or self._handle.info is None:
            return f"<rooftune.Tensor: {self._handle.refusal or 'its batch is not sent yet'}>"
        return f"<rooftune.Tensor {self.dtype} {self.shape} on {self.device}>"

    def __matmul__(self, other: Operand) -> "Tensor":
        return run(self._workspace, Step(matmul=problem_pb2.Matmul()), (self, other))[0]

    def __rmatmul__(self, other: Operand) -> "Tensor":
        return run(self._workspace, Step(matmul=problem_pb2.Matmul()), (other, self))[0]

    def __neg__(self) -> "Tensor":
        return self * -1

    def __add__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "add", (self, other))

    def __radd__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "add", (other, self))

    def __sub__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "subtract", (self, other))

    def __rsub__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "subtract", (other, self))

    def __mul__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "multiply", (self, other))

    def __rmul__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "multiply", (other, self))

    def __truediv__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "divide", (self, other))

    def __rtruediv__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "divide", (other, self))

    def __eq__(self, other: Operand) -> "Tensor":  # type: ignore[override]
        return elementwise(self._workspace, "equal", (self, other))

    def __ne__(self, other: Operand) -> "Tensor":  # type: ignore[override]
        return elementwise(self._workspace, "not_equal", (self, other))

    def __lt__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "less", (self, other))

    def __le__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "less_equal", (self, other))

    def __gt__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "greater", (self, other))

    def __ge__(self, other: Operand) -> "Tensor":
        return elementwise(self._workspace, "greater_equal", (self, other))

    @property
    def _info(self) -> compute_pb2.TensorInfo:
        return self._workspace.resolve(self._handle)

    def _apply(self, step: Step) -> "Tensor":
        return run(self._workspace, step, (self,))[0]


def upload(
    workspace: Workspace, value: ArrayLike, dtype: DTypeLike | None = None, device: str = ""
) -> Tensor:
    """Makes a tensor from an array."""
    array, name = _arrays.as_array(value)
    header = compute_pb2.TensorHeader(
        dtype=DTYPES.value(name), shape=array.shape, convert_to=_steps.dtype(dtype)
    )
    with workspace.batch():
        return Tensor(workspace, workspace.upload(array, header, device))


def _handle_in(workspace: Workspace, tensor: Tensor) -> Handle:
    if tensor._workspace is workspace:
        return tensor._handle
    if tensor._workspace.lost.is_set():
        raise errors.WorkspaceLostError(
            "workspace lost: the tensor's client was closed or its daemon stopped; upload it again"
        )
    raise errors.InvalidArgumentError("the tensor belongs to another client: share it by name")


def run(
    workspace: Workspace,
    step: Step,
    operands: Sequence[Operand] = (),
    outputs: int = 1,
    donated: Sequence[Tensor] = (),
) -> list[Tensor]:
    """Runs one operation. Operands that are arrays go to the device of those that are tensors."""
    handles = [_handle_in(workspace, x) for x in operands if isinstance(x, Tensor)]
    device = next((handle.info.device for handle in handles if handle.info is not None), "")
    with workspace.batch():
        tensors = [
            x if isinstance(x, Tensor) else upload(workspace, x, device=device) for x in operands
        ]
        inputs = [tensor._handle for tensor in tensors]
        made = workspace.add(step, inputs, outputs, [x._handle for x in donated]).outputs
        del tensors  # So the same call frees the uploaded operands.
        return [Tensor(workspace, handle) for handle in made]


def elementwise(
    workspace: Workspace, function: str, operands: Sequence[Operand], donated: Sequence[Tensor] = ()
) -> Tensor:
    """Runs an element-wise function on tensors, arrays and numbers."""
    message = problem_pb2.Elementwise(function=FUNCTIONS.value(function))
    inputs: list[Operand] = []
    for position, operand in enumerate(operands):
        if isinstance(operand, _steps.NUMBER_TYPES):
            message.scalars[position].CopyFrom(_steps.scalar(operand))
        else:
            inputs.append(operand)
    return run(workspace, Step(elementwise=message), inputs, donated=donated)[0]
