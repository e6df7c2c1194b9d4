"""Mosaic's MDS shards."""
