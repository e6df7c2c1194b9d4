"""What `feedline launch` puts on PYTHONPATH."""
