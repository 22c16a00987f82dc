"""The clients as their users get them: built, installed, and away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.daemon import BIN_DIR, ROOT, environment

PACKAGE = ROOT / "client/python"
needs_build_tree = pytest.mark.skipif(
    not (BIN_DIR.parent / "CMakeCache.txt").exists(), reason="a bundle has no build tree"
)


def output_of(*command, **env):
    result = subprocess.run(command, env=environment(env), capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_cpp_client(daemon):
    assert "PASSED" in output_of(BIN_DIR / "client_test", ROOFTUNE_SERVER=daemon.address)


def test_pip_installs_the_python_client(daemon, tmp_path):
    source, site = shutil.copytree(PACKAGE, tmp_path / "source"), tmp_path / "site"
    offline = ["--no-index", "--no-deps", "--no-build-isolation"]
    output_of(sys.executable, "-m", "pip", "install", *offline, "--target", site, source)
    assert (site / "rooftune/py.typed").exists()
    assert (site / "rooftune/v1/compute_pb2.pyi").exists()

    script = (
        "import rooftune as r; print(r.__file__, r.connect().upload([7]).item(), r.__version__)"
    )
    env = {"PYTHONPATH": str(site), "ROOFTUNE_SERVER": daemon.address}
    printed = output_of(sys.executable, "-c", script, **env).split()
    version = output_of(BIN_DIR / "rooftune", "--version").split()[1]
    assert printed == [str(site / "rooftune/__init__.py"), "7", version]


@needs_build_tree
def test_the_generated_python_matches_the_protos(tmp_path):
    output_of(PACKAGE / "generate.sh", tmp_path)
    generated = list(tmp_path.glob("rooftune/v1/*"))
    assert generated
    for path in generated:
        committed = PACKAGE / path.relative_to(tmp_path)
        assert committed.read_text() == path.read_text(), "run client/python/generate.sh"


@needs_build_tree
def test_find_package_gives_the_cpp_client(daemon, tmp_path):
    prefix, build = tmp_path / "prefix", tmp_path / "build"
    output_of("cmake", "--install", BIN_DIR.parent, "--prefix", prefix)
    output_of("cmake", ROOT / "examples/cpp_client", "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", build)
    assert output_of(build / "row_winners", ROOFTUNE_SERVER=daemon.address).split() == [
        "2",
        "1",
        "2",
    ]
