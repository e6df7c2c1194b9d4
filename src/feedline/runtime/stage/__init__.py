"""Cuts row-wise work into tasks, keeps a window of them on the workers, and gives the results back in order."""
