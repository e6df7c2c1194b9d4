"""The store behind `Dataset.cache`. `docs/stored-formats.md` describes its files."""
