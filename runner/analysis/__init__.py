"""What stored results mean: statistics, comparisons and gates."""
