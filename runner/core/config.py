"""The settings in a config file. Each target type adds its own, in its module under `targets/`."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from runner.core.gates import Gates
from runner.core.reply import Target, Usage
from runner.core.run import Budget
from runner.core.secrets import Secrets
from runner.core.spec import Seconds, Spec

DEMO_URL = "demo"  # the generated retail warehouse
FRESH_SECONDS = 300

_PATHS = ("/chat/completions", "/responses", "/messages")
_CAPS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_SET_ELSEWHERE = {
    "model": "set `model` beside `params`",
    "stream": "set `stream` beside `params`",
    "messages": "they come from the case",
    "input": "it comes from the case",
}


class Price(Spec):
    """US dollars for a million tokens. Cached tokens cost as much as other input unless they have a price."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None

    def of(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        read = self.input if self.cached_input is None else self.cached_input
        write = self.input if self.cache_write is None else self.cache_write
        input_cost = fresh * self.input + usage.cached_tokens * read + usage.cache_write_tokens * write
        return (input_cost + usage.output_tokens * self.output) / 1e6


class Limits(Spec):
    concurrency: PositiveInt = 8
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None


class CallConfig(Spec):
    """Anything that is called under limits: a target or a judge."""

    # Settings that cannot change an answer, so a resumed run may have other values for them.
    OPERATIONAL: ClassVar[frozenset[str]] = frozenset(
        {"limits", "timeout", "retries", "maxReplyBytes", "caFile", "useProxy", "price"}
        | {"apiKey", "username", "password"}
    )

    limits: Limits | str = Limits()  # a mapping, or the name of a shared limit
    timeout: Seconds = 120
    retries: NonNegativeInt = 4
    price: Price | None = None


class TargetConfig(CallConfig):
    """The base of a target type. A subclass adds its settings as fields, and overrides the abilities that differ."""

    FREE: ClassVar[bool] = False  # its replies cost nothing, so a cost cap needs no `price`
    RUNS_QUERIES: ClassVar[bool] = False  # it has `run_query`, for a case's `referenceQuery`
    NEEDS_CUBE: ClassVar[bool] = False  # a suite must name its `cube`
    REPORTS_INTENT: ClassVar[bool] = True  # its replies can show a refusal, a view change or a chart
    KEEPS_JOBS: ClassVar[bool] = False  # it is given `Ask.job`, so that a resumed run can rejoin a background job
    LOAD_TESTABLE: ClassVar[bool] = True
    LOCAL_ONLY: ClassVar[bool] = False  # it stays off the cluster, where a lost worker's questions are asked again
    TEMPLATES: ClassVar[tuple[str, ...]] = ()  # the settings whose placeholders are filled in for each case

    run_sql: bool | None = None  # a reply without rows gets them by running its SQL
    rows_from: str | None = None  # "answer" for its last Markdown table, or the tool whose last result is the rows

    def open(self, context: Any) -> AbstractAsyncContextManager[Target]:
        """Get ready to ask. `context` is a `TargetContext`, which this layer cannot import."""
        raise NotImplementedError

    def prompts(self, folder: Path) -> dict[str, str]:
        """The prompts by name, which are stored with a run and compared between runs."""
        return {}

    def preflight(self, folder: Path) -> dict[str, Callable[[], object]]:
        """Checks for `validate`, by the setting that each is about. They raise `EvalError` and ask no agent."""
        return {}


class EndpointConfig(CallConfig):
    """A target or judge that is reached over HTTP."""

    headers: dict[str, str] = Field(default_factory=dict)
    max_reply_bytes: PositiveInt = 32 * 2**20
    ca_file: str | None = None
    use_proxy: bool = True  # the proxy that the environment names, if any


class ProviderConfig(EndpointConfig):
    """How to call a model. A judge needs no more."""

    type: Literal["model"] = "model"
    api: Literal["openai-chat", "openai-responses", "anthropic"]
    base_url: str
    model: str
    api_key: str | None = None
    stream: bool = False
    max_tokens: PositiveInt | None = None
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None  # openai-chat; default by host
    params: dict[str, Any] = Field(default_factory=dict)

    @property
    def cap_param(self) -> str | None:
        """The name under which `params` holds an output cap, if it does."""
        return next((name for name in _CAPS if self.params.get(name)), None)

    @property
    def output_cap(self) -> int | None:
        """The most tokens that the config allows one reply, wherever it says so."""
        return self.max_tokens or (self.params[self.cap_param] if self.cap_param else None)

    @field_validator("base_url")
    @classmethod
    def _check_base_url(cls, url: str) -> str:
        for path in _PATHS:
            if url.partition("?")[0].rstrip("/").endswith(path):
                raise ValueError(f"leave {path} off the end; `api` decides that part of the URL")
        return url

    @field_validator("params")
    @classmethod
    def _check_params(cls, params: dict[str, Any]) -> dict[str, Any]:
        for name, value in params.items():
            if name in _SET_ELSEWHERE:
                raise ValueError(f"{name} cannot be set here; {_SET_ELSEWHERE[name]}")
            if name in _CAPS and value is not None and not (type(value) is int and value > 0):
                raise ValueError(f"{name} must be a whole number above 0")
        return params


class JudgeConfig(ProviderConfig):
    max_prompt_chars: int = Field(default=100_000, ge=4000)  # a longer trace has its big results shortened


class WarehouseConfig(Spec):
    url: str
    timeout: Seconds = 60
    max_rows: PositiveInt = 100_000
    concurrency: PositiveInt = 4
    fresh_for: Seconds = FRESH_SECONDS  # how long the result of a reference query is cached
    readable_folders: tuple[str, ...] = ()  # where DuckDB may read files, as views over Parquet must


class Settings(Spec):
    """The top-level fields of a config file that apply to every run."""

    default_targets: tuple[str, ...] = ()
    no_judge: bool = False
    explain: bool = False
    gates: Gates = Gates()
    budget: Budget = Budget()


@dataclass(frozen=True, kw_only=True)
class Config:
    """The parts of a config file that one command uses, with the environment filled in."""

    folder: Path = Path()  # paths and modules that the file names start here
    targets: dict[str, TargetConfig] = field(default_factory=dict, repr=False)
    judges: dict[str, JudgeConfig] = field(default_factory=dict, repr=False)
    warehouses: dict[str, WarehouseConfig] = field(default_factory=dict, repr=False)
    limits: dict[str, Limits] = field(default_factory=dict)
    secrets: Secrets = field(default_factory=Secrets)
    public: dict[str, Any] = field(default_factory=dict)  # the four sections as JSON, with every secret masked
    written: dict[str, Any] = field(default_factory=dict)  # the same with variables unexpanded, which a run stores

    def limits_of(self, settings: CallConfig) -> Limits:
        return self.limits[settings.limits] if isinstance(settings.limits, str) else settings.limits
