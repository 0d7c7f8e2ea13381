"""Intervals and closed-form bounds, read from solutions."""
