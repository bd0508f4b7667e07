"""Whether the targets and judges at hand can do what a suite asks."""

from collections.abc import Sequence

from runner.core.suite import Suite
from runner.loading.cases import CaseReader, Uses
from runner.loading.coerce import Location, hint
from runner.loading.config import ConfigFile

RUN_QUERIES = ("saiku", "omni")  # the types of target that can run a referenceQuery


def check_fit(
    suite: Suite, cases: CaseReader, config: ConfigFile | None, chosen: Sequence[str], cube: Location
) -> None:
    """With no target chosen, the default ones are meant, and what only some of them cannot do is a warning."""
    types = {name: config.type_of(name) for name in chosen or config.default_targets} if config else {}
    saiku = [name for name, kind in types.items() if kind == "saiku"]
    if cases.kept:
        saiku, _ = _affected(saiku, cases.asked)
    if saiku and suite.cube is None:
        report = cube.diagnostics.error if chosen or len(saiku) == len(types) else cube.diagnostics.warn
        report("MISSING_FIELD", cube.line, f'"cube" is required to run this suite against Saiku ({_some(saiku)})')

    unable, line = _affected([name for name, kind in types.items() if kind not in RUN_QUERIES], cases.reference_queries)
    if unable or (not types and () in cases.reference_queries):
        where = _some(unable) or "any other"
        message = f'only a Saiku or Omni target can run a "referenceQuery"; such cases are skipped on {where}'
        cases.diagnostics.warn("UNSUPPORTED", line or cases.reference_queries[()], message)

    omni, line = _affected([name for name, kind in types.items() if kind == "omni"], cases.refusals_and_charts)
    if omni:
        message = f"Omni reports no refusal, view change or chart, so a case that expects one fails on {_some(omni)}"
        cases.diagnostics.warn("UNSUPPORTED", line, f"{message}; use an expectation")

    if config and not config.no_judge:
        for judge, line in cases.judges.items():
            if judge not in config.judges:
                message = f'the config has no judge named "{judge}", which this suite needs{hint(judge, config.judges)}'
                cases.diagnostics.warn("UNKNOWN_JUDGE", line, message)


def _affected(targets: Sequence[str], uses: Uses) -> tuple[list[str], int]:
    """Those of the targets that such a case is planned for, and the line of the first such case, or 0."""
    found = [(name, line) for name in targets for only, line in uses.items() if not only or name in only]
    return list(dict.fromkeys(name for name, _ in found)), min((line for _, line in found), default=0)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
