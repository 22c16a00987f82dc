"""Python arguments as Step messages. The daemon validates what they mean."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import DTypeLike

from rooftune._arrays import dtype_name
from rooftune._enums import DTYPES
from rooftune.errors import InvalidArgumentError
from rooftune.v1 import compute_pb2, problem_pb2

Number = bool | int | float | np.bool_ | np.integer[Any] | np.floating[Any]
NUMBER_TYPES = (bool, int, float, np.bool_, np.integer, np.floating)
Integers = SupportsIndex | Iterable[SupportsIndex]

_I64_MAX = 2**63 - 1


def integer(value: Any, what: str, bits: int = 64) -> int:
    """An argument that must be an integer, and fit its field."""
    try:
        number = operator.index(value)
    except TypeError as error:
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}") from error
    if not -(2 ** (bits - 1)) <= number < 2 ** (bits - 1):
        raise InvalidArgumentError(f"{what} of {number} is out of range")
    return number


def _flat(values: Sequence[Any]) -> Sequence[Any]:
    """Lets f(2, 3) and f((2, 3)) mean the same."""
    return list(values[0]) if len(values) == 1 and np.iterable(values[0]) else values


def sizes(*values: Integers) -> compute_pb2.Sizes:
    """A shape."""
    return compute_pb2.Sizes(sizes=[integer(size, "a size") for size in _flat(values)])


def axes(*values: Integers) -> problem_pb2.Axes:
    """A list of axes."""
    return problem_pb2.Axes(axes=[integer(axis, "an axis", bits=32) for axis in _flat(values)])


def dtype(value: DTypeLike | None) -> Any:
    """A DType, unspecified for None."""
    return DTYPES.value(None if value is None else dtype_name(value))


def scalar(value: Number) -> problem_pb2.Scalar:
    """A number that takes the dtype of the tensor beside it."""
    if isinstance(value, bool | np.bool_):
        return problem_pb2.Scalar(truth=bool(value))
    if isinstance(value, float | np.floating):
        return problem_pb2.Scalar(real=float(value))
    if _I64_MAX < int(value) < 2**64:
        return problem_pb2.Scalar(natural=int(value))
    return problem_pb2.Scalar(integer=integer(value, "a scalar"))


def _slice_bound(value: Any) -> int | None:
    if isinstance(value, int):  # Python clamps bounds of any size.
        return max(-_I64_MAX, min(value, _I64_MAX))
    return None if value is None else integer(value, "a slice's bound")


def _subscript(entry: Any) -> compute_pb2.Subscript:
    if entry is None:
        return compute_pb2.Subscript(new_axis=True)
    if entry is Ellipsis:
        return compute_pb2.Subscript(ellipsis=True)
    if isinstance(entry, slice):
        start, stop, step = map(_slice_bound, (entry.start, entry.stop, entry.step))
        return compute_pb2.Subscript(slice=compute_pb2.Slice(start=start, stop=stop, step=step))
    if isinstance(entry, int | np.integer) and not isinstance(entry, bool):
        return compute_pb2.Subscript(at=integer(entry, "an index"))
    raise InvalidArgumentError(
        f"a tensor is indexed by integers, slices, None and ..., not by a {type(entry).__name__}"
    )


def index(key: Any) -> compute_pb2.Index:
    """What stands between square brackets."""
    entries = key if isinstance(key, tuple) else (key,)
    return compute_pb2.Index(subscripts=[_subscript(entry) for entry in entries])
