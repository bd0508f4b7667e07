from runner.core.config import CallConfig as CallConfig
from runner.core.config import EndpointConfig as EndpointConfig
from runner.core.config import Limits as Limits
