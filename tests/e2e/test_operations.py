"""Each kind of operation through the Python client. The kernels' own tests cover their variants."""

import operator

import numpy as np
import pytest

import rooftune
from tests.e2e import oracle
from tests.e2e.oracle import assert_same, small_integers


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("lhs", "rhs"), [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 1, 4, 5), (3, 5, 6))], ids=str
)
def test_matmul_promotes_and_broadcasts(rt, lhs, rhs):
    a, b = small_integers(lhs), small_integers(rhs, seed=1)
    assert_same(a @ rt.upload(b), a @ b)


def test_bf16_matmul_can_give_f32(rt):
    a, b = small_integers((9, 300)) + 3, small_integers((300, 5), seed=1) + 3
    product = rt.matmul(rt.upload(a, "bf16"), rt.upload(b, "bf16"), out_dtype="f32")
    assert_same(product, a @ b)


def test_f32_matmul_keeps_its_whole_mantissa(rt):
    a = normal(64, 64)
    assert_same(rt.matmul(a, np.eye(64, dtype=np.float32)), a)


def test_a_forced_kernel_runs(rt):
    a = small_integers((4, 4))
    with rt.batch(kernels=True) as report:
        product = rt.matmul(a, a, kernel="matmul_naive(group_size=64)")
    assert [(x.kernel_id, x.origin) for x in report.kernels] == [
        ("matmul_naive(group_size=64)", "pinned")
    ]
    assert_same(product, a @ a)


@pytest.mark.parametrize(
    ("fold", "dtype"),
    [
        ("sum", "u8"),
        ("prod", "i8"),
        ("mean", "i16"),
        ("min", "u64"),
        ("max_abs", "f64"),
        ("any", "bool"),
        ("all", "f32"),
    ],
)
def test_reductions_have_numpys_dtypes(rt, fold, dtype):
    array = small_integers((6, 4), oracle.NUMPY_DTYPES[dtype])
    assert_same(rt.reduce(fold, array, -1, keepdims=True), oracle.reduce(fold, array, -1, True))


def test_a_long_sum_is_as_accurate_as_a_pairwise_one(rt):
    array = np.full(1 << 22, 0.1, np.float32)
    assert rt.reduce("sum", array).item() == pytest.approx(array.sum(dtype=np.float64), rel=1e-6)


def test_max_gives_values_with_indices(rt):
    array = small_integers((5, 40))
    array[2, 7] = np.nan
    values, indices = rt.reduce("max", array, axis=1, with_indices=True)
    assert_same(values, array.max(axis=1))
    assert_same(indices, array.argmax(axis=1))


@pytest.mark.parametrize(("k", "largest"), [(0, True), (3, True), (40, False)])
def test_top_k_ranks_nan_highest_and_ties_by_index(rt, k, largest):
    array = small_integers((5, 40))
    array[1, [4, 30]] = np.nan
    expected = oracle.topk(array, k, largest=largest)
    for got, want in zip(rt.topk(array, k, largest=largest), expected, strict=True):
        assert_same(got, want)


@pytest.mark.parametrize("function", [operator.add, operator.le, operator.ne])
def test_operators_take_arrays_and_numbers_on_either_side(rt, function):
    a, b = small_integers((3, 1)), small_integers(4, seed=1)
    assert_same(function(b, rt.upload(a)), function(b, a))
    assert_same(function(2, rt.upload(a)), function(2, a))


def test_transcendental_functions(rt):
    x = normal(100)
    result = rt.minimum(rt.tanh(x), rt.rsqrt(rt.exp(x)))
    np.testing.assert_allclose(result, np.minimum(np.tanh(x), 1 / np.sqrt(np.exp(x))), rtol=2e-6)


def test_mask_where_writes_only_over_what_nothing_else_refers_to(rt):
    array, mask = small_integers((4, 6)), small_integers((4, 6), seed=1) > 0
    with rt.batch() as report:
        x, viewed, shared, value = (rt.upload(array * factor) for factor in (1, 1, 1, 2))
        view = viewed[1]
        rt.share("in place", shared)
        results = [
            rt.mask_where(x, mask, value),
            rt.mask_where(viewed, mask, value, donate=viewed),
            rt.mask_where(shared, mask, value, donate=shared),
            rt.mask_where(x, mask, value, donate=value),
        ]
    assert report.strategies == ["readonly", "readonly", "readonly", "inplace_rhs"]
    for result in results:
        assert_same(result, np.where(mask, 2 * array, array))
    assert_same(view, array[1])
    assert_same(rt.open("in place"), array)
    with pytest.raises(rooftune.InvalidArgumentError, match="donated"):
        value.numpy()
    rt.unshare("in place")


BAD_CALLS = {
    "2x3": lambda rt, x: x @ x,
    "f32.*f64|f64.*f32": lambda rt, x: x + np.ones(3),
    "5": lambda rt, x: x + np.ones(5, np.float32),
    "axis.* 2": lambda rt, x: rt.reduce("sum", x, axis=2),
    "median": lambda rt, x: rt.reduce("median", x),
    "4": lambda rt, x: rt.topk(x, k=4),
    "bool": lambda rt, x: rt.mask_where(x, x, 0),
    "7": lambda rt, x: x.reshape(7),
    "9": lambda rt, x: x[9],
    "step": lambda rt, x: x[::0],
    "list": lambda rt, x: x[[0, 1]],
    "f8": lambda rt, x: x.astype("f8"),
    "complex": lambda rt, x: rt.upload(np.ones(2, complex)),
    "object": lambda rt, x: rt.upload([None]),
    "8": lambda rt, x: rt.upload(np.ones([1] * 9)),
    "-1": lambda rt, x: rt.empty((2, -1)),
    "300": lambda rt, x: rt.empty(2, "u8") + 300,
    "no_such_routine": lambda rt, x: rt.matmul(x, x.T, kernel="no_such_routine"),
    "f33": lambda rt, x: rt.best_kernel("matmul f33 2x2 2x2"),
    "budget": lambda rt, x: rt.tune("sum f32 8", budget_s=-1),
}


@pytest.mark.parametrize(("named", "call"), BAD_CALLS.items(), ids=list(BAD_CALLS))
def test_bad_input_names_the_value_and_harms_nothing(rt, named, call):
    array = small_integers((2, 3))
    x = rt.upload(array)
    with pytest.raises(rooftune.InvalidArgumentError, match=named):
        call(rt, x)
    assert_same(x, array)
