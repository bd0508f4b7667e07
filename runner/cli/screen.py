"""evalrunner screen"""

from pathlib import Path
from typing import Annotated

from typer import Argument

from runner.core.errors import EvalError


def command(tracker: Annotated[Path, Argument(metavar="TRACKER", help="The tracker file.")]) -> None:
    """Rank models on public benchmarks, run the shortlist, and revise the weights from the results."""
    raise EvalError(f"cannot screen {tracker}: the tracker is not built yet")
