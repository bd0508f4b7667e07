"""The model selection tracker, as tables and sentences that a terminal and the dashboard share."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from runner.core.text import clip, count, one_line
from runner.render.chart import Axis, Chart, Point, Series
from runner.render.layout import Table, aligned
from runner.render.numbers import UNKNOWN, percent, percent_range
from runner.screening.result import Correlation, ModelRank, Screening, ScreeningRound
from runner.stats.intervals import Interval
from runner.store.screenings import StoredScreening

MISSING = "missing"
_METHODS = {"min-max": "by min-max", "rank": "by rank", "bounds": "between fixed bounds"}
_POLICIES = {
    "worst": "A missing score counts as the worst, 0, so that it is never an advantage.",
    "exclude": "A model that lacks a score is not ranked.",
}


def lines(found: Screening) -> Iterator[str]:
    sections: list[Iterable[str]] = [
        [basis(found)],
        aligned(capabilities(found), names=4),
        aligned(ranking(found), names=2) if found.shortlist else [],
        method(found),
        _listed("Out:", [f"{name}: {why}" for name, why in unranked(found)]),
        shortlist(found),
    ]
    if isinstance(found, ScreeningRound):
        sections += [
            [evidence(found)],
            aligned(accuracies(found), names=2),
            _listed("Left out:", [f"{target}: {why}" for target, why in found.evidence.left_out.items()]),
            aligned(correlations(found)),
            aligned(weights(found)),
            revision(found),
        ]
    sections.append(f"Note: {note}" for note in found.notes)
    for number, section in enumerate(filter(None, map(list, sections))):
        yield from ([""] if number else []) + [one_line(line) for line in section]


def basis(found: Screening) -> str:
    return f"The weights are {found.basis}." + (f" Figures as of {found.as_of}." if found.as_of else "")


def capabilities(found: Screening) -> Table:
    def remarks(name: str) -> str:
        each = found.capabilities[name]
        said = {
            "lower is better": not each.higher_is_better,
            "log scale": each.scale == "log",
            " to ".join(f"{bound:g}" for bound in each.bounds or ()): bool(each.bounds),
            "preference": not each.fit,
            "no scores": name in found.unscored,
        }
        return ", ".join(words for words, holds in said.items() if holds)

    return [
        ("capability", "benchmark", "version", "remarks", "weight"),
        *(
            (name, each.benchmark, each.version, remarks(name), percent(found.weights[name]))
            for name, each in found.capabilities.items()
        ),
    ]


def ranking(found: Screening) -> Table:
    """Under each capability stands its contribution to the composite."""
    names = [name for name in found.capabilities if name not in found.unscored]

    def row(model: ModelRank) -> tuple[str, ...]:
        parts = (MISSING if name in model.missing else _figure((model.contributions or {})[name]) for name in names)
        rank = f"{model.rank}{'*' if model.name in found.shortlist else ''}"
        shares = percent(model.weight_covered), percent(model.shortlist_share)
        return rank, model.name, _figure(model.composite), *parts, *shares

    heading = ("#", "model", "composite", *names, "rests on", "shortlisted")
    return [heading, *(row(model) for model in found.models if model.rank)]


def method(found: Screening) -> Iterator[str]:
    if found.shortlist:
        yield f"Under each capability is its weight times the score, normalised {_METHODS[found.normalization]}."
        yield f'{_POLICIES[found.missing_scores]} "Rests on" is the weight that has scores.'
    if found.unscored:
        yield f"No eligible model has a score for {', '.join(found.unscored)}, so the others share that weight."


def unranked(found: Screening) -> list[tuple[str, str]]:
    """The models that are not ranked, and why."""

    def why(model: ModelRank) -> str:
        gated = [f"{reason} ({gate})" for gate, reason in zip(model.failed_gates, model.reasons, strict=False)]
        return "; ".join(gated or model.reasons)

    return [(model.name, why(model)) for model in found.models if not model.rank]


def shortlist(found: Screening) -> list[str]:
    if not found.shortlist:
        return ["The shortlist is empty: no model both passes the gates and has the scores."]
    return [
        f"Shortlist (*): {', '.join(found.shortlist)}.",
        f"It stays the same in {percent(found.stability)} of draws in which each weight moves between half and double.",
        '"Shortlisted" is the share of those draws that a model makes it in.',
    ]


def evidence(found: ScreeningRound) -> str:
    runs, cases = found.evidence.run_ids, count(found.evidence.cases, "case")
    return f"Against run{'s' * (len(runs) > 1)} {', '.join(runs)}, on the {cases} with a verdict for every model:"


def accuracies(found: ScreeningRound) -> Table:
    rows = (
        (str(model.rank), model.name, _figure(model.composite), percent(each.accuracy), percent_range(each.interval))
        for model in found.models
        if (each := found.evidence.models.get(model.name))
    )
    return [("#", "model", "composite", "accuracy", "95% interval"), *rows]


def correlations(found: ScreeningRound) -> Table:
    def row(name: str, each: Correlation) -> tuple[str, ...]:
        spearman = _signed(each.spearman), _range(each.interval)
        return name, str(each.n), *spearman, _signed(each.kendall), _range(each.kendall_interval)

    return [
        ("accuracy against", "models", "Spearman", "95% interval", "Kendall", "95% interval"),
        row("composite", found.correlation),
        *(row(f"  {name}", each) for name, each in found.capability_correlations.items()),
    ]


def weights(found: ScreeningRound) -> Table:
    columns = (found.revision.prior, found.weights, found.revision.fit or {}, found.revised_weights)
    rows = ((name, *(percent(column.get(name)) for column in columns)) for name in found.capabilities)
    return [("weight of", "prior", "present", "fit alone", "revised"), *rows]


def revision(found: ScreeningRound) -> Iterator[str]:
    made = found.revision
    if made.kept:
        yield f"Not revised: {made.kept}. The weights stay {made.basis}."
    else:
        shares = f"the fit counts {percent(made.fit_share)} and the prior {percent(1 - made.fit_share)}"
        yield f"The revised weights are {made.basis}: {shares}."
    if loo := made.leave_one_out:
        figures = f"Spearman {_signed(loo.prior)} with the prior, {_signed(loo.revised)} with a fit"
        yield f"Leave-one-out gain: {_signed(loo.gain)} ({figures})."
        if loo.gain <= 0 and not made.kept:
            yield "So the revised weights rank a model that they have not seen no better than the prior does."


def scatter(found: ScreeningRound) -> Chart:
    series: list[Series] = []
    for model in found.models:
        if each := found.evidence.models.get(model.name):
            note = f"{model.name}: composite {_figure(model.composite)}, accuracy {percent(each.accuracy)}"
            point = Point(model.composite or 0, each.accuracy, each.interval, note, model.name in found.shortlist)
            series.append(Series(clip(model.name, 32), [point], len(series)))
    x = Axis((0, 0.25, 0.5, 0.75, 1), "{:g}".format)
    y = Axis.shares(min(each.interval[0] for each in found.evidence.models.values()))
    return Chart("Internal accuracy against composite", series, x, y, "composite", scatter=True)


def rounds(recorded: Sequence[StoredScreening]) -> Table:
    def row(each: StoredScreening) -> tuple[str, ...]:
        found = ScreeningRound.model_validate_json(each.result)
        when = f"{_time(each):%Y-%m-%d %H:%M}"
        bases = (f"{b.kind} on {b.models}" if b.models else b.kind for b in (found.basis, found.revision.basis))
        figures = str(found.correlation.n), _signed(found.correlation.spearman), _range(found.correlation.interval)
        return str(each.id), when, ", ".join(found.evidence.run_ids), *bases, *figures

    heading = ("round", "recorded (UTC)", "runs", "weights", "revised", "models", "Spearman", "95% interval")
    return [heading, *map(row, recorded)]


def round_json(each: StoredScreening) -> dict[str, Any]:
    result = ScreeningRound.model_validate_json(each.result).model_dump(mode="json")
    return {
        "round": each.id,
        "recordedAt": _time(each).isoformat(timespec="seconds"),
        "tracker": each.tracker,
        **result,
    }


def _time(each: StoredScreening) -> datetime:
    return datetime.fromtimestamp(each.recorded_at / 1000, UTC)


def _listed(heading: str, items: Sequence[str]) -> list[str]:
    return [heading, *(f"  {item}" for item in items)] if items else []


def _figure(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:.3f}"


def _signed(value: float | None) -> str:
    return UNKNOWN if value is None else f"{round(value, 2) or 0.0:+.2f}"


def _range(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else " to ".join(map(_signed, interval))
