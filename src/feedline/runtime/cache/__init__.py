"""The store behind `Dataset.cache`. `docs/cache-and-device.md` describes its files."""
