"""Whether the targets and judges in the config can do what a suite asks."""

from collections.abc import Sequence

from runner.core.config import TargetConfig
from runner.core.suite import Suite
from runner.core.template import placeholders
from runner.loading.cases import CaseReader, Uses
from runner.loading.coerce import Location, hint
from runner.loading.config import ConfigFile
from runner.loading.nodes import MappingNode
from runner.loading.target_types import find_type


def check_fit(
    suite: Suite, cases: CaseReader, config: ConfigFile | None, chosen: Sequence[str], cube: Location
) -> None:
    """With no target chosen, check the default ones, and only warn if some of them could still run the suite."""
    types = {name: config.type_of(name) for name in chosen or config.default_targets} if config else {}
    classes = {name: find_type(kind) or TargetConfig for name, kind in types.items()}
    need_cube = [name for name, each in classes.items() if each.NEEDS_CUBE]
    if cases.kept:
        need_cube, _ = _affected(need_cube, cases.asked)
    if need_cube and suite.cube is None:
        report = cube.diagnostics.error if chosen or len(need_cube) == len(types) else cube.diagnostics.warn
        where = f"{types[need_cube[0]].capitalize()} ({_name_list(need_cube)})"
        report("MISSING_FIELD", cube.line, f'"cube" is required to run this suite against {where}')

    unable, line = _affected([name for name, each in classes.items() if not each.RUNS_QUERIES], cases.reference_queries)
    if unable or (not types and () in cases.reference_queries):
        where = _name_list(unable) or "any other"
        message = f'only a Saiku or Omni target can run a "referenceQuery"; such cases are skipped on {where}'
        cases.diagnostics.warn("UNSUPPORTED", line or cases.reference_queries[()], message)

    unable = [name for name, each in classes.items() if not each.REPORTS_INTENT]
    unable, line = _affected(unable, cases.refusals_and_charts)
    if unable:
        cause = f"{types[unable[0]].capitalize()} reports no refusal, view change or chart"
        message = f"{cause}, so a case that expects one fails on {_name_list(unable)}; use an expectation"
        cases.diagnostics.warn("UNSUPPORTED", line, message)

    def sending_none_of(*wanted: str) -> list[str]:
        return [name for name in types if config and _drops(wanted, config.sections["targets"][name], classes[name])]

    unable, line = _affected(sending_none_of("history", "messages"), cases.histories)
    if unable:
        cause = f"the request of {_name_list(unable)} has no {{{{history}}}} or {{{{messages}}}}"
        cases.diagnostics.warn("UNSUPPORTED", line, f'{cause}, so the agent never sees a case\'s "history"')

    unable, line = _affected(sending_none_of("history", "messages", "session"), cases.conversations)
    if unable:
        cause = f"the request of {_name_list(unable)} has no {{{{history}}}}, {{{{messages}}}} or {{{{session}}}}"
        cases.diagnostics.warn("UNSUPPORTED", line, f"{cause}, so the agent gets each turn as a new question")

    if config and not config.no_judge:
        for judge, line in cases.judges.items():
            if judge not in config.judges:
                message = f'the config has no judge named "{judge}", which this suite needs{hint(judge, config.judges)}'
                cases.diagnostics.warn("UNKNOWN_JUDGE", line, message)


def _drops(wanted: Sequence[str], settings: MappingNode, kind: type[TargetConfig]) -> bool:
    """Whether it replaces the default request with one that has none of these placeholders."""
    replaces = any(settings.get(key) is not None for key in ("body", "arguments") if key in kind.TEMPLATES)
    return replaces and set(wanted).isdisjoint(placeholders(settings))


def _affected(targets: Sequence[str], uses: Uses) -> tuple[list[str], int]:
    """Those of the targets that such a case is planned for, and the line of the first such case, or 0."""
    found = [(name, line) for name in targets for only, line in uses.items() if not only or name in only]
    return list(dict.fromkeys(name for name, _ in found)), min((line for _, line in found), default=0)


def _name_list(names: Sequence[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
