"""The user's options, as the plugin forwards them to the backend."""

lazy from fnmatch import fnmatchcase

from cloneprune import options


class Policy:
    def __init__(self, arguments: dict[str, list[str]]) -> None:
        def get_values(option: options.Option) -> list[str]:
            return arguments.get(option.name, [])

        def parse_fraction(option: options.Option) -> float | None:
            values = get_values(option)
            return options.parse_percent(values[-1]) if values else None

        self.prunes = bool(get_values(options.PRUNE))
        self.warns = bool(get_values(options.WARN))
        self.reports = bool(get_values(options.REPORT))
        self.keeps_all = bool(get_values(options.KEEP_ALL))
        self.reassociates_reductions = bool(get_values(options.REASSOCIATE_FP))
        self.relaxes_floating_point = (
            bool(get_values(options.RELAXED_FP)) or self.reassociates_reductions
        )
        self.targets = ",".join(get_values(options.AUTOMATIC))
        self.min_gain = parse_fraction(options.MIN_GAIN)
        self.budget = parse_fraction(options.BUDGET)
        self._patterns = [(False, get_values(options.DROP)), (True, get_values(options.KEEP))]

    def get_override(self, symbol: str, source_name: str) -> bool | None:
        """Return False if --drop matches the function, else True if --keep does, else None."""
        for keep, patterns in self._patterns:
            for pattern in patterns:
                if fnmatchcase(symbol, pattern) or fnmatchcase(source_name, pattern):
                    return keep
        return None
