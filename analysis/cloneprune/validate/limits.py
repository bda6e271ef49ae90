"""Every step budget and attempt count of the validator. A step is about one scalar statement."""


class Limits:
    # Steps for the search: in total, for each region, and extra for each required block in it.
    CLONE_STEPS, REGION_STEPS, BLOCK_STEPS = 6_000_000, 400_000, 20_000
    # A search for coverage ends after both this many steps and this many runs find no new block.
    STALLED_STEPS, STALLED_RUNS = 100_000, 60
    # Steps for mutation: the minimum, and the number per target statement, like GCC's own time.
    MIN_MUTATION_STEPS, STATEMENT_STEPS = 24_000, 25
    # Steps for each optional phase: scalar blocks, edges, and short runs for exceptions.
    OPTIONAL_STEPS = 10_000
    # Steps for the search that starts at the function's entry.
    REFERENCE_STEPS = 4_000
    # Steps for one source run of a region or a whole function, and for one loop exit test.
    REGION_RUN_STEPS, FUNCTION_RUN_STEPS, EXIT_TEST_STEPS = 400_000, 40_000, 10_000
    # The target may take this factor times the source's steps plus a margin per SVE length unit.
    TARGET_STEP_FACTOR, TARGET_STEP_MARGIN = 20, 5_000
    # Steps for replaying an input on which the machine code differs.
    REPLAY_STEPS = 400_000
    # Steps charged for each initialization of an entry state, besides one for each SSA name.
    INITIALIZATION_STEPS = 50
    # A source loop may run this factor times the expected iteration count plus the margin.
    ITERATION_FACTOR, ITERATION_MARGIN = 3, 6
    # The largest generated length, and the iteration count above which loops are shortened.
    MAX_LENGTH, MAX_UNSHORTENED_ITERATIONS = 5_000, 200
    # Attempts per edge into a required, an expected and an optional block.
    REQUIRED_ATTEMPTS, EXPECTED_ATTEMPTS, OPTIONAL_ATTEMPTS = 30, 5, 3
    # Attempts after which guards are ignored, and the interval between restarts from a new input.
    GUARDED_ATTEMPTS, RESTART_INTERVAL = 15, 6
    # Attempts to make one input satisfy the guards of a region.
    GUARD_ATTEMPTS = 40
    # Each loop that GCC has versioned may need one widening of a region.
    MAX_WIDENINGS = 16
    # For branch-distance mutation: candidate parent runs, and operands to differentiate.
    MAX_PARENTS, MAX_SLOPES = 24, 200
    # Inputs per mutator.
    RANDOM_INPUTS, SHORT_INPUTS, OVERLAP_INPUTS, UNIFORM_INPUTS = 24, 40, 4, 8
    # Floating-point scalars and arrays that get special values, one at a time.
    MAX_SPECIAL_SCALARS, MAX_SPECIAL_ARRAYS = 8, 4
