"""A seeded sequence of choices in which the one at `mutated_site` can be changed independently."""

import random
from collections.abc import Callable, Sequence


class ChoiceGenerator:
    def __init__(self, seed: int, mutated_site: int | None = None) -> None:
        self._rng = random.Random(seed)
        self._mutated_site = mutated_site
        # The kind of each choice made so far, indexed by site.
        self._sites: list[str] = []

    def choose_mutation_site(self, rng: random.Random) -> tuple[str, int]:
        """Return a random (kind, site). The kind is drawn first, so frequent kinds do not dominate."""
        kind = rng.choice(sorted(set(self._sites)))
        return kind, rng.choice(
            [site for site, site_kind in enumerate(self._sites) if site_kind == kind]
        )

    def _choose_option(self, kind: str, options: Sequence[str]) -> str:
        index, step = self._rng.randrange(len(options)), self._rng.randrange(1, len(options))
        if len(self._sites) == self._mutated_site:
            index = (index + step) % len(options)
        self._sites.append(kind)
        return options[index]

    def _call_random_writer(self, *writers: Callable[[], str]) -> str:
        return self._rng.choice(writers)()
