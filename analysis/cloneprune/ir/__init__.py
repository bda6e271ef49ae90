"""GIMPLE as objects. Only this package reads its text, which is parsed on first use."""

lazy from cloneprune.ir.function import Function

__all__ = ["Function"]
