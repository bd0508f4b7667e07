"""evalrunner validate"""

from pathlib import Path
from typing import Annotated

import typer

from runner.api import logs
from runner.api.validation import Validation, validate
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import condensed
from runner.core.text import count, one_line


def command(
    paths: shared.Paths = None,
    config: Annotated[
        Path | None,
        typer.Option("--config", "-c", metavar="FILE", help="The config file.", show_default=str(shared.CONFIG)),
    ] = None,
    target: Annotated[list[str] | None, shared.target(help="Check that this target can run them. Repeatable.")] = None,
    references: Annotated[
        bool, typer.Option("--references", help="Also run every referenceSql and referenceQuery.")
    ] = False,
    format: shared.Format = "text",
) -> None:
    """Check suites, rubrics and the config, and list every error. No agent is asked."""
    logs.configure()
    if config is None and (target or references or shared.CONFIG.exists()):
        config = shared.CONFIG
    found = validate(paths or [Path("suites")], config, target or (), references=references)
    if format == "json":
        print_json(found)
    else:
        _print(found, config)
    raise typer.Exit(2 if found.errors else 0)


def _print(found: Validation, config: Path | None) -> None:
    for warning in condensed(found.warnings):
        print(one_line(f"{warning.file}:{warning.line}: warning: {warning.code}: {warning.message}"))
    for error in condensed(found.errors):
        print(one_line(str(error)))
    tally = f"{count(len(found.errors), 'error')}, {count(len(found.warnings), 'warning')}."
    if not found.errors:
        tally = f"Checked {count(found.cases, 'case')} in {count(found.suites, 'suite')}: {tally}"
    if found.references is not None:
        tally += f" Ran {count(found.references, 'reference')}."
    if config is None:
        tally += f" There is no {shared.CONFIG} here, so warehouses and judges were not checked."
    print(tally)
