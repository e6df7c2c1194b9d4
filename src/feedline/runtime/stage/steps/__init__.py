"""The steps that a stage runs on its workers."""
