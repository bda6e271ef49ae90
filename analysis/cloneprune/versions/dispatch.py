"""Models which version a dispatcher selects for a CPU.

A dispatcher takes the highest-ranked version that the CPU supports. Rank is not inclusion: avx2
outranks bmi2, yet a CPU can have either without the other. So selection is computed for sets of
CPUs, each described by its required and its excluded features. Features come from GCC's own
targets, which already include all that a feature implies.
"""

from cloneprune.formats.record import FunctionVersion, Record, VersionSet, normalize_feature

type Features = frozenset[str]
# The features that each CPU of the set has, and groups of features of which it lacks at least one.
type CpuSet = tuple[Features, frozenset[Features]]

_MODEL = "model:"
# No CPU passes the resolver tests of two of these groups; "=" joins names that can share a test.
# A name that is not listed may overlap any other, as nehalem and corei7 do: they test the CPU type
# that most of Intel's subtypes have. GCC 12 gives bdver1 the test of knl.
_EXCLUSIVE_MODELS = """
    core2 westmere sandybridge=corei7-avx ivybridge=core-avx-i haswell=core-avx2 broadwell skylake
    skylake-avx512 cannonlake icelake-client icelake-server cascadelake tigerlake cooperlake
    rocketlake sapphirerapids=emeraldrapids alderlake=raptorlake=meteorlake=gracemont graniterapids
    graniterapids-d arrowlake arrowlake-s=lunarlake pantherlake=wildcatlake diamondrapids novalake
    bonnell=atom silvermont=slm goldmont goldmont-plus tremont sierraforest grandridge
    clearwaterforest knl=bdver1 knm amdfam10=barcelona btver1 btver2 bdver2 bdver3 bdver4
    znver1 znver2 znver3 znver4 znver5 znver6 lujiazui yongfeng shijidadao
"""
_MODEL_GROUPS = {
    _MODEL + name: group for group in _EXCLUSIVE_MODELS.split() for name in group.split("=")
}


class Dispatcher:
    def __init__(self, version_set: VersionSet, record: Record) -> None:
        self.version_set = version_set
        self.by_rank = sorted(version_set.versions, key=lambda version: -version.rank)
        self.requirements = {
            version: _get_required_features(version, record) for version in version_set.versions
        }

    def get_selecting_cpus(self, version: FunctionVersion) -> CpuSet:
        """The CPUs that run `version`, possibly over-approximated."""
        higher = [self.requirements[other] for other in self.by_rank if other.rank > version.rank]
        return self.requirements[version], frozenset(higher)

    def get_capable_cpus(self, version: FunctionVersion) -> CpuSet:
        """The CPUs on which a direct call can reach `version`, whatever they would select."""
        return self.requirements[version], frozenset()

    def get_selections(
        self, cpus: CpuSet, candidates: list[FunctionVersion]
    ) -> list[tuple[FunctionVersion, CpuSet]]:
        """Return the `candidates` that `cpus` can select, in order, each with its subset of CPUs."""
        required, excluded = cpus
        selections = []
        for version in candidates:
            higher = [self.requirements[other] for other in candidates if other.rank > version.rank]
            subset = (required | self.requirements[version], excluded.union(higher))
            if is_satisfiable(subset):
                selections.append((version, subset))
        return selections


def is_satisfiable(cpus: CpuSet) -> bool:
    required, excluded = cpus
    model_groups = {_MODEL_GROUPS[feature] for feature in required if feature in _MODEL_GROUPS}
    return len(model_groups) < 2 and not any(group <= required for group in excluded)


def _get_required_features(version: FunctionVersion, record: Record) -> Features:
    if version.rank == 0:
        return frozenset()
    function = record.get_function(version.symbol)
    features = set(function.target.features if function else ())
    # On AArch64, a suffix such as ";priority=2" is already reflected in `version.rank`.
    for option in version.target.partition(";")[0].replace("+", ",").split(","):
        kind, _, name = option.rpartition("=")
        if kind != "arch":
            features.add(normalize_feature(option))
        # A level is tested by its features. Plain x86-64 is no level: GCC 14 tests the CPU type.
        elif not name.startswith("x86-64-v") or not function:
            features.add(_MODEL + name)
    return frozenset(features)
