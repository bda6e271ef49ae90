// GCC's headers, and every difference between the supported GCC versions.
#pragma once

// The standard library comes first, as GCC's system.h poisons names that it uses.
#include <algorithm>
#include <charconv>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include <dirent.h>
#include <fnmatch.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#define INCLUDE_MEMORY
#include "gcc-plugin.h"
#include "plugin-version.h"

#include "backend.h"
#include "target.h"
#include "rtl.h"
#include "tree.h"
#include "gimple.h"
#include "memmodel.h"
#include "tm_p.h"
#include "regs.h"
#include "function-abi.h"
#include "ssa.h"
#include "stringpool.h"
#include "alias.h"
#include "attribs.h"
#include "calls.h"
#include "cfganal.h"
#include "cfgloop.h"
#include "cfgloopmanip.h"
#include "cgraph.h"
#include "context.h"
#include "diagnostic.h"
#include "emit-rtl.h"
#include "except.h"
#include "fold-const.h"
#include "gcov-io.h"
#include "gimple-iterator.h"
#include "gimple-fold.h"
#include "gimple-walk.h"
#include "internal-fn.h"
#include "langhooks.h"
#include "md5.h"
#include "opts.h"
#include "output.h"
#include "pass_manager.h"
#include "predict.h"
#include "profile.h"
#include "rtl-iter.h"
#include "sreal.h"
#include "toplev.h"
#include "tree-cfg.h"
#include "tree-cfgcleanup.h"
#include "tree-dfa.h"
#include "tree-eh.h"
#include "tree-inline.h"
#include "tree-into-ssa.h"
#include "tree-pass.h"
#include "tree-scalar-evolution.h"
#include "tree-ssa.h"
#include "tree-ssa-loop.h"
#include "tree-ssa-loop-niter.h"
#include "value-query.h"
#include "varasm.h"
#include "wide-int-print.h"

#if GCCPLUGIN_VERSION_MAJOR < 12
#error "cloneprune needs GCC 12 or later"
#endif

// From builtins.h, which would need the headers of MPC and MPFR.
extern unsigned int get_object_alignment(tree);

namespace cloneprune {
using std::string;
using std::vector;
} // namespace cloneprune

namespace cloneprune::compat {

// Before GCC 16, a version directly calls the callee version with the same "target" attribute, even
// on a CPU for which the dispatcher would select another.
constexpr bool calls_follow_equal_targets = GCCPLUGIN_VERSION_MAJOR < 16;

// Whether target_clones created `node`. GCC 16 removes the attribute after expanding it.
inline bool is_target_clone(cgraph_node *node) {
#if GCCPLUGIN_VERSION_MAJOR >= 16
  if (node->is_target_clone)
    return true;
#endif
  return lookup_attribute("target_clones", DECL_ATTRIBUTES(node->decl));
}

// The members of cl_target_option that hold the instruction set as bit masks, and the members that
// only hold its name, tuning or explicit-option masks.
using Target = cl_target_option;
#ifdef TARGET_AVX
constexpr std::tuple instruction_set_members = {
#if GCCPLUGIN_VERSION_MAJOR >= 14
    &Target::x_ix86_apx_features,
#endif
    &Target::x_ix86_isa_flags, &Target::x_ix86_isa_flags2};
constexpr std::tuple tuning_members = {
#if GCCPLUGIN_VERSION_MAJOR < 16
    &Target::x_ix86_store_max,
#endif
    &Target::x_ix86_move_max,
    &Target::x_prefer_vector_width_type,
    &Target::x_ix86_arch_string,
    &Target::x_ix86_tune_string,
    &Target::x_ix86_branch_cost,
    &Target::arch,
    &Target::tune,
    &Target::schedule,
    &Target::branch_cost,
    &Target::prefetch_sse,
    &Target::arch_specified,
    &Target::tune_defaulted,
    &Target::x_ix86_isa_flags_explicit,
    &Target::x_ix86_isa_flags2_explicit,
    &Target::explicit_mask_ix86_isa_flags,
    &Target::explicit_mask_ix86_isa_flags2,
    &Target::explicit_mask_ix86_target_flags};
constexpr int tuning_flags = MASK_ACCUMULATE_OUTGOING_ARGS | MASK_AVX256_SPLIT_UNALIGNED_LOAD |
                             MASK_AVX256_SPLIT_UNALIGNED_STORE | MASK_STV | MASK_VZEROUPPER;
#else
#if GCCPLUGIN_VERSION_MAJOR >= 15
constexpr std::tuple instruction_set_members = {
    &Target::x_aarch64_isa_flags_0, &Target::x_aarch64_isa_flags_1,
    &Target::x_aarch64_asm_isa_flags_0, &Target::x_aarch64_asm_isa_flags_1};
#else
constexpr std::tuple instruction_set_members = {&Target::x_aarch64_isa_flags,
                                                &Target::x_aarch64_asm_isa_flags};
#endif
constexpr std::tuple tuning_members = {&Target::x_selected_tune};
constexpr int tuning_flags = 0;
#endif

// Returns the previous setting.
inline bool set_warnings_are_errors(bool value) {
#if GCCPLUGIN_VERSION_MAJOR >= 14
  bool previous = global_dc->warning_as_error_requested_p();
  global_dc->set_warning_as_error_requested(value);
  return previous;
#else
  std::swap(global_dc->warning_as_error_requested, value);
  return value;
#endif
}

// Returns a reference to the diagnostic flag that -w sets.
inline bool &get_inhibit_warnings_flag() {
#if GCCPLUGIN_VERSION_MAJOR >= 14
  return global_dc->m_inhibit_warnings;
#else
  return global_dc->dc_inhibit_warnings;
#endif
}

// Turns a definition back into a declaration.
inline void reset_to_declaration(cgraph_node *node) {
  node->release_body(true);
  node->reset();
}

} // namespace cloneprune::compat
