"""Rules for a clone's RTL and assembly, which the GIMPLE interpreter does not see."""

from cloneprune.auto.decisions import CloneDecision
from cloneprune.auto.protocol import PluginConnection
from cloneprune.auto.rejection import OptionalRejection, RejectionKind, RejectionReason
from cloneprune.formats.record import CompiledFunction

# The RTL passes that may run on a clone. plugin/transform/rtl-restrictions.cc skips the optional
# ones, so a pass that is in neither list comes from a newer GCC or from another plugin.
_KNOWN_PASSES = frozenset(
    """
    expand,vregs,into_cfglayout,jump,subreg1,dfinit,cse1,fwprop1,cprop,rtl pre,hoist,cse_local,ce1,
    reginfo,loop2,loop2_init,loop2_invariant,loop2_unroll,loop2_doloop,loop2_done,subreg2,cse2,dse1,
    fwprop2,auto_inc_dec,init-regs,ud_dce,combine,rpad,ce2,jump_after_combine,outof_cfglayout,split1,
    subreg3,no-opt dfinit,mode_sw,asmcons,sched1,early_remat,ira,reload,postreload,vzeroupper,gcse2,
    split2,ree,cmpelim,pro_and_epilogue,dse2,csa,jump2,compgotos,sched_fusion,peephole2,ce3,
    cprop_hardreg,rtl_dce,speculation,late_speculation,bbro,split3,sched2,split4,stack,
    late_pro_and_epilogue,zero_call_used_regs,alignments,*rest_of_compilation,*stack_ptr_mod,
    *all-postreload,*leaf_regs,*stack_regs,*all-late_compilation,*cloneprune-choose
    """.replace("\n    ", "").split(",")
)
# GCC may call these in any program, even a freestanding one.
_ALWAYS_LINKED_FUNCTIONS = ("memcpy", "memmove", "memset", "memcmp", "__stack_chk_fail")


def check_link_dependencies(
    plugin: PluginConnection, decision: CloneDecision, clone: CompiledFunction
) -> OptionalRejection:
    """Rejects a call of a new external function, as the program may not be linked with its library.

    For example, GCC calls `floor` instead of expanding it in a block that has a low branch weight.
    """
    symbols = [decision.summary.symbol, *decision.recipe.inlined_callees]
    callees = [*plugin.record.functions[symbol].machine_callees for symbol in symbols]
    linked = {name.partition(".")[0] for name in (*callees, *symbols, *_ALWAYS_LINKED_FUNCTIONS)}
    # A symbol with a suffix is local, and a vector variant is in its scalar function's library.
    external = {name for name in clone.machine_callees if "." not in name and name[:4] != "_ZGV"}
    if new_callees := external - linked:
        return RejectionReason(RejectionKind.NEW_LINK_DEPENDENCY, min(new_callees))
    return None


def check_machine_code(
    plugin: PluginConnection, original: CompiledFunction, clone: CompiledFunction
) -> OptionalRejection:
    """`clone` must be the last function that `plugin` compiled."""
    rtl = plugin.rtl_summary
    if unknown_passes := rtl.passes - _KNOWN_PASSES:
        return RejectionReason(RejectionKind.UNKNOWN_RTL_PASS, min(unknown_passes))
    if rtl.external_aligned_access_count and plugin.assembler.is_x86:
        return RejectionReason(RejectionKind.ALIGNED_ACCESS)
    if rtl.pushes_and_throws:
        return RejectionReason(RejectionKind.RELOAD)
    if "tlsdesc" in clone.machine.text.lower():
        # glibc's TLS descriptor resolver clobbers x86-64 vector registers before 2.40, and once SVE's.
        return RejectionReason(RejectionKind.TLS_DESCRIPTOR)
    if invalid := plugin.assembler.find_invalid_instructions(clone, original):
        return RejectionReason(RejectionKind.INVALID_INSTRUCTION, " ".join(min(invalid).split()))
    return None
