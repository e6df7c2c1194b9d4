"""Executors run works on jobs, and know nothing of plans or order."""
