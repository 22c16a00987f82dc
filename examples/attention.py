"""A causal self-attention block, sent as one call. Only its output leaves the device."""

import math

import numpy as np

import rooftune
from rooftune import Tensor


class Attention:
    """Keeps its weights and mask on the device."""

    def __init__(self, rt: rooftune.Client, weights: Tensor, heads: int, length: int) -> None:
        """`weights` is 4 x width x width: the query, key, value and output projections."""
        self._rt = rt
        self._query, self._key, self._value, self._output = weights
        self._heads = heads
        self._length = length
        self._head_width = weights.shape[-1] // heads
        self._future = rt.upload(np.triu(np.ones((length, length), bool), 1))

    def __call__(self, x: Tensor) -> Tensor:
        """Maps batch x length x width to the same."""
        rt = self._rt
        with rt.batch():
            query, key, value = (self._split(x @ w) for w in (self._query, self._key, self._value))
            scores = query @ key.mT / math.sqrt(self._head_width)
            scores = rt.mask_where(scores, self._future, -math.inf, donate=scores)
            weights = rt.exp(scores - rt.reduce("max", scores, axis=-1, keepdims=True))
            mixed = weights @ value / rt.reduce("sum", weights, axis=-1, keepdims=True)
            joined = mixed.swap_dims(1, 2).reshape(-1, self._length, self._heads * self._head_width)
            return joined @ self._output

    def _split(self, x: Tensor) -> Tensor:
        """A view of batch x heads x length x head width."""
        return x.reshape(-1, self._length, self._heads, self._head_width).swap_dims(1, 2)


def main() -> None:
    batch, length, width, heads = 2, 128, 256, 4
    generator = np.random.default_rng(0)
    with rooftune.connect() as rt:
        weights = rt.upload(generator.standard_normal((4, width, width)) / math.sqrt(width), "f32")
        attention = Attention(rt, weights, heads, length)
        x = rt.upload(generator.standard_normal((batch, length, width)), "f32")
        with rt.batch(kernels=True) as report:
            y = attention(x)
        for choice in report.kernels:
            print(f"{choice.problem}: {choice.kernel_id} ({choice.origin})")
        print(f"calls: {report.calls}; output: {y}; its spread: {y.numpy().std():.3f}")


if __name__ == "__main__":
    main()
