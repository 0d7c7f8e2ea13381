"""Sets of policies, and the values that their members reach."""
