"""Runs the real daemon and CLI, for tests and the benchmark."""

import os
import re
import selectors
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import rooftune

ROOT = Path(__file__).resolve().parents[2]
BIN_DIR = Path(os.environ.get("ROOFTUNE_BIN_DIR", ROOT / "build/bin")).resolve()
#: The selector of the device that tests run on.
TEST_DEVICE = os.environ.get("ROOFTUNE_TEST_DEVICE", "cpu")
#: The daemon's --launcher.
TEST_LAUNCHER = os.environ.get("ROOFTUNE_TEST_LAUNCHER")

_READY = "listening on "
_TIMEOUT_SECONDS = 60

# A daemon's driver caches default to its state folder. Sharing them saves a compile in each test.
_SHARED_CACHES = {"XDG_CACHE_HOME": str(Path.home() / ".cache")}


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """For a child process: without the user's ROOFTUNE_* settings, and with this Python client."""
    inherited = {name: x for name, x in os.environ.items() if not name.startswith("ROOFTUNE_")}
    return {
        **_SHARED_CACHES,
        **inherited,
        **({"ROOFTUNE_LAUNCHER": TEST_LAUNCHER} if TEST_LAUNCHER else {}),
        "PYTHONPATH": str(ROOT / "client/python"),
        **(extra or {}),
    }


class Daemon:
    """A running rooftuned on a free port. Its log goes beside its state folder."""

    def __init__(
        self,
        state_dir: Path,
        *flags: str,
        env: Mapping[str, str] | None = None,
        program: str = "rooftuned",
        address: str = "127.0.0.1:0",
        wrapper: Sequence[str] = (),
    ) -> None:
        """`program` may be a whole path. `wrapper` is a command that ends by executing it."""
        self._command = [*wrapper, str(BIN_DIR / program)]
        self.state_dir = state_dir
        self.address = address
        self._log_path = state_dir.with_name(state_dir.name + ".log")
        self._flags = flags
        self._env = environment(env)
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    @property
    def log(self) -> str:
        """All that it has written to stderr, over every start."""
        return self._log_path.read_text(errors="replace")

    @property
    def http(self) -> str:
        """The URL of its status page, if it was given --http."""
        return str(re.findall(r"the status page is at (\S+/)", self.log)[-1])

    def usage(self) -> dict[str, int]:
        """Its resident and peak memory in bytes, its threads, and its descriptors."""
        folder = Path(f"/proc/{self.process.pid}")
        status = dict(re.findall(r"(\w+):\s+(\d+)", (folder / "status").read_text()))
        return {
            "resident": int(status["VmRSS"]) << 10,
            "peak": int(status["VmHWM"]) << 10,
            "threads": int(status["Threads"]),
            "descriptors": len(os.listdir(folder / "fd")),
        }

    def start(self) -> None:
        """Starts it and waits until it serves. After a stop, it keeps its port and state."""
        self._log_path.parent.mkdir(parents=True, exist_ok=True)
        command = [*self._command, "--listen", self.address]
        command += ["--state-dir", str(self.state_dir), *self._flags]
        with self._log_path.open("a") as log:
            self.process = subprocess.Popen(
                command, env=self._env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        assert self.process.stdout is not None
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stdout, selectors.EVENT_READ)
            line = self.process.stdout.readline() if selector.select(_TIMEOUT_SECONDS) else ""
        if not line.startswith(_READY):
            self.stop(signal.SIGKILL)
            raise RuntimeError(f"rooftuned did not start:\n{self.log}")
        self.address = line.removeprefix(_READY).strip()

    def stop(self, how: signal.Signals = signal.SIGTERM) -> int:
        """Sends a signal unless it has ended already, and returns its exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(_TIMEOUT_SECONDS)
        finally:
            self.process.kill()
            assert self.process.stdout is not None
            self.process.stdout.close()

    def restart(self, how: signal.Signals = signal.SIGTERM) -> None:
        self.stop(how)
        self.start()

    def workers(self) -> list[Path]:
        """Its child processes' folders in /proc."""
        tasks = Path(f"/proc/{self.process.pid}/task").glob("*/children")
        return [Path("/proc", child) for task in tasks for child in task.read_text().split()]

    def connect(self, *, device: str = "", policy: str | None = None) -> rooftune.Client:
        return rooftune.connect(self.address, device=device, policy=policy)

    def cli(self, *arguments: object, **options: Any) -> subprocess.CompletedProcess[str]:
        """Runs the CLI against this daemon. The options are those of `run_cli`."""
        return run_cli("--server", self.address, *arguments, **options)


def run_cli(
    *arguments: object, status: int | None = 0, env: Mapping[str, str] | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs the CLI, and checks its exit status unless that is None."""
    result = subprocess.run(
        [BIN_DIR / "rooftune", *map(str, arguments)],
        env=environment(env),
        capture_output=True,
        text=True,
        timeout=10 * _TIMEOUT_SECONDS,
        **options,
    )
    assert status in (None, result.returncode), f"status {result.returncode}: {result.stderr}"
    return result
