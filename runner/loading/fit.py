"""Whether the targets and judges at hand can do what a suite asks."""

from collections.abc import Sequence

from runner.core.suite import Suite
from runner.loading.cases import CaseReader
from runner.loading.config import ConfigFile
from runner.loading.shapes import Spot, hint

RUN_QUERIES = ("saiku", "omni")  # the types of target that can run a referenceQuery


def check_fit(suite: Suite, cases: CaseReader, config: ConfigFile | None, chosen: Sequence[str], cube: Spot) -> None:
    """With no target chosen, the default ones are meant, and what only some of them cannot do is a warning."""
    types = {name: config.type_of(name) for name in chosen or config.default_targets} if config else {}
    saiku = [name for name, kind in types.items() if kind == "saiku"]
    if saiku and suite.cube is None:
        report = cube.findings.error if chosen or len(saiku) == len(types) else cube.findings.warn
        report("MISSING_FIELD", cube.line, f'"cube" is required to run this suite against Saiku ({_some(saiku)})')

    unable = [name for name, kind in types.items() if kind not in RUN_QUERIES]
    if cases.first_reference_query and (unable or not types):
        where = _some(unable) or "any other"
        message = f'only a Saiku or Omni target can run a "referenceQuery"; such cases are skipped on {where}'
        cases.findings.warn("UNSUPPORTED", cases.first_reference_query, message)

    omni = [name for name, kind in types.items() if kind == "omni"]
    if cases.first_refusal_or_chart and omni:
        message = f"Omni reports no refusal, view change or chart, so a case that expects one fails on {_some(omni)}"
        cases.findings.warn("UNSUPPORTED", cases.first_refusal_or_chart, f"{message}; use an expectation")

    if config and not config.no_judge:
        for judge, line in cases.judges.items():
            if judge not in config.judges:
                message = f'the config has no judge named "{judge}", which this suite needs{hint(judge, config.judges)}'
                cases.findings.warn("UNKNOWN_JUDGE", line, message)


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
