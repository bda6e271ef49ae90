"""Decides whether a function can be cloned without changing the program's behaviour."""

from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.function_summary import FunctionSummary

_ILLEGAL_TRAITS = (
    ("uncopyable", RejectionKind.UNCOPYABLE),
    ("label-address", RejectionKind.LABEL_ADDRESS),
    ("wide-vector-passed", RejectionKind.WIDE_VECTOR_ABI),
    ("own-section", RejectionKind.EXPLICIT_SECTION),
    ("unsupported-abi", RejectionKind.UNSUPPORTED_ABI),
)
_RAW_ARGUMENT_BUILTINS = ("apply", "apply_args", "return", "eh_return", "unwind_init")
# Attributes that have the same meaning on a clone, and that allow an entry test.
_SAFE_ATTRIBUTES = frozenset(
    """
    *dealloc,abi_tag,access,aarch64_vector_pcs,aligned,alloc_align,alloc_size,always_inline,
    artificial,assume_aligned,cf_check,cold,const,constructor,copy,deprecated,destructor,error,
    expected_throw,externally_visible,fd_arg,fd_arg_read,fd_arg_write,fentry_name,fentry_section,
    flatten,fn spec,force_align_arg_pointer,format,format_arg,function_return,gnu_inline,hot,
    turned off,indirect_branch,leaf,malloc,may_alias,maybe_unused,ms_abi,no_dangling,no_icf,
    no_instrument_function,no_profile_instrument_function,no_reorder,no_sanitize,
    no_sanitize_address,no_sanitize_coverage,no_sanitize_thread,no_sanitize_undefined,
    no_split_stack,no_stack_limit,no_stack_protector,nocf_check,nodiscard,noinline,non overlapping,
    nonnull,nonnull_if_nonzero,noplt,noreturn,nothrow,null_terminated_string_arg,
    omp declare target,optimize,patchable_function_entry,pure,reproducible,reproducible noptr,retain,
    returns_nonnull,sentinel,stack_protect,sysv_abi,tainted_args,target,unavailable,unsequenced,
    unsequenced noptr,unused,used,visibility,warn_unused_result,warning,weak,zero_call_used_regs
    """.replace("\n    ", "").split(",")
)
# Inline assembly that defines no symbol, and accesses only its operands and the flags.
_SAFE_MNEMONICS = frozenset(
    """
    .p2align,.balign,.align,nop,pause,yield,rdtsc,mfence,lfence,sfence,dmb,isb,prefetcht0,prefetchnta,
    prfm,bswap,rev,rbit,rol,ror,bsf,bsr,clz,cmp,test,xchg,add,adc,sub,sbb,mul,imul,umulh,div,shr,shl,sar
    """.replace("\n    ", "").split(",")
)


def check_legality(summary: FunctionSummary, relaxes_floating_point: bool) -> OptionalRejection:
    for trait, kind in _ILLEGAL_TRAITS:
        if trait in summary.traits:
            return RejectionReason(kind)
    if not summary.builtins.isdisjoint(_RAW_ARGUMENT_BUILTINS):
        return RejectionReason(RejectionKind.RAW_ARGUMENTS)
    if not summary.attributes.isdisjoint(("omp declare simd", "simd")):
        return RejectionReason(RejectionKind.SIMD_VARIANTS)
    if "symver" in summary.attributes:
        return RejectionReason(RejectionKind.SYMBOL_VERSION)
    if unknown_attributes := summary.attributes - _SAFE_ATTRIBUTES:
        return RejectionReason(RejectionKind.UNKNOWN_ATTRIBUTE, min(unknown_attributes))
    if not all(char.isalnum() or char in "_.$" or char > "\x7f" for char in summary.symbol):
        return RejectionReason(RejectionKind.INVALID_SYMBOL)
    if not all(map(_is_safe_mnemonic, summary.assembly)):
        return RejectionReason(RejectionKind.INLINE_ASSEMBLY)
    if {"x87", "floats"} <= summary.traits and not relaxes_floating_point:
        return RejectionReason(RejectionKind.X87_ROUNDING)
    return None


def _is_safe_mnemonic(mnemonic: str) -> bool:
    without_size = mnemonic[:-1] if mnemonic.endswith(("b", "w", "l", "q")) else mnemonic
    is_comment = mnemonic.startswith(("#", "//"))
    return is_comment or mnemonic in _SAFE_MNEMONICS or without_size in _SAFE_MNEMONICS
