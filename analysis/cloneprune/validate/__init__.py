"""Translation validation of clones by differential testing at compile time (docs/checking.md)."""
