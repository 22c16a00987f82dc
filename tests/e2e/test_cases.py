"""Inputs that other tuners got wrong."""

import numpy as np
import pytest

import rooftune
from tests.e2e.oracle import assert_same

NAN, INF = np.nan, np.inf


def ones(*shape):
    return np.ones(shape, np.float32)


def test_a_keys_winner_serves_its_other_members(rt):
    rt.tune("matmul f32 1x64 64x256", budget_s=2)
    assert_same(rt.matmul(ones(1, 48), ones(48, 256)), 48 * ones(1, 256))


def test_a_winner_for_aligned_operands_is_not_run_on_unaligned_ones(rt):
    rt.tune("matmul f32 512x128 128x8", budget_s=2)
    assert_same(rt.matmul(ones(512, 128), ones(128, 7)), 128 * ones(512, 7))
    assert_same(rt.upload(ones(512, 130))[:, :128] @ ones(128, 8), 128 * ones(512, 8))


def test_a_product_reads_nothing_around_its_operands(rt):
    def ones_among_nan(rows, columns):
        padded = np.pad(ones(rows, columns), 8, constant_values=NAN)
        return rt.upload(padded)[8:-8, 8:-8]

    assert_same(ones_among_nan(4096, 104) @ ones_among_nan(104, 208), 104 * ones(4096, 208))


def test_a_batch_may_outgrow_a_grid_dimension(rt):
    assert_same(rt.matmul(ones(70000, 2, 2), ones(70000, 2, 2)), 2 * ones(70000, 2, 2))


def test_drifting_sizes_start_one_job(start_daemon):
    with start_daemon("--policy", "background").connect() as rt:
        for length in range(600, 701):
            assert_same(rt.reduce("sum", ones(64, length), axis=1), length * ones(64))
        assert len(rt.jobs()) == 1


def test_f16_accumulates_in_f32(rt):
    assert_same(rt.reduce("mean", np.full(1024, 100, np.float16)), np.float16(100))


def test_a_fold_of_a_permuted_view(rt):
    view = rt.upload(np.arange(1024, dtype=np.float32)).reshape(2, 2, 256).permute(1, 2, 0)
    assert_same(rt.reduce("mean", view, axis=(0, 1)), np.float32([255.5, 767.5]))


@pytest.mark.parametrize(
    ("fold", "values", "index"),
    [("argmax", [3, NAN, NAN], 1), ("argmin", [3, NAN, NAN], 1), ("argmax", [-INF, -INF], 0)],
)
def test_arg_reductions_take_the_first_nan_or_tie(rt, fold, values, index):
    assert_same(rt.reduce(fold, np.float32(values)), np.int64(index))


def test_empty_axes(rt):
    assert_same(rt.reduce("sum", ones(3, 0), axis=1), np.zeros(3, np.float32))
    assert_same(rt.reduce("sum", ones(0, 3), axis=1), ones(0))
    assert_same(rt.matmul(ones(3, 0), ones(0, 2)), np.zeros((3, 2), np.float32))
    assert_same(rt.matmul(ones(0, 8), ones(8, 7)), ones(0, 7))
    assert_same(rt.matmul(ones(7, 8), ones(8, 0)), ones(7, 0))
    with pytest.raises(rooftune.InvalidArgumentError, match="max"):
        rt.reduce("max", ones(3, 0), axis=1)


def test_top_k_may_outgrow_local_memory(rt):
    _, indices = rt.topk(np.arange(4096, dtype=np.float32), k=13)
    assert_same(indices, np.arange(4095, 4082, -1))


def test_the_mask_may_be_the_largest_operand(rt):
    x, value = rt.upload(ones(1, 1)), rt.upload(9 * ones(1, 1))
    result = rt.mask_where(x, np.eye(2, dtype=bool), value, donate=[x, value])
    assert_same(result, np.float32([[9, 1], [1, 9]]))


def test_an_operation_in_place_on_a_new_key_is_applied_once(rt):
    array = np.arange(35, dtype=np.float32).reshape(5, 7)
    with rt.batch(policy="wait") as report:
        x = rt.upload(array)
        result = rt.mask_where(x, array > 20, x * 2, donate=x)
    assert report.strategies == ["inplace_lhs"]
    assert_same(result, np.where(array > 20, array * 2, array))
