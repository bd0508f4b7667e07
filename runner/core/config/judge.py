from runner.core.config import JudgeConfig as JudgeConfig
