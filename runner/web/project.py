"""What the server may run: the suites and the targets in its own files, as they stand at each request."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from runner.core.errors import EvalError, InvalidFiles
from runner.core.text import clip
from runner.loading.coerce import hint
from runner.loading.config import read_config
from runner.loading.discovery import suite_files
from runner.loading.nodes import Diagnostics
from runner.loading.yamlfile import read_yaml
from runner.web.errors import HTTPError


@dataclass(frozen=True, kw_only=True)
class Choices:
    suites: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    default_targets: tuple[str, ...] = ()
    problem: str | None = None  # why no run can be started


@dataclass(frozen=True)
class Project:
    """Its methods read files, so call them in a thread."""

    config: Path
    paths: tuple[Path, ...]

    def choices(self) -> Choices:
        try:
            file, suites = read_config(self.config), self._suites()
        except (EvalError, OSError) as error:
            return Choices(problem=str(error))
        names = tuple(dict.fromkeys(filter(None, suites.values())))
        return Choices(suites=names, targets=file.targets, default_targets=file.default_targets)

    def select(self, targets: Sequence[str], suites: Sequence[str]) -> tuple[tuple[str, ...], list[Path]]:
        """The targets and the suite files that these names stand for. A name is never taken for a path."""
        try:
            file, known = read_config(self.config), self._suites()
        except (EvalError, OSError) as error:
            raise HTTPError(503, str(error)) from error
        _require("target", targets, dict.fromkeys((*file.groups, *file.targets)))
        _require("suite", suites, dict.fromkeys(filter(None, known.values())))
        return file.choose(targets), [path for path, name in known.items() if not suites or name in suites]

    def _suites(self) -> dict[Path, str | None]:
        if missing := [path for path in self.paths if not path.exists()]:
            raise EvalError(f"there are no suites at {missing[0]}; run `evalrunner init`, or give `serve` their PATH")
        diagnostics = Diagnostics("")
        files = suite_files(self.paths, self.config, diagnostics)
        if diagnostics.problems:
            raise InvalidFiles(diagnostics.problems)
        if not files:
            raise EvalError(f"there is no suite in {', '.join(map(str, self.paths))}")
        return {path: suite_name(path) for path in files}


def suite_name(path: Path) -> str | None:
    """None where the file is too broken to say."""
    try:
        stat = path.stat()
    except OSError:
        return None
    return _read_name(path, stat.st_ctime_ns, stat.st_size)


@lru_cache(maxsize=4096)
def _read_name(path: Path, *version: int) -> str | None:
    top = read_yaml(path, Diagnostics(str(path)), lambda head, cases: deque(cases, maxlen=0))
    name = top.get("name") if top else None
    return str(name) if isinstance(name, str) else None


def _require(noun: str, names: Sequence[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise HTTPError(400, f'this server has no {noun} named "{clip(name)}"{hint(name, known)}')
