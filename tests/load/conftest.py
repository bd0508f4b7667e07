import json

import pytest

from tests.support.project import write_config, write_suite


@pytest.fixture
def load(cli, tmp_path):
    """Put a server under load through the real command. The result also has `report` and `stages`, from report.json."""

    def run(server, flags, *, cases=10, config=None, **settings):
        write_config(tmp_path, {"agent": (server, settings)}, **(config or {}))
        write_suite(tmp_path, cases)
        done = cli("load", "--out", "out", *flags.split(), timeout=180)
        assert "Traceback" not in done.stderr, done.stderr
        file = tmp_path / "out" / "report.json"
        done.report = json.loads(file.read_text()) if file.exists() else {}
        done.stages = done.report.get("stages")
        return done

    return run
