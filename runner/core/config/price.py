from runner.core.config import Price as Price
