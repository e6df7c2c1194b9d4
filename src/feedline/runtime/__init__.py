"""The execution tree: cursors that hold every position, and executors that run pure tasks for them."""
