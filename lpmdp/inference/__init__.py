"""Tests of what a log can support."""
