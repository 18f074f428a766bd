"""Fixtures and rules for every test that pytest runs."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("harness")

from harness import ROOT, Sandbox  # noqa: E402


def sandbox():
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="bpfprof-")))
        folder.chmod(0o755)
        yield Sandbox(folder, cleanup)


@pytest.fixture
def bpfprof():
    """A harness.Sandbox in a new folder, which other users can enter."""
    yield from sandbox()


@pytest.fixture(scope="module")
def shared_bpfprof():
    """The same, kept for a whole module: for a recording that several tests read."""
    yield from sandbox()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    """In CI a skipped test is a failure."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


def pytest_sessionfinish():
    """Under sudo, leaves nothing in the user's build folder that they cannot delete."""
    if os.geteuid() == 0 and "SUDO_UID" in os.environ:
        owner = (ROOT / "build").stat()
        for path in (ROOT / "build").rglob("*"):
            os.lchown(path, owner.st_uid, owner.st_gid)


def pytest_unconfigure(config):
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        passed, failed, errors = (len(reporter.stats.get(outcome, []))
                                  for outcome in ("passed", "failed", "error"))
        reporter.write_line(f"{passed} passed, {failed + errors} failed")
