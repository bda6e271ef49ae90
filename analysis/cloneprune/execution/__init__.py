"""Runs a clone's machine code against its original's (docs/checking.md)."""
