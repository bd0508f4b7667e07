"""Answers from a file of recordings: an export of ours, OpenAI-style messages, or OpenTelemetry spans."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from functools import partial
from pathlib import Path
from typing import Literal

from runner.core.config import TargetConfig
from runner.core.datafile import Encoding
from runner.core.reply import Target
from runner.targets import TargetContext, require_file


class ReplayConfig(TargetConfig):
    FREE = True
    LOAD_TESTABLE = False

    type: Literal["replay"]
    file: str
    columns: dict[str, str] | None = None  # for each field of a recording, the heading or key that holds it
    sheet: str | None = None
    encoding: Encoding | None = None
    target: str | None = None  # whose recordings, where the file holds several

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        return {"file": partial(require_file, folder / self.file)}

    def open(self, context: TargetContext) -> AbstractAsyncContextManager[Target]:
        from runner.targets.replay.target import open_target

        return open_target(self, context)
