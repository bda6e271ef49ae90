#include "rtl-restrictions.h"
#include "collect/rtl-summary.h"

#include "df.h"
#include "insn-config.h"
#include "recog.h"

namespace cloneprune {

namespace {

constexpr char restrictions_callback_name[] = "cloneprune-rtl";
// In bits. No instruction distinguishes this alignment from a smaller one.
constexpr unsigned max_assumed_alignment = 64;

// auto/machine_rules.py lists the passes that may run.
constexpr std::string_view skipped_passes[] = {"apx_nfcvt",
                                               "avoid_store_forwarding",
                                               "bbpart",
                                               "cc_fusion",
                                               "dep_fusion",
                                               "early_ra",
                                               "ext_dce",
                                               "fma_steering",
                                               "fold_mem_offsets",
                                               "hardreg_pre",
                                               "late_combine",
                                               "ldp_fusion",
                                               "lr_shrinkage",
                                               "narrow_gp_writes",
                                               "rnreg",
                                               "sms",
                                               "store_motion",
                                               "stv",
                                               "tag_collision_avoidance",
                                               "web",
                                               "x86_cse"};

// Returns the locations of the changed accesses.
vector<rtx *> lower_alignments(rtx *expression) {
  vector<rtx *> changed;
  subrtx_ptr_iterator::array_type array;
  FOR_EACH_SUBRTX_PTR(subrtx, array, expression, NONCONST)
  if (rtx memory = **subrtx; memory && MEM_P(memory) && MEM_ALIGN(memory) > max_assumed_alignment &&
                             !is_pool_constant(memory)) {
    **subrtx = shallow_copy_rtx(memory);
    set_mem_align(**subrtx, max_assumed_alignment);
    changed.push_back(*subrtx);
  }
  return changed;
}

void make_unaligned(rtx_insn *instruction) {
  // Later passes may put a note's expression into an instruction.
  if (rtx note = find_reg_equal_equiv_note(instruction))
    lower_alignments(&XEXP(note, 0));
  vector<rtx *> changed = lower_alignments(&PATTERN(instruction));
  if (changed.empty())
    return;
  INSN_CODE(instruction) = -1;
  // Without AVX, only a move takes an unaligned operand.
  if (recog_memoized(instruction) < 0)
    for (rtx *operand : changed) {
      rtx loaded = gen_reg_rtx(GET_MODE(*operand));
      emit_insn_before(gen_rtx_SET(loaded, *operand), instruction);
      *operand = loaded;
    }
}

void make_accesses_unaligned() {
  for (rtx_insn *instruction = get_insns(); instruction; instruction = NEXT_INSN(instruction))
    if (NONJUMP_INSN_P(instruction) && recog_memoized(instruction) >= 0)
      make_unaligned(instruction);
}

bool has_vector_register(bitmap registers) {
  unsigned number;
  bitmap_iterator iterator;
  EXECUTE_IF_SET_IN_BITMAP(registers, FIRST_PSEUDO_REGISTER, number, iterator) {
    machine_mode mode = GET_MODE(regno_reg_rtx[number]);
    if (VECTOR_MODE_P(mode) || maybe_gt(GET_MODE_SIZE(mode), 16))
      return true;
  }
  return false;
}

bool has_vector_live_across_call() {
  df_analyze();
  auto_bitmap live;
  basic_block block;
  rtx_insn *instruction;
  FOR_EACH_BB_FN (block, cfun) {
    bitmap_copy(live, DF_LR_OUT(block));
    FOR_BB_INSNS_REVERSE(block, instruction) {
      if (CALL_P(instruction) && has_vector_register(live))
        return true;
      df_simulate_one_insn_backwards(block, instruction, live);
    }
  }
  return false;
}

} // namespace

bool is_skipped_in_clones(std::string_view pass_name) {
  return std::count(std::begin(skipped_passes), std::end(skipped_passes), pass_name);
}

RtlRestrictions::RtlRestrictions() {
  register_callback(restrictions_callback_name, PLUGIN_PASS_EXECUTION, on_pass_execution, this);
}

RtlRestrictions::~RtlRestrictions() {
  unregister_callback(restrictions_callback_name, PLUGIN_PASS_EXECUTION);
}

void RtlRestrictions::start_clone(tree decl) {
  clone_uid = DECL_UID(decl);
  executed_passes.clear();
}

void RtlRestrictions::on_pass_execution(void *pass_data, void *restrictions) {
  auto *self = static_cast<RtlRestrictions *>(restrictions);
  auto *pass = static_cast<opt_pass *>(pass_data);
  if (pass->type != RTL_PASS || !cfun || DECL_UID(cfun->decl) != self->clone_uid)
    return;
  std::string_view name = pass->name ? pass->name : "";
  self->executed_passes.emplace(name);
  // RTL expansion recomputes alignment and emits block copies, so this runs on its result, once
  // "vregs" has made every instruction valid.
  if (name == "into_cfglayout" && !STRICT_ALIGNMENT)
    make_accesses_unaligned();
  // Without caller saves, a vector that is live across a call stays in memory. Other clones keep
  // caller saves for their scalars.
  if (name == "ira" && has_vector_live_across_call())
    self->saved_caller_saves = std::exchange(flag_caller_saves, 0);
  else if (name != "reload" && self->saved_caller_saves)
    flag_caller_saves = *std::exchange(self->saved_caller_saves, std::nullopt);
}

} // namespace cloneprune
