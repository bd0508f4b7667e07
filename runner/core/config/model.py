from runner.core.config import ProviderConfig as ProviderConfig
