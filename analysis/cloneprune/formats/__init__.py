"""Records, replies, plans and reports as objects."""
