"""Delivery to an accelerator."""
