"""evalrunner bundle"""

import sys
from contextlib import closing
from typing import Annotated, Literal

from pydantic import ByteSize, TypeAdapter, ValidationError
from typer import Option

from runner.cli import options as shared
from runner.core.errors import EvalError
from runner.engine.selection import Filters
from runner.reports import bundle
from runner.store import runs
from runner.store.database import connect


def command(
    name: shared.RunName,
    db: shared.DbPath = shared.DB,
    format: Annotated[Literal["markdown", "json"], Option(help="How to print the bundle.")] = "markdown",
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="Keep within so many bytes, such as 200kB, and say what is left out.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Shorten no long value.")] = False,
    suites: Annotated[
        list[str] | None, Option("--suite", help="Only this suite. Repeatable.", rich_help_panel=shared.SELECT)
    ] = None,
    targets: Annotated[
        list[str] | None,
        Option("--target", "-t", help="Only on this target. Repeatable.", rich_help_panel=shared.SELECT),
    ] = None,
    rules: Annotated[
        list[str] | None,
        Option("--rule", help="Only with this violated rule. Repeatable.", rich_help_panel=shared.SELECT),
    ] = None,
    failure_classes: shared.FailureClasses = None,
    tags: shared.Tags = None,
    kind: shared.KindFilter = None,
    cases: shared.Cases = None,
) -> None:
    """Print a run's failures with their traces, grouped by failure class and violated rule."""
    options = bundle.BundleOptions(
        format=format,
        cases=Filters(
            tags=tags or (), failure_classes=failure_classes or (), kinds=[kind] if kind else (), cases=cases or ()
        ),
        suites=suites or (),
        targets=targets or (),
        rules=rules or (),
        max_size=None if max_size is None else _bytes(max_size),
        full=full,
    )
    with closing(connect(db)) as store, store.snapshot():
        bundle.write(store, runs.find(store, name), sys.stdout, options)


def _bytes(size: str) -> int:
    digits = size.replace("_", "")
    try:
        if "," not in digits:  # which could be a decimal mark
            return TypeAdapter(ByteSize).validate_python(digits + "B" * digits.lower().endswith(("k", "m")))
    except ValidationError:
        pass
    raise EvalError(f'--max-size: "{size}" is not a size; write bytes, or text such as 200kB or 1.5MB')
