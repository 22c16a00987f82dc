"""The 8-bit floats against ml_dtypes, and products of 8-bit operands."""

import ml_dtypes
import numpy as np
import pytest

import rooftune
from tests.e2e.oracle import assert_same, small_integers

FLOATS = {"f8e4m3": ml_dtypes.float8_e4m3fn, "f8e5m2": ml_dtypes.float8_e5m2}
each_float = pytest.mark.parametrize("name", FLOATS)
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def every_value(name):
    return np.arange(256, dtype=np.uint8).view(FLOATS[name])


def bits_of(tensor):
    bits = np.empty(tensor.shape, np.uint8)
    tensor.read_into(bits)
    return bits


def assert_equal_values(tensor, expected):
    actual, expected = tensor.numpy(), expected.astype(tensor.dtype.numpy)
    np.testing.assert_array_equal(actual, expected)
    zeros = expected == 0
    np.testing.assert_array_equal(np.signbit(actual[zeros]), np.signbit(expected[zeros]))


@each_float
def test_every_value_moves_and_widens(rt, name):
    values = every_value(name)
    tensor = rt.upload(values)
    assert tensor.dtype == name
    assert tensor.dtype == FLOATS[name]
    assert_same(bits_of(tensor[::-1]), values.view(np.uint8)[::-1])
    assert_equal_values(tensor, values)
    assert_equal_values(tensor.astype("f32"), values)
    assert_equal_values(tensor.astype("bf16"), values)
    info, expected = rt.xp.finfo(tensor), ml_dtypes.finfo(FLOATS[name])
    assert (info.eps, info.max) == (float(expected.eps), float(expected.max))


@each_float
def test_casts_round_and_overflow_as_ml_dtypes_does(rt, name):
    exact = np.unique(every_value(name).astype(np.float32))
    ties = (exact[1:] + exact[:-1]) / 2
    special = np.float32([464, 465, 500, 61439, 61440, 1e30, 1e-30, 1e-45, np.inf, np.nan, 0])
    edges = np.concatenate([exact, ties, special, -special])
    values = np.concatenate([edges, np.nextafter(edges, -np.inf), np.nextafter(edges, np.inf)])
    assert_same(bits_of(rt.upload(values).astype(name)), values.astype(FLOATS[name]).view(np.uint8))
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_equal_values(rt.upload(halves, name), halves.astype(FLOATS[name]))
    integers = np.arange(-600, 600, dtype=np.int32)
    assert_equal_values(rt.upload(integers).astype(name), integers.astype(FLOATS[name]))
    assert_equal_values(rt.full(1, 500, name), np.float32([500]).astype(FLOATS[name]))


@each_float
def test_arithmetic_rounds_each_step(rt, name):
    values = every_value(name)
    x, y = rt.upload(values[:, None]), rt.upload(values)
    with rt.batch():
        result = x * y + y
    assert_equal_values(result, values[:, None] * values + values)


@each_float
def test_a_product_is_right_for_every_value(rt, name):
    column = every_value(name)[:, None].repeat(16, axis=1)
    row = np.full((3, 16), 2, FLOATS[name])
    expected = column.astype(np.float32) @ row.astype(np.float32).T
    assert_same(rt.upload(column) @ rt.upload(row).mT, expected)


def test_scales_fuse_into_the_product(rt):
    a, b = small_integers((40, 300), seed=1), small_integers((50, 300), seed=2)
    rows, columns = np.float32(2 ** small_integers((40, 1))), np.float32(2 ** small_integers(50))
    a8, b8 = rt.upload(a, "f8e4m3"), rt.upload(b, "f8e4m3")
    with rt.batch(kernels=True) as report:
        scaled = (a8 @ b8.mT * rows * columns * 0.5).astype("bf16")
    assert len(report.kernels) == 1
    expected = (a @ b.T * rows * columns * 0.5).astype(ml_dtypes.bfloat16)
    assert_equal_values(scaled, expected)
    assert_equal_values(rt.matmul(a8, b8.mT, out_dtype="bf16"), (a @ b.T).astype(expected.dtype))


def test_a_long_sum_is_kept_in_f32(rt):
    generator = np.random.default_rng(1)
    a, b = generator.random((2, 16, 16384)).astype(FLOATS["f8e4m3"])
    exact = a.astype(np.float64) @ b.astype(np.float64).T
    np.testing.assert_allclose((rt.upload(a) @ rt.upload(b).mT).numpy(), exact, rtol=2**-11)


def test_i8_products_are_exact_in_i32(rt):
    a, b = np.random.default_rng(1).integers(-128, 128, (2, 33, 5000), np.int8)
    a[0] = b[0] = -128  # The sum needs 27 bits.
    b[0, 0] = 1
    x, w = rt.upload(a), rt.upload(b)
    assert_same(rt.matmul(x, w.mT, out_dtype="i32"), a.astype(np.int32) @ b.T.astype(np.int32))
    assert_same(x @ w.mT, a @ b.T)


def test_reductions_and_selection(rt):
    values = small_integers((5, 700)) * 64
    x = rt.upload(values, "f8e4m3")
    assert_same(x.max(1), values.max(1))
    assert_same(rt.topk(x, 3)[0], np.sort(values)[:, :-4:-1])
    assert_same(x.sum(1, "f32"), values.sum(1))
    assert_same(x[np.array([4, 0])], values[[4, 0]])


@pytest.mark.parametrize(
    ("compute", "cause"),
    [
        (lambda rt, x: rt.matmul(x, x, out_dtype="f8e4m3"), "expected f32 or f16 or bf16"),
        (lambda rt, x: x @ x.astype("f8e5m2"), "never promoted: cast one of f8e4m3 and f8e5m2"),
        (lambda rt, x: x * rt.full(2, 1, "f32"), "never promoted"),
        (lambda rt, x: x.sum(), "ask for a wider output"),
        (lambda rt, x: rt.cumulative_sum(x, 0), "ask for f32"),
        (lambda rt, x: rt.attention(x, x, x), "f8e4m3"),
    ],
)
def test_refusals_name_the_cause(rt, compute, cause):
    with pytest.raises(rooftune.InvalidArgumentError, match=cause):
        compute(rt, rt.empty((2, 2), "f8e4m3"))


def test_each_has_a_peak_of_its_own(rt):
    device = next(x for x in rt.devices(wait_for_roofline=True) if x.id == rt.device)
    assert all(device.roofline.peaks.get(name, 0) > 0 for name in (*FLOATS, "i8"))
