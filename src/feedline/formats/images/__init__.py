"""Image datasets that are laid out in folders."""
