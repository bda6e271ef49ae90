"""Times generated kernels to evaluate the cost model's estimate of a clone's gain."""
