"""Helpers that the end-to-end tests share: sample tables, change events and comparisons."""
