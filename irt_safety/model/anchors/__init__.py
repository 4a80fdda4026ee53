"""Anchors: the prompts that behave most alike in every language, and so tie the languages to one scale."""

from irt_safety.model.anchors.choice import Anchors, choose_anchors

__all__ = ["Anchors", "choose_anchors"]
