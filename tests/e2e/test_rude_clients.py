"""Clients that stall, cancel, vanish or hog the device harm nobody else."""

import queue
import signal
import subprocess
import sys

import grpc
import pytest

from rooftune.v1 import compute_pb2 as pb
from rooftune.v1 import compute_pb2_grpc
from tests.e2e.oracle import assert_same, small_integers
from tests.support.daemon import ROOT, environment
from tests.support.toy import eventually, toy
from tests.support.web import HTTP, metric

Code = grpc.StatusCode
ARRAY = small_integers((16, 16))
LARGE = {"dtype": "DTYPE_U8", "shape": [128 << 20]}
SLOW_STEPS = 4000  # Minutes of work.


class Rude:
    """A workspace, through the generated stubs."""

    def __init__(self, daemon):
        self.channel = grpc.insecure_channel(
            daemon.address, [("grpc.use_local_subchannel_pool", 1)]
        )
        self.compute = compute_pb2_grpc.ComputeStub(self.channel)
        self.held = self.compute.OpenWorkspace(pb.OpenWorkspaceRequest())
        self.id = next(self.held).workspace
        self.unsent = queue.Queue()

    def execute(self, *steps, **options):
        request = pb.ExecuteRequest(workspace=self.id, steps=steps)
        return self.compute.Execute.future(request, **options)

    def stall_upload(self):
        self.unsent.put(pb.UploadRequest(workspace=self.id, id=7, header=LARGE, data=b"part"))
        return self.compute.Upload.future(iter(self.unsent.get, None))

    def stall_download(self):
        self.execute({"outputs": [8], "empty": LARGE}).result()
        chunks = self.compute.Download(pb.DownloadRequest(workspace=self.id, id=8))
        next(chunks)
        return chunks

    def hog(self, **options):
        square = {"outputs": [1], "empty": {"dtype": "DTYPE_F32", "shape": [384, 384]}}
        step = {"inputs": [1, 1], "outputs": [2], "release": [2], "matmul": {}, "kernel_id": toy(1)}
        assert not self.execute(square, step).result().HasField("error")
        return self.execute(*[step] * SLOW_STEPS, **options)

    def close(self):
        self.channel.close()
        self.unsent.put(None)


@pytest.fixture
def daemon(start_toy):
    started = start_toy(*HTTP, "--policy", "never", "--max-client-calls", "2")
    started.cli("devices", "--wait")
    return started


@pytest.fixture
def rude(daemon):
    client = Rude(daemon)
    yield client
    client.close()


def serves_another(daemon):
    with daemon.connect() as rt:
        assert_same(rt.matmul(ARRAY, ARRAY), ARRAY @ ARRAY)


def holds_nothing(daemon):
    eventually(
        lambda: metric(daemon, "device_memory_used_bytes") + metric(daemon, "workspaces") == 0
    )


def test_stalled_streams_block_nobody_and_leak_nothing(daemon, rude):
    streams = [rude.stall_upload(), rude.stall_download()]
    eventually(lambda: metric(daemon, "device_memory_used_bytes") == 2 * LARGE["shape"][0])
    serves_another(daemon)
    assert "--max-client-calls is 2" in rude.execute().details()
    for stream in streams:
        stream.cancel()
    eventually(lambda: rude.execute().code() == Code.OK)
    rude.held.cancel()
    holds_nothing(daemon)


def test_a_client_that_is_killed_in_mid_stream_leaks_nothing(daemon):
    script = (
        "import os, sys, types\n"
        "from tests.e2e.test_rude_clients import Rude\n"
        "rude = Rude(types.SimpleNamespace(address=sys.argv[1]))\n"
        "streams = rude.stall_upload(), rude.stall_download()\n"
        f"os.kill(os.getpid(), {signal.SIGKILL.value})"
    )
    ended = subprocess.run(
        [sys.executable, "-c", script, daemon.address], env=environment(), cwd=ROOT
    )
    assert ended.returncode == -signal.SIGKILL
    holds_nothing(daemon)


def launches(daemon):
    return metric(daemon, "lookups_total", origin="pinned")


def test_a_hog_takes_turns_and_its_cancelled_work_is_dropped(daemon, rude):
    serves_another(daemon)
    with daemon.connect() as rt:
        rt.tune("matmul f32 384x384 384x384", 1, level="quick")
    call = rude.hog()
    eventually(lambda: launches(daemon) > 2)
    serves_another(daemon)
    assert not call.done()
    call.cancel()
    assert rude.execute().code() == Code.OK
    assert launches(daemon) < SLOW_STEPS / 4


def test_a_deadline_ends_the_work(daemon, rude):
    assert rude.hog(timeout=0.3).code() == Code.DEADLINE_EXCEEDED
    assert rude.execute().code() == Code.OK
    assert launches(daemon) < SLOW_STEPS / 4


def test_calls_past_the_daemons_limit_are_refused(start_toy):
    daemon = start_toy("--max-calls", "3")
    clients = []

    def connect_many():
        for _ in range(5):
            clients.append(Rude(daemon))

    with pytest.raises(grpc.RpcError) as refusal:
        connect_many()
    assert (refusal.value.code(), len(clients)) == (Code.RESOURCE_EXHAUSTED, 3)
    for client in clients:
        client.close()
    eventually(lambda: daemon.cli("devices", status=None).returncode == 0)
