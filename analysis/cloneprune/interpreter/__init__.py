"""A GIMPLE interpreter. Each statement is compiled to a closure when its block first runs."""
