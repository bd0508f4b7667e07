"""evalrunner schema"""

from typing import Annotated, Literal

from typer import Argument, Option

from runner.api import logs
from runner.cli._output import print_json
from runner.loading.schema import file_schema
from runner.screening.schema import tracker_schema

Kind = Literal["suite", "config", "rubric", "tracker"]


def command(
    kind: Annotated[Kind, Argument(metavar="KIND", help="suite, config, rubric or tracker.")] = "suite",
    format: Annotated[Literal["json"], Option("--format", help="A schema is always JSON.")] = "json",
) -> None:
    """Print the JSON Schema of a kind of file, by which an editor can complete and check it."""
    logs.configure()
    print_json(tracker_schema() if kind == "tracker" else file_schema(kind))
