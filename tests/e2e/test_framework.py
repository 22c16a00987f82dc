"""The example that runs the daemon's choices in its own OpenCL context."""

import subprocess

import pytest

from tests.support.daemon import BIN_DIR, TEST_DEVICE, environment


@pytest.mark.parametrize("dtype", ["f32"] if TEST_DEVICE == "cpu" else ["f32", "bf16"])
def test_changing_shapes_are_planned_locally(daemon, rt, dtype):
    result = subprocess.run(
        [BIN_DIR / "own_context", TEST_DEVICE, dtype],
        env=environment({"ROOFTUNE_SERVER": daemon.address}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 0, result.stderr
    *products, questions = result.stdout.splitlines()
    routine = rt.best_kernel(f"matmul {dtype} 200x256 256x256").kernel_id.partition("(")[0]
    assert products == [
        f"matmul {dtype} {rows}x256 256x256 by {routine}: sum {rows * 256 * 256}"
        for rows in range(200, 208)
    ]
    assert int(questions.split()[-1]) < len(products)
