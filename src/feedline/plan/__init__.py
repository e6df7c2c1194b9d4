"""The plan: immutable nodes that say what a pipeline means, and nothing about how it runs."""
