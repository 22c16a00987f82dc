"""The torch.compile back end: what crosses the wire, mutation, changing shapes and fallbacks."""

import gc
import warnings

import numpy as np
import pytest

import rooftune
from tests.e2e.torch_support import STRICT, backend, compiled, inference, torch, traffic  # noqa: F401

pytestmark = STRICT
assert_close = torch.testing.assert_close
SHAPE = (96, 1024)  # So large that only a sample of it is compared.
BYTES = 4 * 96 * 1024


class Scale(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.randn(SHAPE))

    def forward(self, x):
        return x * self.weight[-1]


def test_weights_cross_the_wire_once(traffic):  # noqa: F811
    model, x = Scale(), torch.randn(1024)
    run = compiled(model)
    first = run(x)
    assert traffic.sent == BYTES + x.nbytes
    traffic.reset()
    assert_close(run(2 * x), model(2 * x))
    assert (traffic.calls, traffic.sent) == (["Execute"], x.nbytes)
    assert_close(first, model(x))

    traffic.reset()
    assert_close(compiled(lambda x: model(x)[None])(x)[0], model(x))  # Another graph shares them.
    assert traffic.sent == x.nbytes


CHANGES = {
    "one element": lambda model: model.weight[-1, 7].add_(1),
    "state dict": lambda model: model.load_state_dict(Scale().state_dict()),
    "through data": lambda model: model.weight.data.mul_(2),
    "new data": lambda model: setattr(model.weight, "data", torch.randn(SHAPE)),
    "new parameter": lambda model: setattr(model, "weight", Scale().weight),
    "through numpy": lambda model: model.weight.detach().numpy().put(-7, 5),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_weight_is_sent_again(change, traffic):  # noqa: F811
    model, x = Scale(), torch.randn(1024)
    run = compiled(model)
    run(x)
    CHANGES[change](model)
    assert_close(run(x), model(x))
    traffic.reset()
    assert_close(run(x), model(x))
    assert traffic.sent == x.nbytes


def test_a_run_with_stale_weights_leaves_no_trace():
    class Log(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("shift", torch.tensor([0]))

        def forward(self, table, totals, index):
            totals += table[index + self.shift]
            return totals.sum()

    model, table, totals = Log(), torch.arange(4.0), torch.zeros(1)
    run = compiled(model)
    run(table, totals, torch.tensor([1]))
    model.shift -= 10
    assert run(table, totals, torch.tensor([12])) == 3  # Out of range with the old shift.
    assert totals.tolist() == [3]


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_appending_gives_the_elements_and_layout_of_cat(axis):
    def append(cache, row):
        return torch.cat([cache, (2 * row).mT], axis)

    run, shape = compiled(append), [3, 4, 4]
    for cache in (torch.randn(shape), torch.randn(shape).mT, torch.randn(3, 4, 8)[..., ::2]):
        row = torch.randn(shape)
        assert_close(run(cache, row), append(cache, row), check_stride=True)


def test_changes_are_seen_in_inference_mode():
    with torch.inference_mode():
        model, x = Scale(), torch.randn(1024)
        run = compiled(model)
        run(x)
        model.weight[-1, 7] += 1
        assert_close(run(x), model(x))


def test_a_large_input_is_sent_again_only_if_it_changed(traffic):  # noqa: F811
    array = np.ones(SHAPE, np.float32)
    x, run = torch.from_numpy(array), compiled(lambda x: x[-1] * x[0])
    run(x)
    traffic.reset()
    run(x)
    assert traffic.sent == 0
    array[-1, 7] = 5
    assert run(x)[7] == 5


def test_two_models_share_a_graph_but_not_weights():
    x, models = torch.randn(1024), [Scale(), Scale()]
    run = compiled(lambda model, x: model(x))
    for model in models * 2:
        assert_close(run(model, x), model(x))


def test_a_deleted_model_frees_the_device(start_daemon):
    daemon = start_daemon("--policy", "never", "--memory-limit", "1MiB")
    x = torch.randn(1024)
    for _ in range(6):
        model = Scale()
        assert_close(compiled(model, options={"address": daemon.address})(x), model(x))
        del model
        gc.collect()


def test_a_restart_of_the_daemon_is_survived(start_daemon):
    daemon = start_daemon("--policy", "never")
    model, x = Scale(), torch.randn(1024)
    run = compiled(model, options={"address": daemon.address})
    run(x)
    daemon.restart()
    assert_close(run(x), model(x))


def by_index_copy(cache, position, row):
    cache.index_copy_(1, position, row.expand(2, 1, -1))


def by_layer(cache, position, row):
    for layer in range(2):
        cache[layer][position] = row


def by_slice(cache, position, row):
    cache[1, 3:4] = row


@pytest.mark.parametrize("write", [by_index_copy, by_layer, by_slice])
def test_only_the_changed_part_of_a_cache_is_sent(write, traffic):  # noqa: F811
    def step(cache, position, x):
        write(cache, position, x * x)
        return cache[1, 3] * x

    ours, theirs, run = torch.zeros(2, *SHAPE), torch.zeros(2, *SHAPE), compiled(step)
    for i in range(6):
        position, x = torch.tensor([i]), torch.randn(1024)
        if i == 4:  # The host writes to it too.
            ours[1, 3, 5] = theirs[1, 3, 5] = 9
        traffic.reset()
        assert_close(run(ours, position, x), step(theirs, position, x))
        assert_close(ours, theirs)
        assert traffic.received < 3 * x.nbytes + 100
        assert i in (0, 4) or (traffic.calls == ["Execute"] and traffic.sent <= x.nbytes + 8)


def test_mutations_and_aliases_are_as_in_pytorch():
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old * old)
        y = (a * b).view(32, 32).t()
        return a[1:], y, y[0]

    ours = [torch.randn(1024), torch.randn(1024)]
    theirs = [x.clone() for x in ours]
    results, expected = compiled(swap)(*ours), swap(*theirs)
    for each in (results, expected):
        each[0].zero_()
        each[2].zero_()
    assert_close([*results, *ours], [*expected, *theirs], check_stride=True)


def test_a_growing_cache_needs_no_new_trace(traffic):  # noqa: F811
    def step(keys, mask, q):
        keys = torch.cat([keys, q], -2)
        visible = mask[torch.arange(keys.shape[-2])].view(1, 1, 1, -1)
        return keys, torch.nn.functional.scaled_dot_product_attention(q, keys, keys, visible)

    run, keys, traced_at = compiled(step), torch.randn(1, 2, 245, 16), []
    for length in range(246, 266):
        inputs = keys, torch.rand(length) < 0.8, torch.randn(1, 2, 1, 16)
        traffic.reset()
        results = run(*inputs)
        assert_close(results, step(*inputs))
        if "CompileFunction" in traffic.calls:
            traced_at.append(length)
        else:
            assert traffic.calls == ["Execute"]
            assert traffic.sent + traffic.received < 2000
        keys = results[0]
    # Dynamo's graph for fixed sizes, its graph for any, and then a capacity of 512.
    assert traced_at == [246, 247, 257]
    assert_close(run(*inputs), step(*inputs))  # An earlier cache is still valid.


def test_padding_never_reaches_a_result():
    def step(rows, row):
        rows = torch.cat([rows, row])
        return rows, rows[-1] * rows[-2], rows.flip(0).clone()

    run, rows = compiled(step, dynamic=True), torch.randn(2, 1024)
    for _ in range(3):
        inputs = rows, torch.randn(1, 1024)
        results = run(*inputs)
        assert_close(results, step(*inputs))
        rows = results[0]


def test_a_missing_operator_runs_in_pytorch_with_one_warning():
    def function(x):
        y = x * x
        return torch.lgamma(torch.lgamma(y)[1:] * y[1:]) * y[1:]

    x, run = torch.randn(1025), compiled(function)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for each in (x, x + 1, x[:-1]):
            assert_close(run(each), function(each))
    (warning,) = [str(x.message) for x in caught if x.category is backend.FallbackWarning]
    assert "aten.lgamma" in warning

    explanation = backend.explain(function, x)
    assert explanation.fallbacks == ["aten.lgamma.default"]
    assert [len(function.kernels) for function in explanation.functions] == [1, 1, 1]
    assert "In PyTorch: aten.lgamma.default" in str(explanation)


def test_shapes_that_depend_on_data():
    def function(x):
        positive = x[x > 0]
        return positive * positive

    run = compiled(function, fullgraph=True)
    with pytest.warns(backend.FallbackWarning, match="aten.index"):
        run(torch.randn(1024))
    for x in (torch.randn(1024), -torch.ones(1024)):
        assert_close(run(x), function(x))


def test_gradients_are_left_to_pytorch():
    model, x = Scale(), torch.randn(1024)
    with torch.enable_grad(), pytest.warns(backend.FallbackWarning, match="needs gradients"):
        compiled(model)(x).sum().backward()
    assert_close(model.weight.grad[-1], x)


@pytest.mark.parametrize("index", [-1, 96])
def test_an_index_out_of_range_is_an_error(index):
    table = torch.nn.Embedding(*SHAPE)
    run = compiled(table)
    with pytest.raises(rooftune.Error, match="range"):
        run(torch.tensor([index]))
    assert_close(run(torch.tensor([95])), table.weight[95:])


def test_an_unknown_option_is_refused():
    with pytest.raises(Exception, match="unknown option 'adress': expected one of address"):
        compiled(Scale(), options={"adress": "x"})(torch.randn(1024))


def test_a_large_mask_that_keeps_everything_is_dropped(daemon):
    def attend(x):
        mask = (torch.arange(128) >= 0)[:, None].expand(2, 1, 128, 128)
        return torch.nn.functional.scaled_dot_product_attention(x, x, x, mask)

    x = torch.randn(2, 1, 128, 24)
    assert_close(compiled(attend)(x), attend(x))
    report = backend.explain(attend, x, options={"address": daemon.address})
    (kernel,) = report.functions[0].kernels
    assert "bool" not in kernel.choice.problem
