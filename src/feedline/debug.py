"""Hooks for `config.set_debug_mode`."""

from feedline.api.debugging import DebugHook, PrintDataHook, PrintMetaDataHook

__all__ = ["DebugHook", "PrintDataHook", "PrintMetaDataHook"]
