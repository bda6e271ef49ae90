"""Plans (docs/formats.md): their entries, parser and serializer."""

lazy from hashlib import md5

from cloneprune.errors import FormatError
from cloneprune.formats import syntax
from cloneprune.formats.syntax import escape_field, unescape_field

PLAN_VERSION = "3"
_READABLE_VERSIONS = ("1", "2", PLAN_VERSION)
# The section of a record and of its reply that identifies the compilation.
UNIT_ID_SECTION = "unit-id"
# The section with which the plugin asks for a new decision on stale entries.
STALE_SECTION = "stale"
LEGEND = """\
# Apply with `cloneprune run --plan FILE -- BUILD-COMMAND`, or with `cloneprune flags --plan FILE`.
# A line whose fingerprint no longer matches is checked and decided again.
#   target NAME SUFFIX CPU-BITS FEATURES
#   prune FUNCTION TARGET FINGERPRINT REPLACEMENT VARIANT
#   share FUNCTION TARGET FINGERPRINT SIBLING VARIANT
#   clone FUNCTION TARGET FINGERPRINT [entry] [RECIPE...]"""


def compute_digest(*tokens: str) -> str:
    """Hash `tokens` exactly as the plugin hashes the parts of a fingerprint."""
    data = syntax.encode_text(" ".join(map(escape_field, tokens)))
    return md5(data, usedforsecurity=False).digest()[7::-1].hex()


class PlanTarget:
    """The definition of a target for automatic clones, as the plugin needs it."""

    def __init__(self, name: str, suffix: str, cpu_bits: list[int], features: list[str]) -> None:
        self.name, self.suffix, self.cpu_bits, self.features = name, suffix, cpu_bits, features

    def implies(self, other: PlanTarget) -> bool:
        return set(other.features) <= set(self.features)

    def to_line(self) -> str:
        lists = ([f"{bits:x}" for bits in self.cpu_bits], self.features)
        return " ".join(["target", self.name, self.suffix, *map(",".join, lists)])

    @staticmethod
    def from_tokens(tokens: list[str]) -> PlanTarget:
        # Format 1 also lists the values of CLONEPRUNE_CPU that allow the target.
        name, suffix, cpu_bits, *_, features = tokens
        bits = [int(token, 16) for token in cpu_bits.split(",")]
        return PlanTarget(name, suffix, bits, features.split(","))


class Recipe:
    """The options with which a clone is compiled, in addition to its target."""

    def __init__(self) -> None:
        self.may_contract = False
        # The user gave --relaxed-fp. Only a stale entry needs to know.
        self.relaxes_fp = False
        # Contract FMAs in innermost loops before vectorization, as in scalar code.
        self.fuses_early = False
        # The target features that the clone must not use.
        self.disabled_features: list[str] = []
        # GCC options: "-f" and "--param" options, and "-m" options for the target.
        self.options: list[str] = []
        # Do not unroll the epilogues of vectorized loops.
        self.keeps_epilogues_rolled = False
        # Run GCC's vzeroupper pass, which is disabled below -O2.
        self.clears_upper_halves = False
        # If nonzero, the maximum stack that recursive calls may use beyond the original's.
        self.extra_stack_bytes = 0
        # GCC's numbers of the loops that must not be vectorized.
        self.scalar_loops: list[int] = []
        # Loops get a second version for these values, by parameter index.
        self.constant_arguments: dict[int, int] = {}
        # Loops with variable strides in bytes get a second version for contiguous elements.
        self.versions_byte_strides = False
        # The loop vectorizer may reorder floating-point reductions.
        self.reassociates_reductions = False
        # The symbols of the functions whose calls are inlined, also in each other.
        self.inlined_callees: list[str] = []
        # By the key of a branch, a letter for the weight of each of its edges.
        self.branch_weights: dict[str, str] = {}

    def to_tokens(self) -> list[str]:
        weights = ",".join(map(":".join, self.branch_weights.items()))
        return [
            *["relaxed-fp"] * self.relaxes_fp,
            *["contract"] * self.may_contract,
            *["fuse-early"] * self.fuses_early,
            *["rolled"] * self.keeps_epilogues_rolled,
            *["vzeroupper"] * self.clears_upper_halves,
            *["unit-strides"] * self.versions_byte_strides,
            *["reassociate"] * self.reassociates_reductions,
            *[f"arg{index}={value}" for index, value in self.constant_arguments.items()],
            *[f"no-{feature}" for feature in self.disabled_features],
            *[f"scalar={number}" for number in self.scalar_loops],
            *[f"stack={self.extra_stack_bytes}"] * bool(self.extra_stack_bytes),
            *self.options,
            *[f"inline={symbol}" for symbol in self.inlined_callees],
            *[f"branches={weights}"] * bool(weights),
        ]

    @staticmethod
    def from_tokens(tokens: list[str]) -> Recipe:
        recipe = Recipe()
        recipe.may_contract, recipe.fuses_early = "contract" in tokens, "fuse-early" in tokens
        recipe.relaxes_fp = "relaxed-fp" in tokens
        recipe.keeps_epilogues_rolled = "rolled" in tokens
        recipe.clears_upper_halves = "vzeroupper" in tokens
        recipe.versions_byte_strides = "unit-strides" in tokens
        recipe.reassociates_reductions = "reassociate" in tokens
        flag_tokens = recipe.to_tokens()
        for token in tokens:
            if token.startswith("arg"):
                index, value = token.removeprefix("arg").split("=")
                recipe.constant_arguments[int(index)] = int(value)
            elif token.startswith("inline="):
                recipe.inlined_callees.append(token.removeprefix("inline="))
            elif token.startswith("branches="):
                items = token.removeprefix("branches=").split(",")
                recipe.branch_weights = dict(item.split(":") for item in items)
            elif token.startswith("no-"):
                recipe.disabled_features.append(token.removeprefix("no-"))
            elif token.startswith("scalar="):
                recipe.scalar_loops.append(int(token.removeprefix("scalar=")))
            elif token.startswith("stack="):
                recipe.extra_stack_bytes = int(token.removeprefix("stack="))
            elif token.startswith("-"):
                recipe.options.append(token)
            elif token not in flag_tokens:
                raise ValueError(token)
        return recipe


class Removal:
    keyword = "prune"

    def __init__(
        self, function: str, target: str, fingerprint: str, replacement: str, variant: str
    ) -> None:
        self.function, self.target, self.fingerprint = function, target, fingerprint
        # The target that replaces `target`, and the symbol of the removed variant.
        self.replacement, self.variant = replacement, variant

    def to_line(self) -> str:
        key = (self.keyword, self.function, self.target, self.fingerprint or "-")
        return " ".join(map(escape_field, [*key, self.replacement, self.variant]))

    def finalize_fingerprint(self) -> None:
        """Hash this entry into the version set's fingerprint, as the plugin does for a removal."""
        if self.fingerprint:
            tokens = (self.keyword, self.target, self.replacement)
            # Records before plan format 3 have no provenance.
            provenance = self.fingerprint.split(".")[:-1]
            provenance += [compute_digest(*tokens)[:4]] if provenance else []
            self.fingerprint = ".".join([*provenance, compute_digest(self.fingerprint, *tokens)])


class Sharing(Removal):
    """A removal after which the dispatcher still tests `target`, but selects `replacement`."""

    keyword = "share"


class CloneEntry:
    def __init__(
        self, function: str, target: str, fingerprint: str, recipe: Recipe, has_entry_test: bool
    ) -> None:
        self.function, self.target, self.fingerprint = function, target, fingerprint
        self.recipe = recipe
        # Without an entry test, the clone is called only by other clones.
        self.has_entry_test = has_entry_test
        # The recipe's name in a tuning build; it does not affect the generated code.
        self.recipe_name = ""
        # The estimated cost without callees, in percent of the original's; stored only above 100.
        self.cost_percent = 100
        # The state of the machine code's check when the entry was made, or "" if unknown.
        self.machine_code = ""

    def get_candidate_symbol(self, target_suffix: str) -> str:
        """Return the clone's symbol in a tuning build."""
        return f"{self.function}.{target_suffix}_{self.recipe_name}"

    def to_line(self) -> str:
        tokens = ["clone", escape_field(self.function), self.target, self.fingerprint or "-"]
        tokens += ["entry"] * self.has_entry_test
        tokens += [f"as={self.recipe_name}"] * bool(self.recipe_name)
        tokens += [f"cost={self.cost_percent}"] * (self.cost_percent > 100)
        tokens += [f"machine={self.machine_code.replace(' ', '-')}"] * bool(self.machine_code)
        return " ".join(tokens + self.recipe.to_tokens())

    @staticmethod
    def from_tokens(tokens: list[str]) -> CloneEntry:
        function, target, fingerprint, *rest = tokens
        notes = [token for token in rest if token.startswith(("as=", "cost=", "machine="))]
        recipe = Recipe.from_tokens([token for token in rest if token not in ("entry", *notes)])
        entry = CloneEntry(function, target, fingerprint, recipe, "entry" in rest)
        values = dict(note.split("=", 1) for note in notes)
        entry.recipe_name, entry.cost_percent = values.get("as", ""), int(values.get("cost", 100))
        entry.machine_code = values.get("machine", "").replace("-", " ")
        return entry


type Entry = Removal | CloneEntry


class Plan:
    def __init__(self, version: str = PLAN_VERSION) -> None:
        self.version = version
        # Highest priority first.
        self.targets: list[PlanTarget] = []
        # Keyed by the base name of the source file, and for a compilation's clones "/" and its ID.
        self.units: dict[str, list[Entry]] = {}

    def to_lines(self, comments: dict[str, str] | None = None) -> list[str]:
        """Serialize the plan. `comments`, keyed by function, also adds a legend and spacing."""
        separator = [] if comments is None else [""]
        lines = [f"cloneprune plan {self.version}", *[LEGEND] * len(separator)]
        if self.targets:
            lines += separator + [target.to_line() for target in self.targets]
        for unit, entries in self.units.items():
            lines += [*separator, " ".join(["unit", *map(escape_field, unit.split("/"))])]
            for entry in entries:
                comment = (comments or {}).get(entry.function)
                lines.append(f"{entry.to_line()}  # {comment}" if comment else entry.to_line())
        return lines


def parse_plan(lines: list[str]) -> Plan:
    """Parse the plan of a reply. Raises one of `PARSE_ERRORS` for an invalid line."""
    heading, _, version = lines[0].rpartition(" ")
    if heading != "cloneprune plan" or version not in _READABLE_VERSIONS:
        raise FormatError("its plan is not of a format that this cloneprune reads; upgrade it")
    plan, unit = Plan(version), None
    for line in lines[1:]:
        kind, *tokens = map(unescape_field, line.split(" "))
        if kind == "target":
            plan.targets.append(PlanTarget.from_tokens(tokens))
        elif kind == "unit" and len(tokens) in (1, 2):
            unit = "/".join(tokens)
            plan.units.setdefault(unit, [])
        elif kind in ("prune", "share") and unit is not None and len(tokens) == 5:
            plan.units[unit].append((Sharing if kind == "share" else Removal)(*tokens))
        elif kind == "clone" and unit is not None and tokens[1] in [t.name for t in plan.targets]:
            plan.units[unit].append(CloneEntry.from_tokens(tokens))
        else:
            raise ValueError(line)
    return plan
