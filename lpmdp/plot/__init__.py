"""Plots. They need Matplotlib, and each takes and returns axes."""
