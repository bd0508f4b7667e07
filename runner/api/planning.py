"""Turns options and files into a plan. Nothing is sent or stored here, so a broken suite costs nothing."""

import hashlib
import os
from collections import Counter
from collections.abc import Container, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import structlog

from runner.api.options import Options, margin_warning
from runner.core import jsonio
from runner.core.config import Config
from runner.core.errors import EvalError, InvalidFiles, condensed
from runner.core.gates import Gates
from runner.core.overlay import overlay
from runner.core.run import Plan, Shard
from runner.core.suite import Case, Suite
from runner.core.text import suggest
from runner.engine.budget import require_prices
from runner.engine.selection import Filters, NamedCases, Predicate, Selection, TargetsByCase
from runner.loading.config import ConfigFile, read_config
from runner.loading.fingerprint import config_fingerprint, setting_digests
from runner.loading.placeholders import unset_vars
from runner.loading.suites import Catalog, read_suites
from runner.store import results, runs
from runner.store.database import connect
from runner.targets import uses_schema

SUITES = Path("suites")

log = structlog.get_logger()


@dataclass(frozen=True)
class PlannedRun:
    """A run that has not started. Its cases can be read only inside the `with` block that made it."""

    plan: Plan
    file: ConfigFile
    config: Config
    cases: Selection


@contextmanager
def plan_run(options: Options, *, nightly: bool = False, only: TargetsByCase | None = None) -> Iterator[PlannedRun]:
    """`only` names the very cases to ask, each with its targets."""
    has_rule = (options.baseline_rule, options.margin) != (Options.baseline_rule, Options.margin)
    if has_rule and not (options.baseline or options.shard):  # a shard may get its baseline from `merge`
        raise EvalError("--baseline-rule and --margin have no effect without --baseline")
    if warning := margin_warning(options.baseline_rule, options.margin):
        log.warning(warning)
    file = read_config(Path(options.config))
    targets = file.choose(options.targets)
    if only is not None:
        targets = tuple(target for target in targets if any(target in chosen for chosen in only.values()))
    paths = [Path(path) for path in options.paths] or [SUITES]
    with valid_catalog(paths, file, targets) as catalog:
        cases = _select(catalog, options, targets)
        if only is not None:
            cases = Selection(NamedCases(cases, only, targets))
        targets = _targets_with_cases(targets, cases)
        if problems := unset_vars(catalog, cases, file, targets):
            raise InvalidFiles(problems)
        no_judge = file.no_judge if options.judge is None else not options.judge
        config, sizes = config_for(cases, file, targets, no_judge=no_judge, elsewhere=bool(options.cluster))
        plan = Plan(
            suites=stored_suites(catalog, sizes, config),
            subsets=_subsets(catalog, sizes, targets) if only is None else _partly_named(catalog, only, targets),
            targets=targets,
            repeats=options.repeats,
            paths=tuple(os.path.relpath(path, file.folder) for path in paths),
            config=config.written,
            prompts=(prompts := prompts_of(config)),
            setting_digests=setting_digests(config.public, prompts),
            rubrics=catalog.rubrics,
            no_judge=no_judge,
            explain=file.explain if options.explain is None else options.explain,
            judge_flag=options.judge,
            gates=file.gates,
            gate_flags=Gates(),
            fail_on_regression=options.fail_on_regression,
            baseline=_pin_baseline(options, targets),
            baseline_rule=options.baseline_rule,
            margin=options.margin,
            confirm=options.confirm,
            budget=overlay(file.budget, options.budget),
            config_budget=file.budget,
            nightly=nightly,
            reuse=_pin_reuse(options),
        ).with_gate_flags(options.gates)
        require_prices(plan.budget, config)
        if options.shard:
            index, count = options.shard
            plan = plan.model_copy(
                update={"shard": Shard(index=index, count=count, sweep=_sweep_digest(plan, config, cases))}
            )
            cases = cases.shard(index, count)
        yield PlannedRun(plan, file, config, cases)


@contextmanager
def valid_catalog(paths: list[Path], file: ConfigFile, targets: tuple[str, ...]) -> Iterator[Catalog]:
    with read_suites(paths, file, targets) as catalog:
        if catalog.problems:
            raise InvalidFiles(catalog.problems)
        for warning in condensed(catalog.warnings):
            log.warning(str(warning))
        yield catalog


def config_for(
    cases: Selection,
    file: ConfigFile,
    targets: tuple[str, ...],
    *,
    no_judge: bool,
    elsewhere: bool = False,
    run_sql: bool = False,
) -> tuple[Config, Counter[str]]:
    """Resolve only the config that these cases use, so no other variable need be set. Also count cases by suite."""
    sizes, warehouses, judges = Counter[str](), set[str | None](), set[str]()
    for case in cases:
        sizes[case.suite] += 1
        warehouses.add(case.warehouse)
        judges.update(case.judges)
    if not sizes:
        raise EvalError("no case is selected; check the paths and filters")

    def resolve() -> Config:
        return file.resolve(
            targets=targets,
            judges=[] if no_judge else [name for name in file.judges if name in judges],
            warehouses=[name for name in file.warehouses if name in warehouses],
            unset_ok=elsewhere,
        )

    config = resolve()
    querying = [
        name for name, each in config.targets.items() if each.run_sql or uses_schema(each, each.prompts(file.folder))
    ]
    if run_sql or querying:
        warehouses.update(_warehouses_of(cases.where(lambda case: run_sql or case.is_for(*querying)), file))
        config = resolve()
    return config, sizes


def _warehouses_of(cases: Selection, file: ConfigFile) -> Iterator[str]:
    """The warehouse in which a target's SQL runs, for each case that has no referenceSql to say so."""
    for record in cases:
        if record.warehouse or record.skipped:
            continue
        case = Case.model_validate_json(record.body)
        if case.warehouse or len(file.warehouses) == 1:
            yield case.warehouse or file.warehouses[0]
        else:
            known = ", ".join(file.warehouses)
            advice = f"set its warehouse to one of {known}" if known else f"add one under warehouses in {file.label}"
            raise EvalError(f"{record.suite}/{record.name} needs a warehouse for runSql or {{{{schema}}}}; {advice}")


def stored_suites(catalog: Catalog, names: Container[str], config: Config) -> tuple[Suite, ...]:
    chosen = (suite for suite in catalog.suites if suite.name in names)
    return tuple(suite.model_copy(update={"description": config.secrets.mask(suite.description)}) for suite in chosen)


def prompts_of(config: Config) -> dict[str, dict[str, str]]:
    found = {name: settings.prompts(config.folder) for name, settings in config.targets.items()}
    return {name: config.secrets.mask(texts) for name, texts in found.items() if texts}


def filtered(catalog: Catalog, filters: Filters) -> Selection:
    cases = Selection(catalog).where(*filters.tests(catalog.suites))
    if misses := "; ".join(filters.misses(catalog)):  # a typo must not leave cases unchecked in silence
        raise EvalError(f"a filter fits no case: {misses}" if any(cases) else f"no case is selected: {misses}")
    return cases


def _select(catalog: Catalog, options: Options, targets: tuple[str, ...]) -> Selection:
    cases = filtered(catalog, options)
    if options.failed_in is not None:
        name, _, target = options.failed_in.partition(":")
        with closing(connect(Path(options.db))) as db:
            earlier = runs.find(db, name)
            if target and target not in (known := earlier.plan.targets):
                raise EvalError(f'{name} has no target "{target}", only {", ".join(known)}{suggest(target, known)}')
            outcomes = results.outcomes(db, earlier, target=target or None, status="FAIL")
            failed = {(outcome.suite, outcome.case) for outcome in outcomes}
        if not failed:
            raise EvalError(f"no case is selected: none failed in {options.failed_in}")
        cases = cases.where(lambda case: (case.suite, case.name) in failed)
    named = cases if options.cases else ()
    cases = _narrow(cases, lambda case: case.is_for(*targets), f"their `targets` leave out {', '.join(targets)}")
    for target in targets:
        left_out = [f"{case.suite}/{case.name}" for case in named if not case.is_for(target)]
        if left_out and any(case.is_for(target) for case in named):  # a target with no case has its own warning
            others = f" and {len(left_out) - 1:,} more" if left_out[1:] else ""
            log.warning(f"{target} is not asked {left_out[0]}{others}, whose `targets` leave it out")
    if options.sample is None:
        return cases
    # A sample leaves out skipped cases. A load run relies on this, since it always takes a sample.
    return _narrow(cases, lambda case: not case.skipped, "all have `skip`").sample(options.sample, options.seed)


def _narrow(cases: Selection, predicate: Predicate, why: str) -> Selection:
    narrowed = cases.where(predicate)
    if any(cases) and not any(narrowed):
        raise EvalError(f"none of the selected cases can be asked: {why}")
    return narrowed


def _targets_with_cases(targets: tuple[str, ...], cases: Selection) -> tuple[str, ...]:
    """Drop the targets that have no case to answer, so that they need no variables or price."""
    idle = [target for target in targets if not any(case.is_for(target) for case in cases)]
    if idle and any(cases):
        log.warning(f"no selected case is planned for {', '.join(idle)}; see their `targets`")
    return tuple(target for target in targets if target not in idle)


def _subsets(catalog: Catalog, sizes: Counter[str], targets: tuple[str, ...]) -> tuple[str, ...]:
    """The suites of which only some cases are selected. Cases that are for other targets do not count."""
    if sizes.total() == catalog.case_count:
        return ()
    whole = Counter(case.suite for case in catalog if case.is_for(*targets))
    return tuple(suite for suite, size in sizes.items() if size < whole[suite])


def _partly_named(catalog: Catalog, only: TargetsByCase, targets: tuple[str, ...]) -> tuple[str, ...]:
    """The suites of which `only` has some cases, and leaves out a case or one of its targets."""
    partial = (c.suite for c in catalog if set(filter(c.is_for, targets)).difference(only.get((c.suite, c.name), ())))
    named = {suite for suite, _ in only}
    return tuple(suite for suite in dict.fromkeys(partial) if suite in named)


def _pin_baseline(options: Options, targets: tuple[str, ...]) -> str | None:
    if options.baseline is None:
        return None
    from runner.compare import pinning

    with closing(connect(Path(options.db), create=True)) as db:
        return pinning.check(db, options.baseline, targets, shard=options.shard)


def _pin_reuse(options: Options) -> str | None:
    """The run's id, since `latest` and a label will soon name the new run."""
    if options.reuse is None:
        return None
    with closing(connect(Path(options.db))) as db:
        source = runs.find(db, options.reuse)
    if source.plan.load:
        raise EvalError(f"run {source.id} is a load run, whose replies cannot be reused")
    return source.id


def _sweep_digest(plan: Plan, config: Config, cases: Selection) -> str:
    """A digest that is equal, on any machine, for shards with the same cases, targets and settings."""
    asked = plan.model_dump(include={"suites", "targets", "repeats", "rubrics", "no_judge", "confirm"})
    digest = hashlib.blake2b(jsonio.dumps([asked, config_fingerprint(config.public, plan.prompts)]), digest_size=8)
    for case in cases:
        digest.update(b"%d %s" % (case.id, case.body))
    return digest.hexdigest()
