"""What the server and a worker say to each other, as one line of JSON each way."""

from pathlib import Path

from pydantic import Field

from runner.core.errors import Problem
from runner.core.spec import Spec


class RunRequest(Spec):
    db: Path
    config: Path
    roots: tuple[Path, ...]  # the paths that `serve` was given
    files: tuple[Path, ...]  # the suites below them that are wanted
    is_subset: bool  # whether those are only some of them
    targets: tuple[str, ...]
    skip_broken: bool  # leave out a broken suite, as Saiku does, and run the others
    json_logs: bool


class ExplainRequest(Spec):
    db: Path
    config: Path
    run_id: str
    json_logs: bool


class ResumeRequest(Spec):
    db: Path
    config: Path
    stopped_run: str
    json_logs: bool


WorkerRequest = RunRequest | ResumeRequest | ExplainRequest


class RunStarted(Spec):
    """With neither a run nor an error, every suite was skipped."""

    run_id: str | None = None
    error: str | None = None
    skipped: dict[Path, Problem] = Field(default_factory=dict)
