"""The recipes that a tuning build compiles for each function and target."""

lazy from collections.abc import Iterable

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.recipes import NO_VECTOR_EPILOGUES, add_options
from cloneprune.auto.specialization import specialize_recipe
from cloneprune.formats.function_summary import FunctionSummary, VectorizationSummary
from cloneprune.formats.plan import Recipe

DEFAULT, SCALAR, SPECIALIZED, UNROLLED = "default", "scalar", "specialized", "unrolled"
# The loop options of -O3 that the default recipe omits.
_O3_OPTIONS = (
    *("-fsplit-loops", "-fsplit-paths", "-fpredictive-commoning", "-floop-interchange"),
    *("-floop-unroll-and-jam", "-fversion-loops-for-strides", "-ftree-loop-distribution"),
    *("-ftree-partial-pre", "-fgcse-after-reload"),
)
# Each recipe is a list of changes to the default recipe, and its name joins theirs with "_".
_OPTIONS_BY_CHANGE = frozendict(
    {
        UNROLLED: ("-funroll-loops",),
        "O3": _O3_OPTIONS,
        SCALAR: ("-fno-tree-loop-vectorize", "-fno-tree-slp-vectorize"),
        "unroll2": ("-funroll-loops", "--param=max-unroll-times=2"),
        "unroll4": ("-funroll-loops", "--param=max-unroll-times=4"),
        "jam": ("-floop-unroll-and-jam", "--param=unroll-jam-min-percent=0"),
        "branches": ("-fno-if-conversion", "-fno-if-conversion2"),
        "branchless": (
            "--param=max-rtl-if-conversion-insns=20",
            "--param=max-rtl-if-conversion-predictable-cost=100",
            "--param=max-rtl-if-conversion-unpredictable-cost=100",
        ),
        "versioned": ("--param=vect-max-version-for-alias-checks=60",),
        "vectorized": ("-fvect-cost-model=unlimited",),
        "scheduled": ("-fschedule-insns", "-fsched-pressure"),
        "unscheduled": ("-fno-schedule-insns2",),
        "noslp": ("-fno-tree-slp-vectorize",),
        "traced": ("-ftracer",),
        "peeled": (
            "--param=max-completely-peeled-insns=1000",
            "--param=max-completely-peel-times=32",
        ),
    }
)
# The next narrower vectors, and the names that this change has for the various targets.
_NARROW, _NARROW_NAMES = "narrow", ("128bit", "256bit", "neon")
_LOOP_CHANGES = (UNROLLED, "O3", "unroll2", "unroll4", "jam", "versioned", "peeled")
_VECTOR_CHANGES = (_NARROW, *_NARROW_NAMES, SCALAR, "noslp")
# A recipe has at most one change of each group.
_EXCLUSIVE_CHANGES = (
    {UNROLLED, "unroll2", "unroll4"},
    *({SCALAR, change} for change in (*_NARROW_NAMES, "noslp", "versioned", "vectorized")),
    {"branches", "branchless"},
)
TUNE_RECIPES = ("O3", UNROLLED, _NARROW, SCALAR)
# In order of priority, as a function's compile budget may not cover them all.
HOT_RECIPES = (
    *(SPECIALIZED, UNROLLED, "unweighted", SCALAR, "scalar_unrolled", "unrolled_specialized"),
    *(_NARROW, "O3", "scheduled", "branchless", "branches", "traced", "vectorized", "versioned"),
    *("unroll2", "unroll4", "peeled", "jam", "noslp", "unscheduled"),
)


def combine_recipe_names(*names: str) -> str:
    """Returns the name of the recipe with the changes of all `names`, or "" if they conflict."""
    changes = dict.fromkeys(change for name in names for change in name.split("_"))
    changes.pop(DEFAULT, None)
    has_conflict = any(len(changes.keys() & group) > 1 for group in _EXCLUSIVE_CHANGES)
    return "" if has_conflict else "_".join(changes) or DEFAULT


def create_variant_recipes(
    default: CloneDecision,
    vectors: VectorizationSummary,
    names: Iterable[str],
    constant_arguments: dict[int, int],
) -> dict[str, Recipe]:
    """Returns those of `names` that may give other code than `default`, which made `vectors`."""
    summary, recipes = default.summary, {}
    has_loop = any(not loop.calls for loop in summary.loops)
    excluded_changes = {
        *(() if has_loop and "optimize" not in summary.attributes else _LOOP_CHANGES),
        *(() if vectors.has_vector_work else _VECTOR_CHANGES),
        *_list_unsafe_changes(default.recipe, summary),
        *(() if constant_arguments else [SPECIALIZED]),
        DEFAULT,
    }
    for name in names:
        if excluded_changes.isdisjoint(changes := name.split("_")):
            recipe = Recipe.from_tokens(default.recipe.to_tokens())
            applied = [_apply_change(recipe, default, change) for change in changes]
            if SPECIALIZED in changes:
                specialize_recipe(recipe, constant_arguments)
            if all(applied) and recipe.to_tokens() != default.recipe.to_tokens():
                recipes["_".join(applied)] = recipe
    return recipes


def list_safe_options(default_recipe: Recipe, summary: FunctionSummary) -> set[str]:
    """Returns every option that a recipe may add to `default_recipe`."""
    changes = _OPTIONS_BY_CHANGE.keys() - _list_unsafe_changes(default_recipe, summary)
    return {*_OPTIONS_BY_CHANGE[change] for change in changes}


def _list_unsafe_changes(default_recipe: Recipe, summary: FunctionSummary) -> list[str]:
    """These copy code, and so turn variables into constants."""
    may_copy = "-fpeel-loops" in default_recipe.options
    has_floats = "floats" in summary.traits
    return ["peeled"] * (not may_copy) + ["traced"] * (has_floats or not may_copy)


def _apply_change(recipe: Recipe, default: CloneDecision, change: str) -> str:
    """Returns the change's name for the target of `default`, or "" if it does not apply there."""
    if change == _NARROW or change in _NARROW_NAMES:
        return _narrow_vectors(recipe, default.target.features)
    add_options(recipe, default.summary, *_OPTIONS_BY_CHANGE.get(change, ()))
    if change == "unweighted":
        recipe.branch_weights = {}
    if change == "O3":
        recipe.keeps_epilogues_rolled = False
        recipe.options = [option for option in recipe.options if option != NO_VECTOR_EPILOGUES]
    return change


def _narrow_vectors(recipe: Recipe, target_features: list[str]) -> str:
    features = [name for name in target_features if name not in recipe.disabled_features]
    if "sve" in features:
        recipe.disabled_features += [f for f in features if f.startswith(("sve", "f32", "f64"))]
        return "neon"
    if "avx" in features:
        width = 256 if "avx512f" in features else 128
        recipe.options.append(f"-mprefer-vector-width={width}")
        return f"{width}bit"
    return ""
