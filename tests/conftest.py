"""Fixtures of the end-to-end tests.

ROOFTUNE_BIN_DIR holds the programs (build/bin), and ROOFTUNE_TEST_DEVICE selects the device (cpu).
"""

import contextlib
import itertools

import pytest

from tests.support.daemon import TEST_DEVICE, Daemon
from tests.support.toy import toy


@pytest.fixture(scope="session")
def daemon(tmp_path_factory):
    """One daemon for all tests that need none of their own. It tunes only when asked to."""
    state_dir = tmp_path_factory.mktemp("daemon") / "state"
    with Daemon(state_dir, "--device", TEST_DEVICE, "--policy", "never") as shared:
        yield shared
        assert shared.stop() == 0, shared.log


@pytest.fixture
def rt(daemon):
    """A new client of the shared daemon."""
    with daemon.connect() as client:
        yield client


@pytest.fixture
def cli(daemon):
    """cli("best", problem, status=0) runs the CLI against the shared daemon."""
    return daemon.cli


@pytest.fixture
def start_daemon(tmp_path):
    """start_daemon(*flags, state_dir=None, **options) starts a daemon for this test alone.

    It has the test device, unless the flags say otherwise. Its log is shown if the test fails.
    """
    numbers = itertools.count()
    with contextlib.ExitStack() as cleanup:

        def start(*flags, state_dir=None, **options):
            if not {"--device", "--no-devices"} & set(flags):
                flags += ("--device", TEST_DEVICE)
            started = Daemon(state_dir or tmp_path / f"state{next(numbers)}", *flags, **options)
            cleanup.callback(lambda: print(started.log))
            return cleanup.enter_context(started)

        yield start


@pytest.fixture
def start_toy(start_daemon):
    """start_toy(*flags, guesses=...) starts rooftuned-toy, on the CPU whatever the test device."""

    def start(*flags, guesses=None, edition="", env=None, **options):
        env = {"TOY_GUESSES": ";".join(guesses or [toy(4)]), "TOY_EDITION": edition, **(env or {})}
        flags += () if "--no-devices" in flags else ("--device", "cpu")
        return start_daemon(*flags, program="rooftuned-toy", env=env, **options)

    return start
