"""Binary record files, each writer beside its reader."""
