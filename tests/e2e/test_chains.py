"""Seeded chains of views and operations, each step compared with NumPy.

Values are small integers, so every result is exact. On a CPU each new kernel takes a second to
compile; ROOFTUNE_TEST_CHAINS sets how many chains of operations run.
"""

import math
import os
import random

import numpy as np
import pytest

from tests.e2e import oracle

CHAINS = int(os.environ.get("ROOFTUNE_TEST_CHAINS", "8"))
SIZES = [1, 2, 3, 4, 7, 8, 16, 33]
MAX_ELEMENTS = 50_000
EXACT_LIMIT = 2048  # f16 holds every integer up to this.


class Chain:
    """A tensor and the array that it should equal. Each step returns the next pair."""

    def __init__(self, rt, seed, dtypes):
        self.rt = rt
        self.random = random.Random(seed)
        shape = self.random.choices(SIZES, k=self.random.randint(2, 4))
        self.array = self.values(shape, oracle.NUMPY_DTYPES[self.random.choice(dtypes)])
        self.tensor = rt.upload(self.array)
        self.history = [f"{self.array.dtype}{shape}"]

    def take(self, steps):
        step = self.random.choice(steps if self.array.ndim > 0 else [Chain.expand])
        self.tensor, expected = step(self)
        self.array = np.asarray(expected)
        self.history.append(f"{step.__name__} {self.tensor.shape} {self.tensor.strides}")
        np.testing.assert_array_equal(self.tensor, self.array, str(self.history), strict=True)

    def values(self, shape, dtype=None):
        return oracle.small_integers(shape, dtype or self.array.dtype, self.random.getrandbits(32))

    def axis(self):
        return self.random.randrange(-self.array.ndim, self.array.ndim)

    def broadcastable(self):
        kept = self.array.shape[self.random.randint(0, self.array.ndim) :]
        return [self.random.choice([size, size, 1]) for size in kept]

    def operand(self, shape, dtype=None):
        """A tensor and its array, stored in reverse order half of the time."""
        array = self.values(shape, dtype)
        return self.rt.upload(array.T).T if self.random.random() < 0.5 else array, array

    def swap_dims(self):
        axes = self.axis(), self.axis()
        return self.tensor.swap_dims(*axes), self.array.swapaxes(*axes)

    def permute(self):
        axes = self.random.sample(range(self.array.ndim), self.array.ndim)
        return self.tensor.permute(axes), self.array.transpose(axes)

    def expand(self):
        shape = self.array.shape
        if self.array.size < MAX_ELEMENTS:
            shape = [self.random.choice([1, 3]) if size == 1 else size for size in shape]
            shape = [2, *shape] if len(shape) < 5 else shape
        return self.tensor.expand(shape), np.broadcast_to(self.array, shape)

    def index(self):
        def subscript(size):
            start, stop = self.random.randrange(size), -self.random.randint(1, size) + size + 1
            step = self.random.choice([1, 2, -1, -3])
            whole = slice(None, None, step)
            return self.random.choice([whole, whole, slice(start, None, step), slice(stop), -stop])

        key = [subscript(size) for size in self.array.shape[: self.random.randint(1, 4)]]
        if self.array.ndim < 5 and self.random.random() < 0.3:
            key.insert(self.random.randrange(len(key)), None)
        return self.tensor[(*key, ...)], self.array[(*key, ...)]

    def reshape(self):
        shape = self.array.shape
        cut = self.random.randrange(len(shape))
        shape = [*shape[:cut], math.prod(shape[cut : cut + 2]), *shape[cut + 2 :]]
        if shape[cut] % 2 == 0 and len(shape) < 5:
            shape[cut : cut + 1] = [-1, 2]
        return self.tensor.reshape(shape), self.array.reshape(shape)

    def contiguous(self):
        return self.tensor.contiguous(), self.array

    def matmul(self):
        rhs, array = self.operand([self.array.shape[-1], self.random.choice(SIZES)])
        return self.tensor @ rhs, self.array @ array

    def reduce(self):
        fold = self.random.choice(["sum", "sum", "max", "min", "max_abs", "argmax", "argmin"])
        axis = self.random.choice([self.axis(), self.axis(), None])
        if not fold.startswith("arg") and self.array.ndim > 2 and self.random.random() < 0.5:
            axis = tuple(self.random.sample(range(self.array.ndim), 2))
        keepdims = self.random.random() < 0.5
        wide = self.array.astype(np.float32) if self.array.dtype == np.float16 else self.array
        expected = oracle.reduce(fold, wide, axis, keepdims)
        expected = expected.astype(oracle.reduce(fold, self.array, axis).dtype)
        return self.rt.reduce(fold, self.tensor, axis, keepdims), expected

    def topk(self):
        axis, largest = self.axis(), self.random.random() < 0.5
        k = self.random.randint(1, self.array.shape[axis])
        values, indices = self.rt.topk(self.tensor, k, axis, largest)
        expected = oracle.topk(self.array, k, axis, largest)
        oracle.assert_same(indices, expected[1])
        return values, expected[0]

    def arithmetic(self):
        other, array = self.operand(self.broadcastable())
        if self.random.random() < 0.5:
            return other - self.tensor, array - self.array
        return self.rt.maximum(self.tensor, other), np.maximum(self.array, array)

    def mask_where(self):
        mask, mask_array = self.operand(self.broadcastable(), np.bool_)
        value, array = self.random.choice([(2, 2), self.operand(self.broadcastable())])
        result = self.rt.mask_where(self.tensor, mask, value, donate=self.tensor)
        return result, np.where(mask_array, array, self.array)


VIEWS = [Chain.swap_dims, Chain.permute, Chain.expand, Chain.index, Chain.index, Chain.reshape]
OPERATIONS = [Chain.matmul, Chain.reduce, Chain.topk, Chain.arithmetic, Chain.mask_where]


@pytest.mark.parametrize("seed", range(30))
def test_views(rt, seed):
    chain = Chain(rt, seed, ["f32"])
    for _ in range(8):
        chain.take([*VIEWS, Chain.contiguous])


@pytest.mark.parametrize("seed", range(CHAINS))
def test_views_and_operations(rt, seed):
    chain = Chain(rt, seed, ["f32", "f32", "f64", "f16", "i32", "i64"])
    for _ in range(3):
        chain.take(VIEWS)
        chain.take(VIEWS)
        chain.take(OPERATIONS)
        if np.abs(chain.array).max() > EXACT_LIMIT:
            break
