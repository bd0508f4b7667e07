"""evalrunner init"""

import shlex
import shutil
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import runner
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core.errors import EvalError

_DEMO_STEPS = (
    ("evalrunner run", "ask the built-in demo agent"),
    ("evalrunner run -t demo-buggy", "see a regression, and why each case fails"),
    ("evalrunner init --blank ../my-evals", "start a project for your own agent"),
)
_BLANK_STEPS = (
    ("edit evals.yaml", "uncomment the target that fits your agent, and name your warehouse"),
    ('evalrunner ask "QUESTION"', "see how its reply is read"),
    ("edit suites/first.eval.yaml", "write a question, and the SQL that answers it"),
    ("evalrunner run", "score it"),
)
_TRACKER_STEPS = (("evalrunner screen tracker.yaml", "rank its models"),)


def command(
    folder: Annotated[Path, Argument(metavar="DIR", file_okay=False, help="Where to write them.")] = Path(),
    blank: Annotated[bool, Option("--blank", help="Write a small project for your own agent, with no demo.")] = False,
    tracker: Annotated[bool, Option("--tracker", help="Write only an example tracker.yaml, for `screen`.")] = False,
    format: shared.Format = "text",
) -> None:
    """Write a working evals.yaml and example suites. No file is overwritten."""
    if blank and tracker:
        raise EvalError("give --blank or --tracker, not both")
    package = Path(runner.__file__).parent
    starter = package / "starter" if (package / "starter").is_dir() else package.parent  # a wheel, or a checkout
    if tracker:
        copies = {starter / "examples" / "tracker.yaml": folder / "tracker.yaml"}
    else:
        copies = _project(Path(__file__).parent / "blank" if blank else starter, folder)
    if taken := [copy for copy in copies.values() if copy.exists()]:
        raise EvalError(f"{taken[0]} already exists, so nothing was written; give another folder")
    for source, copy in copies.items():
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, copy)
    if format == "json":
        print_json({"files": [str(copy) for copy in copies.values()]})
        return
    written = folder / "tracker.yaml" if tracker else f"{folder / 'evals.yaml'} and {folder / 'suites'}/"
    print(f"Wrote {written}. Next:")
    if folder != Path():
        print(f"  cd {shlex.quote(str(folder))}")
    steps = _TRACKER_STEPS if tracker else _BLANK_STEPS if blank else _DEMO_STEPS
    width = max(len(step) for step, _ in steps)
    for step, why in steps:
        print(f"  {step:{width}}  # {why}")


def _project(source: Path, folder: Path) -> dict[Path, Path]:
    files = [source / "evals.yaml", *sorted(path for path in (source / "suites").rglob("*") if path.is_file())]
    return {file: folder / file.relative_to(source) for file in files}
