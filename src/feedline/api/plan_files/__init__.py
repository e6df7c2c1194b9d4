"""Plans as JSON. `docs/other-languages.md` describes the format."""
