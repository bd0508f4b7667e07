"""Finds what would keep a config's targets and judges from starting, without calling them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from runner.core.config import DEMO_URL, CallConfig, EndpointConfig, TargetConfig
from runner.core.errors import EvalError, InvalidFiles
from runner.core.template import with_samples
from runner.loading.config import ConfigFile
from runner.loading.nodes import Diagnostics, MappingNode, untyped
from runner.loading.variables import has_variable
from runner.net.transport import parse_url, request_headers
from runner.targets import require_file
from runner.warehouse.warehouse import READ_ONLY_DIALECTS, dialect_of


def check_config(file: ConfigFile, targets: Sequence[str], diagnostics: Diagnostics) -> None:
    """A variable, module or recording may exist only where the run happens, so a missing one is only a warning."""
    diagnostics = diagnostics.about(file.label)
    if not file.targets:
        diagnostics.warn("MISSING_FIELD", 1, 'there is nothing under "targets", so no run can use this config')
    in_use = {"targets": targets, "judges": () if file.no_judge else file.judges, "warehouses": file.warehouses}
    for section, names in in_use.items():
        for name in names:
            _check_entry(file, section, name, diagnostics)
    if runs_sql := [name for name in targets if _runs_sql(file.sections["targets"][name])]:
        _check_guards(file, runs_sql[0], diagnostics)


def _runs_sql(target: MappingNode) -> bool:
    return bool(untyped(target.get("runSql")) or target.get("warehouse"))


def _check_guards(file: ConfigFile, target: str, diagnostics: Diagnostics) -> None:
    """An agent's SQL is untrusted, and only some databases can be opened so that they refuse writes themselves."""
    if not file.warehouses:
        line = file.sections["targets"][target].line_of("runSql")
        diagnostics.error("MISSING_FIELD", line, '"runSql" needs a database to run in; add one under "warehouses"')
    for name, entry in file.sections["warehouses"].items():
        with suppress(InvalidFiles):  # reported already
            url = file.resolve(warehouses=[name], unset_ok=True).warehouses[name].url
            if not has_variable(dialect := dialect_of(url)) and dialect not in (*READ_ONLY_DIALECTS, DEMO_URL):
                message = (
                    f'target "{target}" runs its SQL in warehouse "{name}", and on {dialect} only a check of the'
                    " statement keeps it from writing; connect as a read-only user"
                )
                diagnostics.warn("UNGUARDED_WAREHOUSE", entry.line_of("url"), message)


def _check_entry(file: ConfigFile, section: str, name: str, diagnostics: Diagnostics) -> None:
    wanted = {kind: [name] if kind == section else [] for kind in ("targets", "judges", "warehouses")}
    for unset_ok in (False, True):  # first report the unset variables, then check the other values
        try:
            config = file.resolve(
                targets=wanted["targets"], judges=wanted["judges"], warehouses=wanted["warehouses"], unset_ok=unset_ok
            )
            break
        except InvalidFiles as error:
            diagnostics.problems += (problem for problem in error.problems if problem.code != "MISSING_VARIABLE")
            if not unset_ok:
                diagnostics.warnings += error.problems
    else:
        return
    for settings in (*config.targets.values(), *config.judges.values()):
        for key, check in _checks(settings, file.folder):
            try:
                check()
            except InvalidFiles as error:
                diagnostics.problems += error.problems
            except EvalError as error:
                line = file.sections[section][name].line_of(key)
                diagnostics.warn("UNUSABLE_SETTING", line, config.secrets.mask(f'"{key}" cannot be used: {error}'))


def _checks(settings: CallConfig, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    """Each check with the name of its setting. A setting that still holds a variable cannot be checked."""
    values = settings.model_dump()
    checks: dict[str, Callable[[], object]] = {}
    if isinstance(settings, EndpointConfig):
        checks |= {key: partial(parse_url, with_samples(values[key])) for key in ("baseUrl", "url") if values.get(key)}
        if settings.ca_file:
            checks["caFile"] = partial(require_file, folder / settings.ca_file)
        yield "headers", partial(request_headers, parse_url("http://localhost"), settings.headers)
    if isinstance(settings, TargetConfig):
        checks |= settings.preflight(folder)
    yield from ((key, check) for key, check in checks.items() if not has_variable(str(values.get(key))))
