"""Checkpoints: their stored form, its checks, and carrying a position to other ranks."""
