"""evalrunner init"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument

import runner
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import EvalError


def command(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where to write them.")] = Path(),
    format: shared.Format = "text",
) -> None:
    """Write a working evals.yaml and example suites. No file is overwritten."""
    package = Path(runner.__file__).parent
    starter = package / "starter" if (package / "starter").is_dir() else package.parent  # a wheel, or a checkout
    sources = [starter / "evals.yaml", *sorted(path for path in (starter / "suites").rglob("*") if path.is_file())]
    copies = {source: folder / source.relative_to(starter) for source in sources}
    if taken := [copy for copy in copies.values() if copy.exists()]:
        raise EvalError(f"{taken[0]} already exists, so nothing was written; give another folder")
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    if format == "json":
        print_json({"files": [str(copy) for copy in copies.values()]})
        return
    go_there = "" if folder == Path() else f"cd {shlex.quote(str(folder))} && "
    print(f"Wrote {folder / 'evals.yaml'} and {folder / 'suites'}/. Next: {go_there}evalrunner run")
