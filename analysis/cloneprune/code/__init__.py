"""Analyses of compiled functions: cost, instruction set and equivalence."""
