"""Computes which targets can be removed from each target_clones attribute."""
