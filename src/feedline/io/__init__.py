"""Bytes: finding, opening and fetching files, compression, text, and writes that appear whole."""
