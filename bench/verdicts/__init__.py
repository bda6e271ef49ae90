"""Scores verdict accuracy and pruned bytes against an independent ground truth."""
