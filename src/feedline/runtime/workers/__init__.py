"""Executors run functions on tasks, and know nothing of plans or order."""
