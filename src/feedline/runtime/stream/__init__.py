"""The cursors of nodes that depend on the rows before them. Row-wise and indexed nodes run in a `Stage`."""
