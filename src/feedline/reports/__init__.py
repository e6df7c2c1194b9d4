"""What is made for people to look at: previews of samples, and profiles of a run."""
