"""Compiles the reference for clones that have branch weights or inlined callees.

The reference has the same weights and callees, but the original's target and options. Only it can be
compared with such a clone. It is never emitted.
"""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.inlining import has_same_operations
from cloneprune.auto.protocol import PluginConnection
from cloneprune.formats.plan import CloneEntry, Recipe
from cloneprune.formats.record import CompiledFunction

# plugin/formats/plan.h has the same name.
_RECIPE_NAME = "reference"


def compile_references(
    plugin: PluginConnection,
    original: CompiledFunction,
    decisions: list[CloneDecision],
    relaxes_fp: bool,
) -> tuple[CompiledFunction, CompiledFunction]:
    """Returns the functions against which the clones are validated, and estimated.

    Removes the inlining from the recipes of `decisions` if it could change a result.
    """
    recipe = decisions[0].recipe
    if callees := recipe.inlined_callees:
        reference = _compile_reference(plugin, decisions[0])
        if reference and (
            relaxes_fp or has_same_operations(plugin, original.symbol, reference.symbol, callees)
        ):
            return reference, reference
        for decision in decisions:
            decision.recipe.inlined_callees = []
    reference = _compile_reference(plugin, decisions[0]) if recipe.branch_weights else None
    return original, reference or original


def _compile_reference(
    plugin: PluginConnection, decision: CloneDecision
) -> CompiledFunction | None:
    """Returns None on a GCC error."""
    recipe = Recipe()
    recipe.may_contract = True
    recipe.branch_weights = decision.recipe.branch_weights
    recipe.inlined_callees = decision.recipe.inlined_callees
    entry = CloneEntry(decision.summary.symbol, decision.target.name, "", recipe, False)
    entry.recipe_name = _RECIPE_NAME
    symbol = entry.get_candidate_symbol(decision.target.suffix)
    reference = plugin.finish_clone(entry, symbol) if plugin.start_clone(entry) else None
    plugin.close_clone(is_kept=False)
    return reference
