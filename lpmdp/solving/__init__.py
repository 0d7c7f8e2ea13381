"""`solve`, `build` and `evaluate`, and what they return."""
