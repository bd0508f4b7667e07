import os
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import settings

from runner.store.database import connect
from tests.support.forkserver import preloaded_command

SHARED = Path(os.environ.get("EVALRUNNER_TEST_SHARED") or Path(__file__).resolve().parents[2] / "shared").resolve()
NO_SHARED = "needs third-party data in ../shared, or in the folder that EVALRUNNER_TEST_SHARED names"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def shared():
    """Third-party data, which is kept beside the checkout and not in it."""
    if not SHARED.is_dir():
        pytest.skip(NO_SHARED)
    return SHARED


@pytest.fixture(scope="session")
def executable():
    """An `evalrunner` that starts quickly, because its modules are already imported."""
    return preloaded_command()


@pytest.fixture
def cli(tmp_path, executable):
    """Run the real command in the test's own folder. Pass `fresh=True` to test how a new interpreter starts or ends."""

    def run(*arguments, fresh=False, **options):
        program = [sys.executable, "-m", "runner"] if fresh or "preexec_fn" in options else [executable]
        command = [*program, *map(str, arguments)]
        return subprocess.run(command, **{"cwd": tmp_path, "capture_output": True, "text": True, **options})

    return run


@pytest.fixture
def db(tmp_path):
    """The database that `cli` uses by default."""
    with closing(connect(tmp_path / "results" / "evals.db", create=True)) as connection:
        yield connection


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a skipped test, unless it lacks third-party data")


def pytest_configure():
    if os.environ.get("EVALRUNNER_TEST_SHARED") and not SHARED.is_dir():
        raise pytest.UsageError(f"EVALRUNNER_TEST_SHARED names {SHARED}, which is not a folder")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips") and NO_SHARED not in str(report.longrepr):
        report.outcome, report.longrepr = "failed", f"skips are not allowed here: {report.longrepr}"
    return report
