"""The parts of a config file that one command uses, with the environment filled in."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from runner.core.config.common import CallConfig, Limits
from runner.core.config.http import HttpConfig
from runner.core.config.judge import JudgeConfig
from runner.core.config.local import DemoConfig, PythonConfig, ReplayConfig
from runner.core.config.model import ModelConfig
from runner.core.config.services import OmniConfig, SaikuConfig
from runner.core.config.warehouse import WarehouseConfig
from runner.core.gates import Gates
from runner.core.run import Budget
from runner.core.secrets import Secrets
from runner.core.spec import Spec

TargetConfig = HttpConfig | ModelConfig | SaikuConfig | OmniConfig | PythonConfig | ReplayConfig | DemoConfig


class Settings(Spec):
    """The top-level fields of a config file that hold for every run."""

    default_targets: tuple[str, ...] = ()
    no_judge: bool = False
    gates: Gates = Gates()
    budget: Budget = Budget()


@dataclass(frozen=True, kw_only=True)
class Config:
    folder: Path = Path()  # paths and modules that the file names start here
    targets: dict[str, TargetConfig] = field(default_factory=dict, repr=False)
    judges: dict[str, JudgeConfig] = field(default_factory=dict, repr=False)
    warehouses: dict[str, WarehouseConfig] = field(default_factory=dict, repr=False)
    limits: dict[str, Limits] = field(default_factory=dict)
    secrets: Secrets = field(default_factory=Secrets)
    public: dict[str, Any] = field(default_factory=dict)  # the four sections as JSON, with every secret masked

    def limits_of(self, callee: CallConfig) -> Limits:
        return self.limits[callee.limits] if isinstance(callee.limits, str) else callee.limits
