"""evalrunner run --dry-run"""

from runner.api import logs
from runner.api.options import Options
from runner.api.preview import Preview, preview
from runner.cli._output import print_json
from runner.cli.options import OutputFlags
from runner.core.text import count
from runner.engine.estimate import TargetEstimate
from runner.render.layout import aligned
from runner.render.numbers import duration, money


def show_plan(options: Options, output: OutputFlags) -> None:
    logs.configure(as_json=output.json_logs)
    planned = preview(options)
    if output.format == "json":
        print_json(_as_json(planned))
        return
    plan, estimates = planned.plan, planned.estimates
    suites = [(suite.name, suite.kind, f"{planned.cases[suite.name]:,}") for suite in plan.suites]
    print(*aligned([("Suite", "Kind", "Cases"), *suites], names=2), "", sep="\n")
    heading = ("Target", "Estimated from", "Attempts", "Time", "Cost", "Judge cost")
    print(*aligned([heading, *map(_row, estimates)], names=2), "", sep="\n")
    factors = (count(planned.cases.total(), "case"), count(len(plan.targets), "target"), count(plan.repeats, "repeat"))
    unsent = planned.cases.total() * len(plan.targets) * plan.repeats - sum(each.attempts for each in estimates)
    unsent -= planned.reusable
    less = f", less {count(unsent, 'attempt')} that `skip` or `targets` leaves out" if unsent else ""
    less += f", less {count(planned.reusable, 'attempt')} that may be reused" if planned.reusable else ""
    print(f"{' x '.join(factors)}{less}. Targets run at once. Nothing was sent.")


def _row(each: TargetEstimate) -> tuple[str, ...]:
    time = duration(each.seconds and each.seconds * 1000)
    return (
        each.target,
        f"run {each.based_on}" if each.based_on else "its limits alone",
        f"{each.attempts:,}",
        f"at least {time}" if each.seconds and not each.based_on else time,
        money(each.cost),
        money(each.judge_cost),
    )


def _as_json(planned: Preview) -> dict[str, object]:
    return {
        "suites": [{"suiteName": s.name, "kind": s.kind, "cases": planned.cases[s.name]} for s in planned.plan.suites],
        "repeats": planned.plan.repeats,
        "reusable": planned.reusable,
        "targets": [
            {
                "target": each.target,
                "attempts": each.attempts,
                "durationMs": each.seconds and round(each.seconds * 1000),
                "cost": each.cost,
                "judgeCost": each.judge_cost,
                "basedOn": each.based_on,
            }
            for each in planned.estimates
        ],
    }
