"""Whether cases set the `vars` that the requests of their targets need."""

from collections import Counter
from collections.abc import Iterable, Sequence

from runner.core import jsonio
from runner.core.config import TargetConfig
from runner.core.errors import Problem
from runner.core.run import CaseRecord
from runner.core.template import look_up, placeholders
from runner.core.text import count
from runner.loading.catalog import Catalog
from runner.loading.config import ConfigFile
from runner.loading.target_types import find_type


def unset_vars(
    catalog: Catalog, cases: Iterable[CaseRecord], file: ConfigFile, targets: Sequence[str]
) -> list[Problem]:
    """One problem for each suite and placeholder, at the first case that would leave it empty."""
    users = _users(file, targets)
    firsts: dict[tuple[str, str], CaseRecord] = {}
    counts = Counter[tuple[str, str]]()
    for case in cases if users else ():
        fields = jsonio.loads(case.body)
        for name, needed_by in users.items():
            if not case.skipped and case.is_for(*needed_by) and look_up(name, fields) is None:
                firsts.setdefault((case.suite, name), case)
                counts[case.suite, name] += 1
    problems = []
    for (suite, name), case in firsts.items():
        target = next(filter(case.is_for, users[name]))
        others = f" and {count(more, 'other case')}" if (more := counts[suite, name] - 1) else ""
        message = f'target "{target}" sends {{{{{name}}}}}, which is not set for case "{case.name}"{others}'
        problems.append(Problem("MISSING_FIELD", *catalog.place(case), f"{message}; set vars there or under defaults"))
    return problems


def _users(file: ConfigFile, targets: Sequence[str]) -> dict[str, list[str]]:
    """The targets that use each placeholder of `vars`."""
    users: dict[str, list[str]] = {}
    for target in targets:
        settings = file.sections["targets"][target]
        templates = (find_type(file.type_of(target)) or TargetConfig).TEMPLATES
        for name in dict.fromkeys(placeholders([settings.get(key) for key in templates])):
            if name.partition(".")[0] == "vars":
                users.setdefault(name, []).append(target)
    return users
