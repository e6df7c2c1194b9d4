"""Users' own objects: their hooks, their rows, their iterators and their random generators."""
