"""Formats with one record on each line."""
