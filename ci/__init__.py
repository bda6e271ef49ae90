"""External dependencies of the tests and benchmarks: compilers, tools and source packages."""
