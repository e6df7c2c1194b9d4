"""Questions about a whole plan, and plans derived from it."""
