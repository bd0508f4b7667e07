"""Finds everything that is wrong with a config and its suites, without asking any agent."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.api.preflight import check_config
from runner.core.errors import InvalidFiles, Problem
from runner.loading.config import ConfigFile, read_config
from runner.loading.nodes import Diagnostics, in_order
from runner.loading.placeholders import unset_vars
from runner.loading.suites import Catalog, read_suites


@dataclass(frozen=True, slots=True)
class Validation:
    errors: list[Problem]
    warnings: list[Problem]
    suites: int
    cases: int
    references: int | None  # how many were run; None where that was not asked for


def validate(
    paths: Sequence[Path], config: Path | None, targets: Sequence[str] = (), *, references: bool = False
) -> Validation:
    """With no config, or a broken one, the suites are still checked as far as they can be alone."""
    diagnostics = Diagnostics("")
    file = _read(config, diagnostics) if config else None
    chosen = file.choose(targets) if file and targets else ()
    if file:
        check_config(file, chosen or file.default_targets, diagnostics)
    with read_suites(paths, file, chosen, leave_out=config) as catalog:
        diagnostics.problems += catalog.problems
        diagnostics.warnings += catalog.warnings
        if file:
            diagnostics.problems += unset_vars(catalog, catalog, file, chosen or file.default_targets)
        ran = _run_references(file, catalog, chosen, diagnostics) if references else None
        errors = in_order(diagnostics.problems)
        warnings = in_order([warning for warning in diagnostics.warnings if warning not in errors])
        return Validation(errors, warnings, len(catalog.suites), catalog.case_count, ran)


def _read(config: Path, diagnostics: Diagnostics) -> ConfigFile | None:
    try:
        return read_config(config)
    except InvalidFiles as error:
        diagnostics.problems += error.problems
        return None


def _run_references(file: ConfigFile | None, catalog: Catalog, chosen: Sequence[str], diagnostics: Diagnostics) -> int:
    import anyio

    from runner.api.references import check_references

    try:
        return anyio.run(check_references, file, catalog, chosen or file.default_targets, diagnostics) if file else 0
    except InvalidFiles as error:
        diagnostics.problems += error.problems
        return 0
