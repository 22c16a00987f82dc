"""Who owns a tensor, for how long, and what a batch leaves behind."""

import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rooftune
from tests.e2e.oracle import assert_same, small_integers
from tests.support.daemon import environment

MIB = 1 << 20
ARRAY = small_integers((2, 3))


@pytest.fixture
def small_daemon(start_daemon):
    """Has room for one tensor of 600 MiB, and not for two."""
    started = start_daemon("--policy", "never", "--memory-limit", str(1024 * MIB))
    with started.connect() as rt:
        rt.devices(wait_for_roofline=True)
    return started


def large(rt):
    return rt.empty(600 * MIB, "u8")


def wait_for_room(rt):
    for _ in range(600):
        try:
            return large(rt)
        except rooftune.ResourceExhaustedError:
            time.sleep(0.05)
    return large(rt)


def test_memory_comes_back_however_a_tensor_ends(small_daemon):
    with small_daemon.connect() as rt:
        tensor = large(rt)
        with pytest.raises(rooftune.ResourceExhaustedError):
            large(rt)
        tensor.free()
        large(rt)  # Garbage at once.
        rt.share("large", large(rt))
    with small_daemon.connect() as rt:
        with pytest.raises(rooftune.ResourceExhaustedError):
            large(rt)
        rt.unshare("large")
        tensor = large(rt)  # Held until its client closes.

    script = (
        "import os, rooftune, signal\n"
        f"tensor = rooftune.connect().empty({600 * MIB}, 'u8')\n"
        "os.kill(os.getpid(), signal.SIGKILL)"
    )
    env = environment({"ROOFTUNE_SERVER": small_daemon.address})
    assert subprocess.run([sys.executable, "-c", script], env=env).returncode == -signal.SIGKILL
    with small_daemon.connect() as rt:
        assert wait_for_room(rt).nbytes == 600 * MIB
        with rt.batch() as report:  # Each is freed before the next is made.
            for _ in range(3):
                large(rt)
        assert report.calls == 1


def test_a_tensor_too_big_for_the_device_is_refused(rt):
    with pytest.raises(rooftune.ResourceExhaustedError):
        rt.empty((1 << 22, 1 << 22))
    with pytest.raises(rooftune.ResourceExhaustedError):
        rt.upload(np.broadcast_to(np.float32(1), (1 << 22, 1 << 22)))


def test_a_restart_loses_old_tensors_and_serves_new_ones(start_daemon):
    daemon = start_daemon()
    with daemon.connect() as rt:
        old = rt.upload(ARRAY)
        daemon.restart(signal.SIGKILL)
        with pytest.raises(rooftune.WorkspaceLostError):
            old.numpy()
        new = rt.upload(ARRAY + 1)
        with pytest.raises(rooftune.WorkspaceLostError):
            new + old
        assert_same(new, ARRAY + 1)
        daemon.stop()
    with pytest.raises(rooftune.UnavailableError, match=daemon.address):
        daemon.connect()


def test_a_client_cannot_use_anothers_tensor(daemon, rt):
    with daemon.connect() as other, pytest.raises(rooftune.InvalidArgumentError, match="share"):
        other.exp(rt.upload(ARRAY))


def test_a_shared_name_can_be_replaced_and_withdrawn(daemon, rt):
    with daemon.connect() as publisher:
        publisher.share("weights", ARRAY)
    first = rt.open("weights")
    rt.share("weights", ARRAY + 1)
    second = rt.open("weights")
    rt.unshare("weights")
    assert_same(first, ARRAY)
    assert_same(second, ARRAY + 1)
    with pytest.raises(rooftune.NotFoundError, match="weights"):
        rt.open("weights")


def test_a_batch_is_one_call_and_reports_its_kernels(rt):
    with rt.batch(kernels=True, timing=True) as report:
        x = rt.upload(ARRAY)
        product = x @ x.mT
    assert report.calls == 1
    assert [choice.problem for choice in report.kernels] == ["matmul f32 2x3 2x3.T"]
    assert report.timing.kernel_seconds > 0
    assert_same(product, ARRAY @ ARRAY.T)


def test_a_failed_step_keeps_earlier_results_and_makes_no_later_ones(rt):
    x = rt.upload(ARRAY)
    with pytest.raises(rooftune.InvalidArgumentError) as raised, rt.batch():
        before, _, after = x.mT, x @ x, x[0]
    assert raised.value.step == 1
    assert_same(before, ARRAY.T)
    with pytest.raises(rooftune.InvalidArgumentError, match="never made"):
        after.numpy()


def test_a_batch_past_the_limits_of_a_call_is_split(rt):
    block = np.zeros(50_000, np.float32)
    with rt.batch() as report:
        blocks = [rt.upload(block + number) for number in range(30)]
        x = rt.upload(ARRAY)
        for _ in range(5001):
            x = x.mT
    assert report.calls > 2
    assert_same(x, ARRAY.T)
    assert_same(blocks[-1], block + 29)


def test_threads_share_a_client(rt):
    zeros = rt.empty(100_000)

    def work(number):
        with rt.batch():
            result = number - zeros
        return np.unique(result).tolist()

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(100))) == [[number] for number in range(100)]
