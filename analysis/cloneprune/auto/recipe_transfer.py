"""Transfers the tuning choices of a stale entry's recipe to the default recipe for the new code.

Whatever legality or validation put into the old recipe is derived again, so only the choices that
are listed here or in tune/recipes.py survive. Any other token, such as an option added by hand, has
no effect.
"""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.recipes import NO_VECTOR_EPILOGUES, add_options
from cloneprune.auto.specialization import specialize_recipe
from cloneprune.formats.plan import CloneEntry
from cloneprune.tune.recipes import list_safe_options

# The options that the default recipe has only where the function and its -O level allow them.
_LEVEL_OPTIONS = frozenset(
    ("-O3", "-fvect-cost-model=dynamic", "-fpeel-loops", "-fcunroll-grow-size", "-funswitch-loops")
)
_VECTOR_OPTIONS = frozenset(
    (NO_VECTOR_EPILOGUES, *(f"-mprefer-vector-width={bits}" for bits in (128, 256, 512)))
)


def transfer_choices(stale_entry: CloneEntry, decision: CloneDecision) -> None:
    """Changes `decision.recipe`, which must be the default recipe."""
    old, new, summary = stale_entry.recipe, decision.recipe, decision.summary
    new.keeps_epilogues_rolled = old.keeps_epilogues_rolled
    new.versions_byte_strides &= old.versions_byte_strides
    if stale_entry.recipe_name and "sve" in old.disabled_features:
        # Tuning chose Neon over SVE.
        target = decision.target
        new.disabled_features = [
            feature
            for feature in target.features
            if feature in new.disabled_features or "sve" in target.get_implied_features(feature)
        ]
    if not _LEVEL_OPTIONS.isdisjoint(old.options):
        omitted = {*_LEVEL_OPTIONS, NO_VECTOR_EPILOGUES}.difference(old.options)
        new.options = [option for option in new.options if option not in omitted]
    # An `optimize` attribute or pragma is deliberate.
    if "optimize" not in summary.attributes:
        safe_options = _VECTOR_OPTIONS | list_safe_options(new, summary)
        choices = [option for option in old.options if option in safe_options]
        add_options(new, summary, *[option for option in choices if option not in new.options])
    specialize_recipe(new, old.constant_arguments)
