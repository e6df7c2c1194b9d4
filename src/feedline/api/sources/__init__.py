"""The `...Dataset` constructors: each checks its arguments and wraps a source from `formats`."""
