"""rooftune usage and warm, and pausing all jobs."""

import os
import signal

import numpy as np

from rooftune.v1 import tuning_pb2 as pb
from tests.support.toy import eventually


def run_a_job(rt):
    small, large = (rt.upload(np.ones((size, 64), np.float32)) for size in (8, 4096))
    for _ in range(3):
        with rt.batch():
            fused = rt.exp(large * 0.5) + 1
    rt.reduce("sum", small, axis=1)
    np.testing.assert_allclose(fused.numpy(), np.exp(0.5) + 1, rtol=1e-6)


def programs(daemon):
    return {path.name for path in (daemon.state_dir / "programs").glob("*")}


def test_a_growing_length_compiles_nothing(start_daemon):
    daemon = start_daemon("--policy", "never")
    random = np.random.default_rng(0)
    weights, bias = random.standard_normal((96, 96), np.float32) / 10, np.ones(96, np.float32)

    def layer(x, exp, total):
        projected = x @ weights + bias
        scores = exp(projected @ x.mT * 0.1)
        return scores / total(scores) @ projected

    with daemon.connect() as rt:
        compiled = set()
        for length in [*range(2, 20), 64, 300]:
            x = random.standard_normal((length, 96), np.float32)
            with rt.batch():
                found = layer(rt.upload(x), rt.exp, lambda s: rt.reduce("sum", s, 1, keepdims=True))
            wanted = layer(x, np.exp, lambda s: s.sum(1, keepdims=True))
            np.testing.assert_allclose(found.numpy(), wanted, atol=1e-4)
            compiled = compiled or programs(daemon)
            assert programs(daemon) == compiled, length


def test_a_new_size_runs_on_a_stand_in_until_its_own_kernel_is_compiled(start_daemon):
    daemon = start_daemon()
    daemon.cli("jobs", "pause", "all")
    weights = np.ones((256, 256), np.float32)

    def kernel_for(rt, columns):
        x = rt.upload(np.full((columns, 256), 2, np.float32))
        with rt.batch(kernels=True) as report:
            product = weights @ x.mT
        np.testing.assert_array_equal(product.numpy(), np.full((256, columns), 512))
        return report.kernels[0].kernel_id

    with daemon.connect() as rt, daemon.connect(policy="never") as exact:
        first = kernel_for(rt, 1)
        best = {n: rt.best_kernel(f"matmul f32 256x256 {n}x256.T").kernel_id for n in (2, 16)}
        assert len({first, *best.values()}) == 3
        assert kernel_for(exact, 16) == best[16]
        assert kernel_for(rt, 2) == first
        eventually(lambda: rt.best_kernel("matmul f32 256x256 2x256.T").verified)  # With no call.
        eventually(lambda: kernel_for(rt, 2) == best[2])


def test_usage_survives_a_restart_and_warms_a_new_node(start_daemon):
    old = start_daemon("--policy", "never")
    with old.connect() as rt:
        run_a_job(rt)
        most, least = rt.usage()
    assert (most.calls, least.calls, least.problem) == (3, 1, "sum f32 8x64 axis=1")
    assert "exp" in most.problem
    assert most.lost_seconds > least.lost_seconds
    workload = old.cli("usage").stdout
    old.restart()
    assert old.cli("usage").stdout == workload

    new = start_daemon()
    assert "2 of 2 problems are ready" in new.cli("warm", "-", input=workload).stdout
    warmed = programs(new)
    assert warmed
    with new.connect(policy="never") as rt:
        assert (rt.jobs(), rt.usage()) == ([], [])
        run_a_job(rt)
    assert programs(new) == warmed, "nothing was left to compile"


def test_one_core_compiles_a_list_in_two_workers(start_daemon):
    daemon = start_daemon(wrapper=("taskset", "-c", str(max(os.sched_getaffinity(0)))))
    workload = "\n".join(f"{fold} f32 64x64" for fold in ("sum", "max", "min", "argmax"))
    assert "4 of 4 problems are ready" in daemon.cli("warm", "-", input=workload).stdout
    assert len(daemon.workers()) == 2


def test_warm_names_a_bad_line_and_a_problem_that_cannot_run(cli):
    assert "-:2: " in cli("warm", "-", input="sum f32 8\nsum f33 8", status=2).stderr
    assert "is too big" in cli("warm", "-", input="sum f32 999999x999999", status=5).stderr


def test_pausing_all_jobs_outlasts_a_restart(start_toy):
    daemon = start_toy()
    daemon.cli("jobs", "pause", "all")
    daemon.restart(signal.SIGKILL)
    with daemon.connect(policy="wait") as rt:
        assert rt.best_kernel("matmul f32 8x8 8x8").origin == "default"
        rt.best_kernel("matmul f32 8x8 8x8", policy="background")
        assert [job.state for job in rt.jobs()] == [pb.JOB_STATE_PAUSED]
        daemon.cli("jobs", "resume", "all")
        eventually(lambda: rt.jobs()[0].state != pb.JOB_STATE_PAUSED)
    assert "only be paused or resumed" in daemon.cli("jobs", "cancel", "all", status=2).stderr
    assert 'number or "all"' in daemon.cli("jobs", "pause", "every", status=2).stderr
