from runner.core.config import DEMO_URL as DEMO_URL
from runner.core.config import FRESH_SECONDS as FRESH_SECONDS
from runner.core.config import WarehouseConfig as WarehouseConfig
