"""Suite, config and rubric files become core objects here, with a file and line on every problem."""
