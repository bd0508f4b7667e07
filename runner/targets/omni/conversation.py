"""One case as a series of jobs, which a resumed run can rejoin."""

import anyio

from runner.core.errors import Fault
from runner.core.reply import Ask, Usage
from runner.core.text import clip
from runner.targets.omni.jobs import IN_DOUBT, JobClient, JobStatus
from runner.targets.omni.trace import JobError, JobResult


class OmniConversation:
    """Omni takes no history, so each earlier question is asked as a job of the same conversation.

    Progress is stored as `TURN:JOB`, and a resumed run continues from there. JOB is empty while it is unknown
    whether Omni created the job.
    """

    def __init__(self, jobs: JobClient, ask: Ask) -> None:
        self._jobs = jobs
        self._ask = ask
        self._conversation = ask.session if ask.turn else None  # after a live turn, Omni itself has the history
        earlier = () if self._conversation else ask.history
        self._prompts = [*(turn.content for turn in earlier if turn.role == "user"), ask.question]
        self._checkpoint = (ask.job and ask.job.id) or ""

    async def finish(self) -> tuple[JobStatus, JobResult]:
        turn, job, status = await self._rejoin() or await self._begin(0, self._conversation)
        result = await self._result(job, status)
        while turn + 1 < len(self._prompts):
            turn, job, status = await self._begin(turn + 1, status.conversation_id)
            result = await self._result(job, status)
        return status, result

    async def _rejoin(self) -> tuple[int, str, JobStatus] | None:
        if not self._checkpoint:
            return None
        turn, _, job = self._checkpoint.partition(":")
        if not job:
            raise Fault(f"the run stopped while this job was being created; {IN_DOUBT}", "connection")
        status = await self._jobs.wait(job, self._ask.call_stats)
        return None if status.state == "CANCELLED" else (int(turn), job, status)  # cancelled when the run stopped

    async def _begin(self, turn: int, conversation: str | None) -> tuple[int, str, JobStatus]:
        async def in_doubt(doubt: bool) -> None:
            await self._store(f"{turn}:" if doubt else self._checkpoint)

        job = await self._jobs.create(self._prompts[turn], conversation, self._ask.call_stats, in_doubt)
        self._checkpoint = f"{turn}:{job}"
        await self._store(self._checkpoint)
        return turn, job, await self._jobs.wait(job, self._ask.call_stats)

    async def _store(self, checkpoint: str) -> None:
        if self._ask.job:
            with anyio.CancelScope(shield=True):
                await self._ask.job.remember(checkpoint)

    async def _result(self, job: str, status: JobStatus) -> JobResult:
        if status.state != "COMPLETE":
            raise Fault(clip(f"job {job} ended as {status.state}: {status.error or JobError()}", 500), "server")
        call_stats = self._ask.call_stats
        result = await self._jobs.result(job, call_stats)
        if usage := result.usage:
            call_stats.usage = (call_stats.usage or Usage()) + usage
        return result
