"""evalrunner convert"""

import sys
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from runner.core import jsonio
from runner.core.errors import EvalError
from runner.core.text import count
from runner.loading.promptset import GENERAL_EXPECTATION, as_yaml, read_prompt_set
from runner.targets.replay.conversion import REVIEW_TAG, is_replay_file, read_conversations


def command(
    file: Annotated[Path, Argument(metavar="FILE", help="A replay file, or an Omni prompt set as JSON.")],
    out: Annotated[
        Path | None,
        Option(metavar="FILE", help="The suite file to write; it must be new.", show_default="standard output"),
    ] = None,
    format: Annotated[Literal["yaml", "json"], Option("--format", help="How to write the suite.")] = "yaml",
) -> None:
    """Turn logged conversations, or an Omni prompt set, into a suite."""
    is_log = is_replay_file(file)
    suite, unasked = read_conversations(file) if is_log else (read_prompt_set(file), 0)
    text = as_yaml(suite) if format == "yaml" else jsonio.dumps(suite, indent=True).decode() + "\n"
    if out is None:
        sys.stdout.write(text)
    elif out.exists():
        raise EvalError(f"{out} already exists; remove it, or choose another --out")
    else:
        out.parent.mkdir(parents=True, exist_ok=True)
        out.write_text(text, encoding="utf-8")
        print(f"Wrote {count(len(suite['cases']), 'case')} to {out}.", file=sys.stderr)
    if unasked:
        print(f"Left out {count(unasked, 'recording')} with no question.", file=sys.stderr)
    if is_log:
        print(f"Each case is tagged {REVIEW_TAG}, and skipped until you say what a right answer is.", file=sys.stderr)
    elif general := sum(case["expectation"] == GENERAL_EXPECTATION for case in suite["cases"]):
        print(f"{count(general, 'prompt')} had no expectation and got a general one.", file=sys.stderr)
