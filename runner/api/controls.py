"""Checks the config's judges on controls that are made from a stored run."""

from pathlib import Path

import structlog
from anyio import to_thread

from runner.api.lifecycle import open_local_resources, open_store
from runner.calibration.control_results import ControlResult, by_judge, grade_controls, is_conclusive, pass_rate
from runner.calibration.controls import build_controls, sample_cases
from runner.loading.config import read_config
from runner.store import calibrations, runs

log = structlog.get_logger()


async def run_controls(
    name: str, config_path: Path, db: Path, *, judge: str | None = None, rubric: str | None = None
) -> list[ControlResult]:
    """Asks `judge`, or else every judge that the cases' rubrics name. No agent is called, and the run is unchanged."""
    async with open_store(db) as store:
        run = await store.call(runs.find, name)
        sample = await store.call(sample_cases, run, rubric)
        controls = await to_thread.run_sync(build_controls, sample)
        named = sorted({each for case in sample for used in case.rubrics for each in used.judge})
        file = await to_thread.run_sync(read_config, config_path)
        config = file.resolve(judges=[judge] if judge else named)
        async with open_local_resources(config, run.plan.model_copy(update={"shard": None})) as resources:
            assert resources.judges
            log.info("grading controls", controls=len(controls), judges=",".join(config.judges))
            results = await grade_controls(resources.judges, controls)
        for each, own in by_judge(results).items():
            if is_conclusive(own):
                await store.call(calibrations.record_controls, config.written["judges"][each], *pass_rate(own))
        return results
