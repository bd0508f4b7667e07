"""Which files a command's paths stand for."""

import difflib
from collections.abc import Iterable, Iterator
from pathlib import Path

from runner.loading.casefiles import CASE_FILES
from runner.loading.nodes import Diagnostics

_YAML = (".yaml", ".yml")
_RUBRICS = (".rubric.yaml", ".rubric.yml")
_NO_SUITES = (*_RUBRICS, ".model.yaml", ".model.yml")


def suite_files(paths: Iterable[Path], config: Path | None, diagnostics: Diagnostics) -> list[Path]:
    found: list[Path] = []
    config = config and config.resolve()
    for path in paths:
        if why := _why_no_suite(path):
            diagnostics.about(path).error("UNREADABLE_FILE", 1, why)
            continue
        files = _below(path) if path.is_dir() else [path]
        suites = [file for file in files if not _ends(file, _NO_SUITES) and file.resolve() != config]
        if not files:
            diagnostics.about(path).error("UNREADABLE_FILE", 1, "this folder holds no *.yaml or *.yml file")
        found += suites
    return _distinct(found)


def _why_no_suite(path: Path) -> str | None:
    if not path.exists():
        folder = path.parent if len(path.parts) > 1 else Path("suites")
        near = {file.name.partition(".")[0]: file for file in folder.glob("*.y*ml")}
        close = difflib.get_close_matches(path.name.partition(".")[0], near, n=1)
        return "there is no such file or folder" + (f'; did you mean "{near[close[0]]}"?' if close else "")
    if _ends(path, CASE_FILES):
        return f"a file of cases needs a suite; write one beside it with `name: {path.stem}` and `cases: {path.name}`"
    return None


def rubric_files(paths: Iterable[Path], config_folder: Path) -> list[Path]:
    """Those below a folder that was named, beside a file that was named, or in the project's usual places."""
    usual = [config_folder / "suites", config_folder / "rubrics"]
    found: list[Path] = []
    for path in (*paths, *usual):
        if path.exists():
            found += _below(path) if path.is_dir() else sorted(path.parent.glob("[!.]*"))
    return _distinct(file for file in found if _ends(file, _RUBRICS))


def _below(folder: Path) -> list[Path]:
    return list(_walk(folder, set()))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """YAML files in order of name. Links are followed once, and hidden files, which editors leave, are passed over."""
    visited.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name.startswith("."):
            continue
        if not path.is_dir():
            if _ends(path, _YAML):
                yield path
        elif path.resolve() not in visited:
            yield from _walk(path, visited)


def _ends(path: Path, endings: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(endings)


def _distinct(files: Iterable[Path]) -> list[Path]:
    first: dict[Path, Path] = {}
    for file in files:
        first.setdefault(file.resolve(), file)
    return list(first.values())
