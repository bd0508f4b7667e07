import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from runner.core.suite import Case
from runner.loading.config import read_config
from runner.loading.suites import read_suites


@dataclass
class Loaded:
    suites: tuple
    records: list
    problems: list
    warnings: list
    rubrics: dict

    @property
    def cases(self):
        assert not self.problems
        return [Case.model_validate_json(record.body) for record in self.records]

    @property
    def found(self):
        return [(problem.code, problem.line) for problem in self.problems]

    @property
    def message(self):
        [problem] = self.problems
        return problem.message


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Write a file in the test's own folder, which is also the current one."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())
        return path

    return write


@pytest.fixture
def load(write):
    def load(suite=None, config="targets: {agent: {type: demo}}\nnoJudge: true", targets=(), paths=("s.yaml",)):
        if suite is not None:
            write("s.yaml", suite)
        with read_suites([Path(path) for path in paths], read_config(write("evals.yaml", config)), targets) as catalog:
            return Loaded(catalog.suites, list(catalog), catalog.problems, catalog.warnings, catalog.rubrics)

    return load


@pytest.fixture
def load_case(load):
    """Load one case, whose further fields start on line 5."""

    def load_case(*fields, **options):
        return load("name: s\ncases:\n- name: a\n  question: q\n" + "".join(f"  {f}\n" for f in fields), **options)

    return load_case
