"""Evaluating, learning and safely improving policies from logs."""
