"""What a profile of `cloneprune optimize` contributes to all clones of one function."""


class FunctionProfile:
    def __init__(self) -> None:
        # As in `Recipe`.
        self.branch_weights: dict[str, str] = {}
        self.inlined_callees: list[str] = []
        # Whether the clone of a later function may inline this one.
        self.is_inlined = False
