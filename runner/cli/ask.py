"""evalrunner ask"""

import json
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from runner.api import process
from runner.api.asking import Asked, ask
from runner.cli import options as shared
from runner.cli._output import print_json
from runner.core import jsonio
from runner.core.errors import EvalError
from runner.core.exchange import Exchange
from runner.core.transcript import shorten
from runner.loading.config import read_config
from runner.render import numbers, trace
from runner.render.layout import painter, write_lines
from runner.render.trace import Section


def command(
    question: Annotated[str, Argument(metavar="QUESTION", help="A question, or the name of a case.")],
    target: Annotated[str | None, shared.target(help="The target to ask.", show_default="the only one")] = None,
    config: shared.ConfigPath = shared.CONFIG,
    var: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Set one of the vars. Repeatable.")] = None,
    warehouse: Annotated[str | None, Option(metavar="NAME", help="The warehouse, for runSql and {{schema}}.")] = None,
    suite: Annotated[Path, Option(metavar="PATH", help="Where to look for a case with this question.")] = Path(
        "suites"
    ),
    full: Annotated[bool, Option("--full", help="Do not shorten long values. JSON is always whole.")] = False,
    format: shared.Format = "text",
) -> None:
    """Send one question, and print the request, the raw reply and what was read from it. Nothing is stored."""
    if not question.strip():
        raise EvalError("the question is empty")
    file = read_config(config)
    first, *others = file.choose([target] if target else [])
    if others:
        raise EvalError(f"choose one target with -t: {', '.join([first, *others])}")
    variables = dict(map(_variable, var or ()))
    asked = process.run(lambda: ask(file, first, question, suite, variables, warehouse), json_logs=False)
    document = asked.secrets.mask(jsonio.loads(jsonio.dumps(_as_json(asked))))
    if format == "json":
        print_json(document)
    else:
        sections = _sections(document, asked.takes_rules, None if full else trace.LIMIT)
        write_lines(sys.stdout, trace.lines(sections, painter(sys.stdout)))
    raise Exit(2 if document["error"] else 0)


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise EvalError("--var: write it as NAME=VALUE, such as tenant=acme")
    return name, value


def _as_json(asked: Asked) -> dict[str, Any]:
    outcome, reply = asked.result.outcome, asked.result.trace.reply
    read = reply and {
        "intent": outcome.intent,
        "answer": reply.answer,
        "refusal": reply.refusal,
        "failure": reply.failure,
        "sql": reply.sql,
        "sqlError": reply.sql_error,
        "rows": reply.rows,
        "chart": reply.chart,
        "steps": None if reply.steps_unknown and not reply.steps else reply.steps,
        "session": reply.session,
        "model": reply.model,
        "warnings": reply.warnings or None,
        "inputTokens": outcome.input_tokens,
        "outputTokens": outcome.output_tokens,
        "cost": outcome.cost,
    }
    return {
        "target": outcome.target,
        "suiteName": outcome.suite,
        "caseName": outcome.case,
        "exchanges": [_exchange_json(each) for each in asked.exchanges],
        "reply": read,
        "error": outcome.mismatches[0].message if outcome.status == "DEGRADED" else None,
        "durationMs": outcome.duration_ms,
        "firstTokenMs": outcome.first_token_ms,
        "suggested": asked.suggested,
    }


def _exchange_json(exchange: Exchange) -> dict[str, Any]:
    fields = {name: getattr(exchange, name) for name in ("to", "headers", "request", "status")}
    return fields | {"rawReply": exchange.reply.decode(errors="replace")}


def _sections(document: dict[str, Any], takes_rules: bool, limit: int | None) -> Iterator[Section]:
    def short(text: str) -> str:
        return shorten(text, limit) if limit else text

    for _, group in groupby(document["exchanges"], key=lambda each: (each["to"], each["request"])):
        *earlier, last = group  # retries and polls
        headers = [f"{name}: {value}" for name, value in last["headers"].items()]
        body = [] if last["request"] is None else [short(_json_text(last["request"]))]
        times = f" (the last of {len(earlier) + 1})" if earlier else ""
        yield Section(f"Request{times}", "\n".join([last["to"], *headers, *body]))
        if last["status"]:
            yield Section(f"Raw reply: {last['status']}", short(_tidied(last["rawReply"])) or "(empty)")
    if document["reply"]:
        yield Section(_read_title(document), _read_text(document["reply"], limit))
        for number, step in enumerate(document["reply"]["steps"] or (), 1):
            parts = {name: value for name, value in step.items() if value is not None and name != "tool"}
            yield Section(f"Step {number}: {step['tool']}", trace.readable(parts or "(nothing)", limit))
    if document["error"]:
        yield Section("A run would count this as DEGRADED", document["error"])
    if suggested := document["suggested"]:
        advice = "set this in the target" if takes_rules else "this type of target must return them under these names"
        yield Section(f"These paths look like the parts of the reply; {advice}", "\n".join(_yaml_lines(suggested)))


def _read_title(document: dict[str, Any]) -> str:
    times = {"took": document["durationMs"], "first token": document["firstTokenMs"]}
    figures = ", ".join(f"{name} {numbers.duration(value)}" for name, value in times.items() if value)
    return f"Read from it ({figures})" if figures else "Read from it"


def _read_text(reply: dict[str, Any], limit: int | None) -> str:
    """The main parts are listed even where they are absent, since that is what a wrong rule looks like."""
    parts = {name: value for name, value in reply.items() if value is not None or name in ("answer", "sql", "rows")}
    if "steps" in parts:
        parts["steps"] = len(parts["steps"])
    return trace.readable({name: "(none)" if value is None else value for name, value in parts.items()}, limit)


def _json_text(value: Any) -> str:
    line = jsonio.dumps(value).decode()
    return line if len(line) <= 110 else jsonio.dumps(value, indent=True).decode()


def _tidied(raw: str) -> str:
    try:
        return _json_text(jsonio.loads(raw))
    except ValueError:
        return "\n".join(line for line in raw.splitlines() if line.strip())


def _yaml_lines(settings: dict[str, Any]) -> Iterator[str]:
    for name, value in settings.items():
        key = name if name.isidentifier() else json.dumps(name)
        if isinstance(value, dict):
            yield from (f"{key}:", *(f"  {line}" for line in _yaml_lines(value)))
        else:
            yield f"{key}: {value if value.replace('.', '').isidentifier() else json.dumps(value)}"
