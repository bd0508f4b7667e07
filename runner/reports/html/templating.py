"""The templates and the stylesheet that the HTML report and the dashboard share."""

from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket
from markupsafe import Markup

from runner.core.text import clip, count, printable
from runner.render import chart, mismatches, numbers
from runner.reports.html.causes import repair_view

_HERE = Path(__file__).parent


class _CompiledTemplates(FileSystemBytecodeCache):
    """Compiling takes far longer than rendering, so the result is kept in the user's own temporary folder."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # a full disk costs only time
            super().dump_bytecode(bucket)


def environment(*folders: Path) -> Environment:
    """The shared templates, and those in `folders`. Whatever they are given is escaped."""
    templates = Environment(
        loader=FileSystemLoader([*folders, _HERE / "templates"]),
        autoescape=True,
        finalize=_finalize,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    with suppress(OSError, RuntimeError):  # there is no such folder that is safe to use
        # The cache notices a changed template, but not a change to the options above. After one, rename the files.
        templates.bytecode_cache = _CompiledTemplates(pattern="evalrunner-1-%s.cache")
    templates.filters.update(
        percent=numbers.percent,
        interval=numbers.percent_range,
        points=numbers.points,
        duration=numbers.duration,
        money=numbers.money,
        number="{:,}".format,
        counted=count,
        clip=clip,
        plainly=mismatches.plainly,
        worded=lambda mismatch: mismatches.worded(mismatch.path, mismatch.message),
        repair=repair_view,
        moment=moment,
        svg=lambda drawn: Markup(drawn.svg('width="100%" height="100%"')),
        swatch=lambda style: Markup(chart.swatch(style)),
    )
    return templates


@cache
def stylesheet() -> str:
    sheets = (_HERE / "styles" / f"{name}.css" for name in ("base", "parts", "case", "causes"))
    return "".join(sheet.read_text("utf-8") for sheet in sheets) + chart.STYLE


def moment(epoch_ms: float, format: str = "%Y-%m-%d %H:%M %Z") -> str:
    return datetime.fromtimestamp(epoch_ms / 1000).astimezone().strftime(format)


def _finalize(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return "" if value is None else value
