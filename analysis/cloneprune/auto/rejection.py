"""Why a clone is rejected. Reports store the formatted text, and code tests only the kind."""

from cloneprune.ir.enumeration import Enum


class RejectionKind(Enum):
    """Each value is a format string for the `values` of a `RejectionReason`."""

    # Legality.
    UNCOPYABLE = "GCC cannot copy it (noclone, noipa, a non-local goto or a table of labels)"
    LABEL_ADDRESS = "it takes the address of a label, which belongs to one copy"
    WIDE_VECTOR_ABI = "it passes a vector of over 16 bytes, which AVX passes differently"
    EXPLICIT_SECTION = "it has a section of its own, whose contents the program may rely on"
    UNSUPPORTED_ABI = "the entry test does not support this ABI, code model or -fsplit-stack"
    RAW_ARGUMENTS = "it handles its arguments as raw registers, which depend on the target"
    SIMD_VARIANTS = "GCC makes vector variants of it, with fixed targets"
    SYMBOL_VERSION = "it carries a symbol version, which a copy would define again"
    UNKNOWN_ATTRIBUTE = "its attribute {} is not known to suit a copy or an entry test"
    INVALID_SYMBOL = "its assembler name would not stay valid with a suffix"
    INLINE_ASSEMBLY = "its inline assembly may define symbols or assume the baseline's registers"
    X87_ROUNDING = "x87 arithmetic rounds otherwise than vector lanes do; --relaxed-fp allows that"
    NOT_SPECIALIZABLE = "it is not optimized, or it tests whether a value is a constant"
    SPECIALIZATION_ROUNDING = "a constant argument could change a floating-point result"
    # Profitability.
    RUNS_ONCE = "it initializes a program or a module, and so runs once"
    SLOW_IF_CONVERSION = "its vector loop is slower if the branch{} always goes one way"
    SLOW_SHUFFLES = "its vector loop{} mostly shuffles, which some CPUs do slowly"
    DROPPED_BY_NAME = "dropped by name"
    NO_NEW_FEATURES = "the target adds nothing that its options do not have or forbid"
    UNOPTIMIZED = "it is not optimized"
    TOO_LARGE = "it has more than {:,} statements"
    COLD_IN_PROFILE = "the profile finds it cold"
    COLD = "it is cold, or optimized for size"
    VECTORIZER_DISABLED = "its options disable the vectorizers, which -O2 enables"
    NO_OPPORTUNITY = (
        "it has no loop, and code without one needs {} statements, and {} for each call"
    )
    LOW_LOOP_FRACTION = (
        "only {:.1%} of its work is in loops with one exit and no call ({:.0%} is required)"
    )
    LONG_SETUP = (
        "its loops are probably short, as it runs {:.0f} statements around them and {:.0f} in each "
        "iteration"
    )
    LOW_VECTORIZATION = "only {:.1%} of its work is vectorized ({:.0%} is required)"
    LOW_VECTORIZATION_FOR_TARGET = (
        "{} would only add vector instructions, and just {:.1%} of its work gains from "
        "the vectors of {} ({:.0%} is required)"
    )
    LOW_GAIN_FROM_WIDTH = (
        "wider vectors would gain only about {:.0%} over the clone for {} ({:.0%} is required)"
    )
    NO_GAIN = "it is no cheaper than the original (a gain of {:.0%} is required)"
    LOW_GAIN = "it gains only {:.1%} ({:.0%} is required)"
    TOO_LARGE_FOR_GAIN = (
        "its clone would have about {:,} bytes, more than its likely gain justifies"
    )
    # The values are the gain and one of the six reasons that follow.
    DESPITE_GAIN = "it gains {:.0%}, but {}"
    TOO_SHORT = "is too short for an entry test"
    NO_GAIN_OVER_FALLBACK = "it is no cheaper than the clone for {} ({:.0%} cheaper is required)"
    LOW_GAIN_OVER_FALLBACK = (
        "it is not clearly better than the clone for {} ({:.1%} cheaper; {:.0%} is required)"
    )
    LOW_GAIN_PER_BYTE = "that is too little for {:,} bytes ({:.1%} is required)"
    OVER_BUDGET = "its {:,} bytes are over the budget"
    NO_CALLER = "no clone that is kept calls it"
    # Compilation and validation.
    EARLY_COMPILE_ERROR = "GCC could not compile it, or its name is taken"
    LATE_COMPILE_ERROR = "GCC could not compile it"
    STACK_GROWTH = "it may be recursive, and its stack frame would grow from {} to {} bytes"
    REASSOCIATION = (
        "-ffast-math or an OpenMP SIMD reduction lets each target round it differently; "
        "--relaxed-fp allows that"
    )
    # The value is a message from the analysis that failed.
    VALIDATION_FAILED = "{}"
    UNKNOWN_RTL_PASS = "the RTL pass {} is not known to be safe"
    ALIGNED_ACCESS = "it has an aligned vector access to memory that it did not align itself"
    RELOAD = "it pushes arguments and handles exceptions, where GCC can reload the wrong stack slot"
    TLS_DESCRIPTOR = "it calls a TLS descriptor, which may not preserve vector registers"
    NEW_LINK_DEPENDENCY = "it calls {}, which the original does not, and the link may lack"
    INVALID_INSTRUCTION = "the assembler rejects its instruction `{}`"
    # Stale plan entries.
    SLOWER = "its clone is now estimated to be {:.0%} slower than the original"
    # Tuning.
    SVE_ABI = "it uses the SVE calling convention, whose registers a system call would clear"
    NOT_VECTORIZED = "nothing in it is vectorized"
    DUPLICATE_CODE = "its code is that of {}"
    TOO_MANY_CANDIDATES = "the function has {} candidates already"
    NEW_LIBRARY_CALL = "the time of its new call of {} could not be measured"
    NO_FINGERPRINT = "no plan could name it"
    NO_CANDIDATE = "no candidate"
    WRONG_RESULT = "it changes the result"
    INSIGNIFICANT_GAIN = "no clear gain"
    NO_NET_BENEFIT = "not worth its bytes"
    ENTRY_TEST_OVERHEAD = "its entry test would slow older CPUs"


class RejectionReason:
    def __init__(self, kind: RejectionKind, *values: object) -> None:
        self.kind, self.values = kind, values

    def __str__(self) -> str:
        return self.kind.value.format(*self.values)


type OptionalRejection = RejectionReason | None
