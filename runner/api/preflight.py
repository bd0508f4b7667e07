"""What would keep a config's targets and judges from starting, as far as it shows without calling them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from runner.core.config import TargetConfig
from runner.core.config.common import EndpointConfig
from runner.core.config.judge import JudgeConfig
from runner.core.config.warehouse import DEMO_URL
from runner.core.errors import EvalError, InvalidFiles
from runner.loading import usercode
from runner.loading.config import ConfigFile
from runner.loading.nodes import Diagnostics, MappingNode, untyped
from runner.loading.variables import has_variable
from runner.net.transport import parse_url, request_headers
from runner.targets import prompts
from runner.warehouse.warehouse import READ_ONLY_DIALECTS, dialect_of

Trial = Callable[[], object]  # raises EvalError


def check_config(file: ConfigFile, targets: Sequence[str], diagnostics: Diagnostics) -> None:
    """A variable, module or recording may well exist only where the run happens, so its absence is a warning."""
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
    for unset_ok in (False, True):  # the first names what is unset, and the second checks the values around it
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
        for key, trial in _trials(settings, file.folder):
            try:
                trial()
            except InvalidFiles as error:
                diagnostics.problems += error.problems
            except EvalError as error:
                line = file.sections[section][name].line_of(key)
                diagnostics.warn("UNUSABLE_SETTING", line, config.secrets.mask(f'"{key}" cannot be used: {error}'))


def _trials(settings: TargetConfig | JudgeConfig, folder: Path) -> Iterator[tuple[str, Trial]]:
    """Each with the setting that it tries."""
    written = settings.model_dump()
    known = {key: value for key, value in written.items() if value and not has_variable(str(value))}
    for key in sorted(known.keys() & {"url", "baseUrl"}):
        yield key, partial(parse_url, known[key])
    for key in sorted(known.keys() & {"file", "caFile"}):
        yield key, partial(_require_file, folder / known[key])
    if "function" in known:
        yield "function", partial(usercode.find, known["function"], folder, ("request",))
    if isinstance(settings, EndpointConfig):
        yield "headers", partial(request_headers, parse_url("http://localhost"), settings.headers)
    texts = written.keys() & {"systemPrompt", "toolDescriptions", "semanticModel"}
    if texts and not isinstance(settings, JudgeConfig) and all(key in known for key in texts if written[key]):
        yield "systemPrompt", partial(prompts, settings, folder)


def _require_file(path: Path) -> None:
    if not path.exists():
        raise EvalError(f"there is no file at {path}")
