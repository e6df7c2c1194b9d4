"""What a run has cost, and how it will run."""
