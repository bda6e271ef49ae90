"""The targets that `--auto` accepts: their features, and the CPUID or HWCAP bits that those require.

The plugin has no built-in targets; it reads each definition from a line of the plan.
"""

from cloneprune.errors import UsageError
from cloneprune.formats.plan import PlanTarget

# The indices of the CPU feature masks, in the order that plugin/runtime/cpu-probe.c reads them.
_CPUID_1_ECX, _CPUID_7_EBX, _CPUID_7_ECX, _CPUID_EXTENDED_ECX, _XCR0 = range(5)
_HWCAP, _HWCAP2 = range(2)
_MASK_COUNT = 5

# Maps a feature to the features that it implies, and to its required bits by mask index.
type _FeatureTable = dict[str, tuple[str, dict[int, list[int]]]]

# Lowest priority first.
_X86_FEATURES: _FeatureTable = {
    "sse2": ("", {}),
    "sse3": ("sse2", {_CPUID_1_ECX: [0]}),
    "ssse3": ("sse3", {_CPUID_1_ECX: [9]}),
    "sse4.1": ("ssse3", {_CPUID_1_ECX: [19]}),
    "popcnt": ("", {_CPUID_1_ECX: [23]}),
    "sse4.2": ("sse4.1 popcnt", {_CPUID_1_ECX: [20]}),
    "aes": ("sse2", {_CPUID_1_ECX: [25]}),
    "pclmul": ("sse2", {_CPUID_1_ECX: [1]}),
    "movbe": ("", {_CPUID_1_ECX: [22]}),
    "lzcnt": ("", {_CPUID_EXTENDED_ECX: [5]}),
    "avx": ("sse4.2", {_CPUID_1_ECX: [26, 27, 28], _XCR0: [1, 2]}),
    "f16c": ("avx", {_CPUID_1_ECX: [29]}),
    "bmi": ("", {_CPUID_7_EBX: [3]}),
    "fma": ("avx", {_CPUID_1_ECX: [12]}),
    "bmi2": ("", {_CPUID_7_EBX: [8]}),
    "avx2": ("avx", {_CPUID_7_EBX: [5]}),
    "gfni": ("sse2", {_CPUID_7_ECX: [8]}),
    "avx512f": ("avx2", {_CPUID_7_EBX: [16], _XCR0: [5, 6, 7]}),
    "avx512cd": ("avx512f", {_CPUID_7_EBX: [28]}),
    "avx512dq": ("avx512f", {_CPUID_7_EBX: [17]}),
    "avx512bw": ("avx512f", {_CPUID_7_EBX: [30]}),
    "avx512vl": ("avx512f", {_CPUID_7_EBX: [31]}),
    "avx512vnni": ("avx512f", {_CPUID_7_ECX: [11]}),
    "avx512vbmi": ("avx512bw", {_CPUID_7_ECX: [1]}),
    "avx512vbmi2": ("avx512bw", {_CPUID_7_ECX: [6]}),
    "avx512bitalg": ("avx512bw", {_CPUID_7_ECX: [12]}),
    "avx512vpopcntdq": ("avx512f", {_CPUID_7_ECX: [14]}),
}
_X86_LEVELS = {
    "x86-64-v2": "sse4.2",
    "x86-64-v3": "avx2 bmi bmi2 f16c fma lzcnt movbe",
    "x86-64-v4": "bmi bmi2 f16c fma lzcnt movbe avx512bw avx512cd avx512dq avx512vl",
}
# In the order that GCC uses in clone names.
_AARCH64_FEATURES: _FeatureTable = {
    "rng": ("", {_HWCAP2: [16]}),
    "flagm": ("", {_HWCAP: [27]}),
    "lse": ("", {_HWCAP: [8]}),
    "fp": ("", {_HWCAP: [0]}),
    "simd": ("fp", {_HWCAP: [1]}),
    "dotprod": ("simd", {_HWCAP: [20]}),
    "sm4": ("simd", {_HWCAP: [18, 19]}),
    "rdma": ("simd", {_HWCAP: [12]}),
    "crc": ("", {_HWCAP: [7]}),
    "sha2": ("simd", {_HWCAP: [5, 6]}),
    "sha3": ("sha2", {_HWCAP: [17, 21]}),
    "aes": ("simd", {_HWCAP: [3, 4]}),
    "fp16": ("fp", {_HWCAP: [9, 10]}),
    "fp16fml": ("fp16", {_HWCAP: [23]}),
    "rcpc": ("", {_HWCAP: [15]}),
    "i8mm": ("simd", {_HWCAP2: [13]}),
    "bf16": ("simd", {_HWCAP2: [14]}),
    # GCC assumes that SVE includes the complex-number instructions, bit 14.
    "sve": ("simd fp16", {_HWCAP: [14, 22]}),
    "f32mm": ("sve", {_HWCAP2: [10]}),
    "f64mm": ("sve", {_HWCAP2: [11]}),
    "sve2": ("sve", {_HWCAP2: [1]}),
    "sve2-aes": ("sve2 aes", {_HWCAP2: [2, 3]}),
    "sve2-bitperm": ("sve2", {_HWCAP2: [4]}),
    "sve2-sha3": ("sve2 sha3", {_HWCAP2: [5]}),
    "mops": ("", {_HWCAP2: [43]}),
    "cssc": ("", {_HWCAP2: [34]}),
}
_TABLES = {"x86-64": (_X86_FEATURES, _X86_LEVELS), "aarch64": (_AARCH64_FEATURES, {})}


class CloneTarget:
    """A level, a feature, or several of them joined by "+"."""

    def __init__(self, name: str, architecture: str) -> None:
        self.name, self._architecture = name, architecture
        self._table, self._levels = _TABLES[architecture]
        self._parts = name.split("+")
        for part in self._parts:
            if part not in self._table and part not in self._levels:
                choices = ", ".join([*self._levels, *self._table])
                raise UsageError(f"{part!r} is not a target for {architecture}; use {choices}")
        self.named_features = " ".join(self._levels.get(part, part) for part in self._parts).split()
        required = set().union(*map(self.get_implied_features, self.named_features))
        # Lowest priority first.
        self.features = [feature for feature in self._table if feature in required]

    def get_implied_features(self, feature: str) -> set[str]:
        return {feature}.union(*map(self.get_implied_features, self._table[feature][0].split()))

    def implies_target(self, other: CloneTarget) -> bool:
        return set(other.features) <= set(self.features)

    @property
    def suffix(self) -> str:
        """The symbol suffix, in the format that GCC uses for `target_clones`."""
        if self._architecture == "aarch64":
            ordered = [feature for feature in self._table if feature in self._parts]
            return "_" + "".join("M" + feature.replace("-", "_") for feature in ordered)
        tokens = [f"arch_{part}" if part in self._levels else part for part in self._parts]
        return "_".join(tokens).replace("-", "_").replace(".", "_")

    def get_priority(self) -> list[int]:
        indices = {feature: index for index, feature in enumerate(self._table)}
        return [indices[feature] for feature in reversed(self.features)]

    def get_cpu_feature_masks(self) -> list[int]:
        """Returns the bits that a CPU must report, by mask index."""
        masks = [0] * _MASK_COUNT
        for feature in self.features:
            for index, bits in self._table[feature][1].items():
                masks[index] |= sum(1 << bit for bit in bits)
        return masks

    def adds_only_vector_features(self, lower: CloneTarget) -> bool:
        """Whether `lower` has AVX2 or SVE, and this target adds only vector extensions to it."""
        features, lower_features = set(self.features), set(lower.features)
        return (
            lower_features < features
            and not lower_features.isdisjoint(("avx2", "sve"))
            and all(name.startswith(("avx512", "sve")) for name in features - lower_features)
        )

    def to_plan_target(self) -> PlanTarget:
        return PlanTarget(self.name, self.suffix, self.get_cpu_feature_masks(), self.features)


def list_named_targets(architecture: str) -> list[CloneTarget]:
    """Returns a target for every level and then for every feature, lowest priority first."""
    features, levels = _TABLES[architecture]
    return [CloneTarget(name, architecture) for name in (*levels, *features)]


def get_cpu_masks_by_name(architecture: str) -> dict[str, list[int]]:
    """Maps each name that CLONEPRUNE_CPU may join with "+" to the CPU feature bits it enables."""
    baselines = ("baseline", "x86-64") if architecture == "x86-64" else ("baseline",)
    masks = {name: [0] * _MASK_COUNT for name in baselines}
    return masks | {
        target.name: target.get_cpu_feature_masks() for target in list_named_targets(architecture)
    }


def parse_targets(text: str, architecture: str) -> list[CloneTarget]:
    """Parses a comma-separated list. Returns distinct targets, highest priority first."""
    names = [name.strip().removeprefix("arch=") for name in text.split(",")]
    targets = [CloneTarget(name, architecture) for name in names]
    distinct = {tuple(target.features): target for target in targets}
    return sorted(distinct.values(), key=CloneTarget.get_priority, reverse=True)
