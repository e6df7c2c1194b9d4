"""Protocols, chunks, random keys, configuration and errors. Nothing here knows about plans."""
