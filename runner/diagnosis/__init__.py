"""Says why a case failed, and proves it where it can by running a repair of the agent's own SQL."""
