"""evalrunner schema"""

from typing import Annotated, Literal

from typer import Argument, Option

from runner.api import logs
from runner.cli._output import print_json
from runner.loading.schema import FileKind, file_schema


def command(
    kind: Annotated[FileKind, Argument(metavar="KIND", help="suite, config or rubric.")] = "suite",
    format: Annotated[Literal["json"], Option("--format", help="A schema is always JSON.")] = "json",
) -> None:
    """Print the JSON Schema of a kind of file, by which an editor can complete and check it."""
    logs.configure()
    print_json(file_schema(kind))
