"""The protos are enough: these tests use generated stubs on a channel with default options."""

import grpc
import numpy as np
import pytest

from rooftune.v1 import compute_pb2 as pb
from rooftune.v1 import compute_pb2_grpc, tuning_pb2, tuning_pb2_grpc
from tests.e2e.oracle import assert_same, small_integers

Code = grpc.StatusCode


@pytest.fixture
def channel(daemon):
    with grpc.insecure_channel(daemon.address) as opened:
        yield opened


@pytest.fixture
def compute(channel):
    return compute_pb2_grpc.ComputeStub(channel)


@pytest.fixture
def workspace(compute):
    call = compute.OpenWorkspace(pb.OpenWorkspaceRequest())
    yield next(call).workspace
    call.cancel()


def header(*shape):
    return {"dtype": "DTYPE_F32", "shape": shape}


def put(number, array):
    return pb.Step(outputs=[number], put={"header": header(*array.shape), "data": array.tobytes()})


def code_of(call):
    with pytest.raises(grpc.RpcError) as raised:
        call()
    return raised.value.code()


def test_a_matmul_takes_one_call(compute):
    a = small_integers((4, 4))
    steps = [put(1, a), pb.Step(inputs=[1, 1], outputs=[2], matmul={}), pb.Step(inputs=[2], get={})]
    reply = compute.Execute(pb.ExecuteRequest(steps=steps))
    assert_same(np.frombuffer(reply.results[2].data, np.float32).reshape(4, 4), a @ a)


def test_a_download_may_outgrow_the_limit_of_a_message(compute, workspace):
    data = np.arange(1 << 24, dtype=np.float32).tobytes()
    size = 3_000_001  # Chunks may end within an element.
    chunks = [pb.UploadRequest(data=data[at : at + size]) for at in range(0, len(data), size)]
    chunks[0].MergeFrom(pb.UploadRequest(workspace=workspace, id=1, header=header(1 << 24)))
    compute.Upload(iter(chunks))
    replies = compute.Download(pb.DownloadRequest(workspace=workspace, id=1))
    assert b"".join(reply.data for reply in replies) == data


def test_a_batch_that_is_sent_again_is_applied_once(compute, workspace):
    request = pb.ExecuteRequest(workspace=workspace, sequence=1, steps=[put(1, small_integers(2))])
    first = compute.Execute(request)
    assert not first.HasField("error")
    assert compute.Execute(request) == first
    request.sequence = 2
    assert compute.Execute(request).HasField("error")  # Its number is in use.


def test_tensors_are_invisible_outside_their_workspace(compute, workspace):
    compute.Execute(pb.ExecuteRequest(workspace=workspace, steps=[put(1, small_integers(2))]))
    request = pb.ExecuteRequest(steps=[pb.Step(inputs=[1], get={})])
    assert compute.Execute(request).error.code == Code.NOT_FOUND.value[0]
    compute.CloseWorkspace(pb.CloseWorkspaceRequest(workspace=workspace))
    request.workspace = workspace
    assert code_of(lambda: compute.Execute(request)) == Code.ABORTED


@pytest.mark.parametrize("sent", [0, 15, 17])
def test_an_upload_of_the_wrong_length_makes_no_tensor(compute, workspace, sent):
    first = pb.UploadRequest(workspace=workspace, id=1, header=header(4), data=bytes(sent))
    assert code_of(lambda: compute.Upload(iter([first]))) == Code.INVALID_ARGUMENT
    download = compute.Download(pb.DownloadRequest(workspace=workspace, id=1))
    assert code_of(lambda: next(download)) == Code.NOT_FOUND


BAD_STEPS = {
    "no input": pb.Step(outputs=[2], matmul={}),
    "no output": pb.Step(inputs=[1, 1], matmul={}),
    "one output of two": pb.Step(inputs=[1], outputs=[2], top_k={"k": 1}),
    "the same output twice": pb.Step(inputs=[1], outputs=[2, 2], top_k={"k": 1}),
    "no fold": pb.Step(inputs=[1], outputs=[2], reduce={}),
    "an unknown fold": pb.Step(inputs=[1], outputs=[2], reduce={"fold": 99}),
    "an unknown dtype": pb.Step(outputs=[2], empty={"dtype": 99}),
    "a size that overflows": pb.Step(outputs=[2], empty=header(1 << 62, 1 << 62)),
    "too few bytes": pb.Step(outputs=[2], put={"header": header(2), "data": b"abc"}),
    "one axis to swap": pb.Step(inputs=[1], outputs=[2], swap_dims={"axes": [0]}),
    "a repeated axis": pb.Step(inputs=[1], outputs=[2], permute={"axes": [0, 0]}),
    "an empty subscript": pb.Step(inputs=[1], outputs=[2], index={"subscripts": [{}]}),
    "an empty name": pb.Step(inputs=[1], share=""),
    "a scalar past the operands": pb.Step(
        inputs=[1],
        outputs=[2],
        elementwise={"function": "FUNCTION_ADD", "scalars": {7: {"real": 1}}},
    ),
}


@pytest.mark.parametrize("name", BAD_STEPS)
def test_a_malformed_step_is_refused_by_its_index(compute, name):
    steps = [put(1, small_integers((2, 2))), BAD_STEPS[name]]
    error = compute.Execute(pb.ExecuteRequest(steps=steps)).error
    assert (error.index, error.code) == (1, Code.INVALID_ARGUMENT.value[0]), error.message


def test_a_problem_may_be_structured(channel):
    tuning = tuning_pb2_grpc.TuningStub(channel)
    structured = {"inputs": [header(8, 4), header(4, 2)], "matmul": {}}
    reply = tuning.BestKernel(tuning_pb2.BestKernelRequest(query={"structured": structured}))
    assert reply.choice.problem == "matmul f32 8x4 4x2"
    assert (
        code_of(lambda: tuning.BestKernel(tuning_pb2.BestKernelRequest())) == Code.INVALID_ARGUMENT
    )


def test_the_standard_health_and_reflection_services_answer(channel):
    serving, list_services = b"\x08\x01", b"\x3a\x00"
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == serving
    reflect = channel.stream_stream(
        "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    )
    assert b"rooftune.v1.Compute" in next(reflect(iter([list_services])))
