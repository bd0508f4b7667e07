"""Groups of failures with the same causes, as every report words them."""

from collections.abc import Iterator, Sequence
from typing import Any

from runner.core.text import clip, count
from runner.render.layout import code
from runner.store.explanations import CauseGroup

MOST_GROUPS = 8
_MOST_SHARED = 2


def title(group: CauseGroup) -> str:
    return f"{' + '.join(group.causes)}: {count(group.failures, 'failure')}"


def shared(group: CauseGroup) -> list[str]:
    return [f"{number:,} of these {clip(text)}" for text, number in group.shared[:_MOST_SHARED]]


def sentence(group: CauseGroup) -> str:
    """The group and its example in one line."""
    example = group.example
    return f"{'; '.join([title(group), *shared(group)])}. For example, {example.case}: {example.explanation.summary}"


def rest(groups: Sequence[CauseGroup], shown: int = MOST_GROUPS) -> list[str]:
    """A line for the groups that are not shown, if there are any."""
    failures = sum(group.failures for group in groups[shown:])
    return [f"and {count(failures, 'failure')} with other causes"] if failures else []


def markdown(groups: Sequence[CauseGroup]) -> Iterator[str]:
    for group in groups[:MOST_GROUPS]:
        example = group.example
        yield f"- **{title(group)}**"
        yield from (f"  - {code(text)}" for text in shared(group))
        name = f"{code(f'{example.suite}/{example.case}', 120)} on {code(example.target, 80)}"
        yield f"  - For example, {name}: {code(example.explanation.summary, 400)}"
    yield from (f"- {line}" for line in rest(groups))


def as_json(group: CauseGroup) -> dict[str, Any]:
    example = group.example
    return {
        "causes": group.causes,
        "failures": group.failures,
        "shared": shared(group),
        "example": {
            "suiteName": example.suite,
            "caseName": example.case,
            "target": example.target,
            "summary": example.explanation.summary,
        },
    }
