"""NumPy arrays to and from the wire's row-major, little-endian bytes."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from rooftune._enums import DTYPES
from rooftune.errors import InvalidArgumentError

Array = NDArray[Any]


def dtype_name(dtype: DTypeLike) -> str:
    """Our name for a dtype, given ours ("i8" has 8 bits) or NumPy's (np.int8, "float32")."""
    if isinstance(dtype, str) and dtype in DTYPES:
        return dtype
    try:
        numpy_name = dtype if isinstance(dtype, str) else np.dtype(dtype).name
    except TypeError as error:
        raise InvalidArgumentError(f"{dtype!r} is not a dtype") from error
    name = numpy_name.replace("float", "f").replace("uint", "u").replace("int", "i")
    DTYPES.value(name if name in DTYPES else numpy_name)
    return name


def storage_dtype(name: str) -> np.dtype[Any]:
    """How NumPy holds the bits of one of our dtypes. It has no bf16, so that is a uint16."""
    if name == "bool":
        return np.dtype(np.bool_)
    if name == "bf16":
        return np.dtype("<u2")
    return np.dtype(f"<{name[0]}{int(name[1:]) // 8}")


def as_array(value: ArrayLike) -> tuple[Array, str]:
    """An array that holds `value`, without a copy if it is one, and our name for its dtype."""
    if np.ma.is_masked(value):
        raise InvalidArgumentError("a tensor has no mask: pass the masked array's .filled(value)")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidArgumentError(f"the operand is not an array: {error}") from error
    name = dtype_name(array.dtype)
    return (array.view(np.uint16) if name == "bf16" else array), name


def chunks(array: Array, name: str, chunk_bytes: int) -> Iterator[memoryview]:
    """The array's wire bytes in pieces, each valid until the next is taken.

    An array that is already in wire order is not copied, and any other only a piece at a time.
    """
    wire = storage_dtype(name)
    if array.flags.c_contiguous and array.dtype == wire:
        data = array.reshape(-1).view(np.uint8).data
        for start in range(0, len(data), chunk_bytes):
            yield data[start : start + chunk_bytes]
        return
    pieces: Any = np.nditer(
        array,
        flags=["external_loop", "buffered", "zerosize_ok"],
        op_dtypes=[wire],
        order="C",
        buffersize=chunk_bytes // wire.itemsize,
    )
    for piece in pieces:
        yield np.ascontiguousarray(piece).view(np.uint8).data


def wire_bytes(array: Array, name: str) -> bytes:
    """All of a small array's wire bytes."""
    return array.astype(storage_dtype(name), copy=False).tobytes()


def widen_bf16(bits: Array) -> Array:
    """The f32 values of bf16 bits."""
    wide = bits.astype(np.uint32)
    wide <<= np.uint32(16)
    return wide.view(np.float32)
