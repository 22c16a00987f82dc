"""Candidates that go wrong in each way are caught, remembered, and never served."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rooftune
from rooftune.v1 import record_pb2
from tests.support.toy import Fault, eventually, toy

KINDS = {
    Fault.DOES_NOT_COMPILE: record_pb2.FAILURE_KIND_COMPILE,
    Fault.CRASHES: record_pb2.FAILURE_KIND_CRASH,
    Fault.HANGS: record_pb2.FAILURE_KIND_HANG,
    Fault.WRITES_PAST_THE_END: record_pb2.FAILURE_KIND_OUT_OF_BOUNDS,
    Fault.ONE_ELEMENT_WRONG: record_pb2.FAILURE_KIND_WRONG_RESULT,
    Fault.SKIPS_THE_LAST_ROW: record_pb2.FAILURE_KIND_WRONG_RESULT,
    Fault.GIVES_UP_A_WAIT: record_pb2.FAILURE_KIND_HANG,
    Fault.LOSES_PRECISION: record_pb2.FAILURE_KIND_WRONG_RESULT,
}
PROBLEM = "matmul f32 64x64 64x64"


def failures(rt, problem):
    trials = rt.explain(problem).trials
    return {x.kernel_id: x.trial.failure.kind for x in trials if x.trial.HasField("failure")}


def check_product(rt):
    a, b = np.random.default_rng(0).integers(-3, 4, (2, 64, 64)).astype(np.float32)
    np.testing.assert_array_equal(rt.matmul(a, b).numpy(), a @ b)


def test_each_fault_is_rejected_with_its_kind(start_toy):
    # The correct kernel goes first, so that its leftovers could hide an incomplete write.
    guesses = [toy(2), *(toy(1, fault) for fault in KINDS)]
    daemon = start_toy("--policy", "never", "--hang-seconds", "5", guesses=guesses)
    with daemon.connect() as rt:
        assert rt.tune(PROBLEM, level="exhaustive").kernel_id.endswith("fault=0)")
        assert failures(rt, PROBLEM) == {toy(1, fault): kind for fault, kind in KINDS.items()}
        check_product(rt)

    daemon.restart(signal.SIGKILL)
    rejections = daemon.log.count("rejected")
    with daemon.connect() as rt:
        for fault in KINDS:
            with pytest.raises(rooftune.Error, match="failed verification"):
                rt.pin(PROBLEM, toy(1, fault))
    assert daemon.log.count("rejected") == rejections, "none was run again"


def test_an_execution_passes_over_faulty_guesses(start_toy):
    guesses = [toy(1, Fault.CRASHES), toy(1, Fault.ONE_ELEMENT_WRONG), toy(2)]
    with start_toy("--policy", "never", guesses=guesses).connect() as rt:
        assert not rt.best_kernel(PROBLEM).verified
        check_product(rt)
        served = rt.best_kernel(PROBLEM)
        assert (served.kernel_id, served.verified) == (toy(2), True)


def test_a_fault_that_needs_the_real_size_falls_in_the_finals(start_toy):
    deep, faulty = "matmul f32 8x5000 5000x8", toy(1, Fault.WRONG_ONLY_WHEN_DEEP)
    with start_toy("--policy", "never", guesses=[faulty]).connect() as rt:
        assert rt.best_kernel(deep, verified=True).kernel_id == faulty
        with pytest.raises(rooftune.Error, match="no kernel passed"):
            rt.tune(deep)
        assert failures(rt, deep) == {faulty: record_pb2.FAILURE_KIND_WRONG_RESULT}
        with pytest.raises(rooftune.Error, match="failed verification"):
            check_product(rt)


def test_with_no_sound_kernel_there_is_an_error_and_no_result(start_toy):
    with start_toy("--policy", "never", guesses=[toy(1, Fault.ONE_ELEMENT_WRONG)]).connect() as rt:
        with pytest.raises(rooftune.Error, match=r"no kernel passed .* should be"):
            rt.tune(PROBLEM)
        with pytest.raises(rooftune.Error, match="failed verification"):
            check_product(rt)


@pytest.mark.parametrize("size", [8, 512])  # An inline result, and a streamed one.
def test_no_result_leaves_after_a_kernel_gave_up_a_wait(start_toy, size):
    daemon = start_toy("--policy", "never", guesses=[toy(1, Fault.GIVES_UP_ON_A_MARKED_INPUT)])
    marked = np.full((size, 4), 12345, np.float32)
    with daemon.connect() as rt, daemon.connect() as other:
        product = rt.matmul(marked, marked.T.copy())
        for use in (product.numpy, rt.synchronize, lambda: rt.share("product", product)):
            with pytest.raises(rooftune.Error, match="gave up a wait"):
                use()
        check_product(other)


def test_no_worker_outlives_the_daemon(start_toy):
    daemon = start_toy("--compile-jobs", "1", guesses=[toy(2), toy(1, Fault.HANGS)])
    with daemon.connect() as rt:
        rt.best_kernel(PROBLEM)
        eventually(lambda: rt.jobs()[0].trials)
    workers = daemon.workers()
    assert workers
    daemon.stop(signal.SIGKILL)

    def has_ended(worker):
        try:
            return "(zombie)" in (worker / "status").read_text()
        except OSError:
            return True

    eventually(lambda: all(map(has_ended, workers)))


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL])
def test_a_worker_that_was_stopped_or_killed_while_idle_is_replaced(start_toy, how):
    # With these limits, only noticing the signal can end the wait for a stopped worker.
    daemon = start_toy("--policy", "never", "--hang-seconds", "600", guesses=[toy(1), toy(2)])
    with daemon.connect() as rt:
        check_product(rt)
        for worker in daemon.workers():
            os.kill(int(worker.name), how)
        assert rt.pin(PROBLEM, toy(2)).verified
        check_product(rt)
    assert "rejected" not in daemon.log


def test_a_hang_at_the_real_size_is_cut_off_by_the_screening_time(start_toy):
    deep, faulty = "matmul f32 8x5000 5000x8", toy(1, Fault.HANGS_ONLY_WHEN_DEEP)
    daemon = start_toy("--policy", "never", "--hang-seconds", "2", guesses=[toy(2), faulty])
    with daemon.connect() as rt:
        rt.tune(deep, level="exhaustive")
        assert failures(rt, deep) == {faulty: record_pb2.FAILURE_KIND_HANG}


def test_a_variant_with_no_test_shape_is_verified_within_the_memory_limit(start_toy):
    large, special = "matmul f32 4096x4096 4096x1", toy(1, Fault.LARGE_HAS_ITS_OWN_VARIANT)
    for limit, expected in (("48MiB", toy(2)), ("1GiB", special)):
        daemon = start_toy("--policy", "never", "--memory-limit", limit, guesses=[special, toy(2)])
        with daemon.connect() as rt:
            assert rt.best_kernel(large, verified=True).kernel_id == expected
            assert rt.devices()[0].memory_used_bytes == 0


def test_an_element_wise_kernel_is_verified_before_it_runs(start_daemon):
    with start_daemon("--policy", "never").connect() as rt:
        assert not rt.best_kernel("add f32 100 100").verified
        x = rt.upload(np.ones(100, np.float32))
        np.testing.assert_array_equal((x + x).numpy(), 2)
        assert rt.best_kernel("add f32 100 100").verified


@pytest.mark.long
def test_a_stuck_device_fails_health_and_does_not_hold_up_shutdown(start_toy):
    guesses = [toy(1, Fault.HANGS_ON_A_MARKED_INPUT)]
    daemon = start_toy("--policy", "never", "--max-operation-seconds", "0.2", guesses=guesses)
    marked = np.full((8, 8), 12345, np.float32)
    with daemon.connect() as rt, ThreadPoolExecutor(1) as pool:
        download = pool.submit(rt.matmul(marked, marked).numpy)
        eventually(lambda: daemon.cli("health", status=None).returncode == 1)
        assert daemon.stop() == 0
        assert isinstance(download.exception(), rooftune.Error)
    assert "exiting while a device is still busy" in daemon.log
