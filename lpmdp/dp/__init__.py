"""Dynamic programming on plain arrays, always maximising."""
