"""Graphs for GNN training: their arrays, the ways to sample them, and where they are loaded from."""
