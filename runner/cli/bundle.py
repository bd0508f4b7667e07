"""evalrunner bundle"""

import sys
from contextlib import closing
from typing import Annotated, Any, Literal

from pydantic import ByteSize, TypeAdapter, ValidationError
from typer import Option

from runner.cli import options as shared
from runner.cli.options import selection
from runner.core.errors import EvalError
from runner.engine.selection import Filters
from runner.reports import bundle
from runner.store import runs
from runner.store.database import connect


class FailureFlags(shared.SelectionFlags):
    suites: Annotated[list[str] | None, selection("--suite", metavar="NAME", help="Only this suite. Repeatable.")] = (
        None
    )
    targets: Annotated[
        list[str] | None, selection("--target", "-t", metavar="NAME", help="Only on this target. Repeatable.")
    ] = None
    rules: Annotated[
        list[str] | None, selection("--rule", metavar="NAME", help="Only with this violated rule. Repeatable.")
    ] = None

    def settings(self) -> dict[str, Any]:
        """The fields of `BundleOptions` that choose failures."""
        settings = super().settings()
        own = {name: settings.pop(name) for name in ("suites", "targets", "rules")}
        return {**own, "cases": Filters(**settings)}


def command(
    name: shared.RunName,
    *,
    db: shared.DbPath = shared.DB,
    format: Annotated[Literal["markdown", "json"], Option(help="How to print the bundle.")] = "markdown",
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="The size limit, such as 200kB. What is left out is listed.")
    ] = None,
    full: Annotated[bool, Option("--full", help="Do not shorten long values.")] = False,
    chosen: FailureFlags,
) -> None:
    """Print a run's failures with their traces, grouped by failure class and violated rule."""
    options = bundle.BundleOptions(
        format=format,
        max_size=None if max_size is None else _bytes(max_size),
        full=full,
        **chosen.settings(),
    )
    with closing(connect(db)) as store, store.snapshot():
        bundle.write(store, runs.find(store, name), sys.stdout, options)


def _bytes(size: str) -> int:
    digits = size.replace("_", "")
    try:
        if "," not in digits:  # a comma is ambiguous: it could be a decimal mark
            return TypeAdapter(ByteSize).validate_python(digits + "B" * digits.lower().endswith(("k", "m")))
    except ValidationError:
        pass
    raise EvalError(f'--max-size: "{size}" is not a size; write bytes, or text such as 200kB or 1.5MB')
