"""The templates and the stylesheet that the HTML report and the dashboard share."""

from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from runner.core.text import clip, count, printable
from runner.core.transcript import shorten
from runner.render import chart, numbers
from runner.reports.html.causes import repair_view

_HERE = Path(__file__).parent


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
    templates.filters.update(
        percent=numbers.percent,
        interval=numbers.percent_range,
        points=numbers.points,
        duration=numbers.duration,
        money=numbers.money,
        number="{:,}".format,
        counted=count,
        clip=clip,
        shorten=shorten,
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


def moment(epoch_ms: float, format: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromtimestamp(epoch_ms / 1000).astimezone().strftime(format)


def _finalize(value: Any) -> Any:
    if isinstance(value, str) and not isinstance(value, Markup):
        return printable(value.replace("\r\n", "\n"))
    return "" if value is None else value
