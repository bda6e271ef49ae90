"""Chooses the target features and optimization options with which a clone is compiled."""

from cloneprune.auto.targets import CloneTarget
from cloneprune.formats.check import Check
from cloneprune.formats.function_summary import FunctionSummary
from cloneprune.formats.plan import Recipe
from cloneprune.formats.record import Target, normalize_feature
from cloneprune.ir.snapshots import Snapshot

_FMA_BUILTINS = ("fma", "fmaf", "FMA")
# These options copy loop bodies, and so turn variables into constants.
_UNROLLING_OPTIONS = ("-O3", "-fpeel-loops", "-fcunroll-grow-size", "-funswitch-loops")
# The loop options of -O3 whose gain justifies their code growth in a clone.
_LOOP_OPTIONS = ("-fvect-cost-model=dynamic", *_UNROLLING_OPTIONS[1:])
# Other -mtune values add their own expansions, such as vector loops for memset.
_GENERIC_TUNING = frozendict({"x86-64": "-mtune=generic", "aarch64": "-mtune=generic-armv8-a"})
# A vectorized epilogue doubles a clone's size, so loops with more statements get none.
_MAX_STATEMENTS_WITH_EPILOGUE = 24
NO_VECTOR_EPILOGUES = "--param=vect-epilogues-nomask=0"
# These options disable the transformations that change code outside vector loops.
_NO_BLOCK_TRANSFORMS = ("-fno-tree-slp-vectorize", "-fno-predictive-commoning")
# No loop of up to 32 bytes crosses a cache line boundary.
_LOOP_ALIGNMENT = "-falign-loops=64:32:16:11"
_MAX_EXTRA_STACK_BYTES = 32 * 1024


def create_recipe(
    summary: FunctionSummary,
    baseline: Target,
    target: CloneTarget,
    architecture: str,
    relaxes_fp: bool,
) -> Recipe | None:
    """Returns None if `baseline` already has or forbids every feature that `target` names."""
    recipe = Recipe()
    recipe.relaxes_fp = relaxes_fp
    # If the baseline contracts, the clone must too; validation checks that the contractions match.
    recipe.may_contract = relaxes_fp or baseline.has_fma
    is_exact = not relaxes_fp and "fp-reorder" not in summary.traits
    recipe.fuses_early = baseline.has_fma and is_exact and "floats" in summary.traits
    # Some GCC versions contract vectorized complex products even with -ffp-contract=off.
    needs_fma = recipe.may_contract or not summary.builtins.isdisjoint(_FMA_BUILTINS)
    forbidden = set(baseline.disabled_features)
    if "fixed-vector-length" in summary.traits and "sve" not in baseline.features:
        # The baseline ignores -msve-vector-bits, so a CPU may have another vector length.
        forbidden.add("sve")
    recipe.disabled_features = [
        feature
        for feature in target.features
        if not forbidden.isdisjoint(map(normalize_feature, target.get_implied_features(feature)))
        or (feature == "fma" and not needs_fma)
    ]
    added = (
        set(map(normalize_feature, set(target.features) - set(recipe.disabled_features)))
        - baseline.features
    )
    if added.isdisjoint(map(normalize_feature, target.named_features)):
        return None
    recipe.clears_upper_halves = "avx" in added and "no-vzeroupper-pass" in summary.traits
    recipe.keeps_epilogues_rolled = True
    if not summary.traits.isdisjoint(("may-recur", "calls-unknown-code")):
        recipe.extra_stack_bytes = _MAX_EXTRA_STACK_BYTES
    add_options(recipe, summary, *_choose_loop_options(summary), _LOOP_ALIGNMENT)
    if "constant_p" in summary.builtins:
        # __builtin_constant_p must not become true where it is false in the original.
        _remove_unrolling(recipe)
    else:
        recipe.versions_byte_strides = bool(summary.simple_loops) and "vectorizer" in summary.traits
    # With -fipa-ra, GCC keeps vectors in registers across a call of a known callee and omits the
    # vzeroupper, which can make the callee's SSE code three times as slow.
    recipe.options += ["-fno-ipa-ra", _GENERIC_TUNING[architecture]]
    return recipe


def add_options(recipe: Recipe, summary: FunctionSummary, *options: str) -> None:
    """Appends the `options` that the user has not set explicitly, in either sense."""
    for option in options:
        name = option.rpartition("=")[0] or option.replace("-fno-", "-f")
        if name not in summary.explicit_options:
            recipe.options.append(option)


def restrict_options(recipe: Recipe, failed_check: Check, snapshots: list[Snapshot]) -> bool:
    """Disables the likely cause of `failed_check`. Returns whether a retry can give other code."""
    if not failed_check.can_retry:
        return False
    if failed_check.blames_unrolling and _remove_unrolling(recipe):
        return True
    loops = [loop for loop in failed_check.blamed_loops if loop not in recipe.scalar_loops]
    if failed_check.blames_epilogues and NO_VECTOR_EPILOGUES not in recipe.options:
        recipe.options.append(NO_VECTOR_EPILOGUES)
    elif loops:
        # Even a loop that was not vectorized can change: GCC does not fully unroll an OpenMP SIMD loop.
        recipe.scalar_loops += loops
    elif _NO_BLOCK_TRANSFORMS[0] not in recipe.options:
        recipe.options += _NO_BLOCK_TRANSFORMS
        # Both passes run between the first two `snapshots`; disabling idle passes changes nothing.
        is_unchanged = snapshots and snapshots[0].text == snapshots[1].text
        return not is_unchanged or snapshots[-1].has_vectors()
    else:
        return False
    return True


def _remove_unrolling(recipe: Recipe) -> bool:
    """Returns whether `recipe` had an unrolling option."""
    option_count = len(recipe.options)
    recipe.options = [option for option in recipe.options if option not in _UNROLLING_OPTIONS]
    return len(recipe.options) < option_count


def _choose_loop_options(summary: FunctionSummary) -> list[str]:
    """Only -O2 gets any. A lower level, or an `optimize` attribute or pragma, is deliberate."""
    if "plain-O2" not in summary.traits or "optimize" in summary.attributes:
        return []
    # Only the level -O3 unrolls short loops early, so that their outer loops can be vectorized.
    level = [] if "-fpeel-loops" in summary.explicit_options else ["-O3"]
    loops = [loop for loop in summary.loops if loop.statements > _MAX_STATEMENTS_WITH_EPILOGUE]
    has_long_loops = summary.compute_work_fraction([loop for loop in loops if loop.is_simple]) > 0.5
    return [*level, *_LOOP_OPTIONS, *[NO_VECTOR_EPILOGUES] * has_long_loops]
