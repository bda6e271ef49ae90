// The plugin's entry point: checks the compiler and the arguments, and registers the passes.
#include "built-with.h"
#include "compilation.h"

__attribute__((visibility("default"))) int plugin_is_GPL_compatible;

namespace cloneprune {

namespace {

using ModeCallback = void (Mode::*)();

// A pass that invokes `callback` on each mode, and never runs if `callback` is null. A leading "*"
// in `name` disables its dump.
template <class PassBase> class CallbackPass : public PassBase {
public:
  CallbackPass(opt_pass_type type, const char *name, Compilation &compilation,
               ModeCallback callback)
      : PassBase({type, name, OPTGROUP_NONE, TV_NONE, 0, 0, 0, 0, 0}, g), compilation(compilation),
        callback(callback) {}

  bool gate(function *) override { return callback && !seen_error(); }

  unsigned execute(function *) override {
    compilation.call_modes(callback);
    return std::exchange(compilation.discard_function, false) ? TODO_discard_function : 0;
  }

private:
  Compilation &compilation;
  ModeCallback callback;
};

void insert_pass(const char *plugin, opt_pass *pass, pass_positioning_ops position_kind,
                 const char *reference_pass, int instance = 1) {
  register_pass_info pass_info = {pass, reference_pass, instance, position_kind};
  register_callback(plugin, PLUGIN_PASS_MANAGER_SETUP, nullptr, &pass_info);
}

// GCC 16 runs targetclone twice; the second run expands target_clones.
int find_last_target_clone_pass() {
  int number = 0;
  for (opt_pass *pass = g->get_passes()->all_small_ipa_passes; pass; pass = pass->next)
    if (strcmp(pass->name, "targetclone") == 0)
      number = pass->static_pass_number;
  return number;
}

void register_passes(const char *plugin, Compilation &compilation) {
  auto make_ipa_pass = [&](const char *name, ModeCallback callback) {
    return new CallbackPass<simple_ipa_opt_pass>(SIMPLE_IPA_PASS, name, compilation, callback);
  };
  auto make_gimple_pass = [&](const char *name, ModeCallback callback) {
    return new CallbackPass<gimple_opt_pass>(GIMPLE_PASS, name, compilation, callback);
  };
  auto make_rtl_pass = [&](const char *name, ModeCallback callback) {
    return new CallbackPass<rtl_opt_pass>(RTL_PASS, name, compilation, callback);
  };
  const auto before = PASS_POS_INSERT_BEFORE, after = PASS_POS_INSERT_AFTER;
  // The last point at which target_clones is only an attribute, and can be edited.
  insert_pass(plugin, make_ipa_pass("*cloneprune-prune", &Mode::on_before_target_clones), before,
              "targetclone", find_last_target_clone_pass());
  // Every version and dispatcher exists, and none has been merged or removed.
  insert_pass(plugin, make_ipa_pass("*cloneprune-versions", &Mode::on_after_target_clones), after,
              "targetclone", find_last_target_clone_pass());
  // Inlining is decided, and no function is compiled yet. Under -flto this is at link time.
  insert_pass(plugin, make_ipa_pass("*cloneprune-auto", &Mode::on_after_inlining), before,
              "simdclone");
  // Inner loops whose trip count becomes constant here can be unrolled before vectorization.
  insert_pass(plugin, make_gimple_pass("*cloneprune-arguments", &Mode::on_before_early_unrolling),
              before, "cunrolli");
  // Loop invariants are hoisted, and GCC is about to version loops for strides in elements.
  insert_pass(plugin, make_gimple_pass("*cloneprune-strides", &Mode::on_before_loop_versioning),
              before, "lversion");
  // Scalar code is optimized, and a clone's first snapshot is yet to be taken.
  insert_pass(plugin, make_gimple_pass("*cloneprune-fuse", &Mode::on_before_loop_passes), before,
              "loopinit");
  // The vectorizer's effect on each loop is found by comparing the loops before and after it.
  insert_pass(plugin, make_gimple_pass("*cloneprune-loops", &Mode::on_before_vectorizing), before,
              "vect");
  insert_pass(plugin, make_gimple_pass("*cloneprune-factors", &Mode::on_after_vectorizing), after,
              "vect");
  // The first pass after both the loop vectorizer and the SLP vectorizer.
  insert_pass(plugin, make_gimple_pass("*cloneprune-vectors", &Mode::on_after_slp_vectorizing),
              after, "veclower2");
  // Versions first differ in the late GIMPLE passes.
  insert_pass(plugin, make_gimple_pass("*cloneprune-gimple", &Mode::on_after_gimple), after,
              "optimized");
  // The code is nearly final, and no data that outlives the function refers to it yet.
  insert_pass(plugin, make_rtl_pass("*cloneprune-choose", &Mode::on_before_debug_info), before,
              "vartrack");
  // Some versions differ only in the instructions that "final" prints.
  insert_pass(plugin, make_rtl_pass("*cloneprune-start", &Mode::on_before_final), before, "final");
  insert_pass(plugin, make_rtl_pass("*cloneprune-end", &Mode::on_after_final), after, "final");
  // This pass only owns the dump file. If it ran, GCC would dump every function's body there.
  opt_pass *dump_pass = make_gimple_pass("cloneprune", nullptr);
  insert_pass(plugin, dump_pass, after, "optimized");
  compilation.results.attach_dump_pass(dump_pass);
}

// GCC's own check also compares install paths, which differ in a relocated toolchain.
string format_gcc_identity(const plugin_gcc_version &version) {
  string identity = string(version.basever) + " " + version.datestamp;
  for (const string &argument : split_string(version.configuration_arguments, " "))
    if (startswith(argument.c_str(), "--target="))
      identity += " " + argument.substr(strlen("--target="));
  return identity;
}

template <ModeCallback callback> void call_modes(void *, void *compilation) {
  static_cast<Compilation *>(compilation)->call_modes(callback);
}

void send_heartbeat(void *, void *compilation) {
  static_cast<Compilation *>(compilation)->forked_compile.send_heartbeat();
}

void override_gate(void *gate_status, void *user_data) {
  auto &compilation = *static_cast<Compilation *>(user_data);
  compilation.gate_status = *static_cast<bool *>(gate_status);
  compilation.call_modes(&Mode::override_gate);
  *static_cast<bool *>(gate_status) = compilation.gate_status;
}

void finish_unit(void *, void *compilation) {
  if (seen_error())
    return;
  static_cast<Compilation *>(compilation)->call_modes(&Mode::finish_unit);
  static_cast<Compilation *>(compilation)->results.write_outputs();
}

} // namespace

} // namespace cloneprune

__attribute__((visibility("default"))) int plugin_init(plugin_name_args *plugin,
                                                       plugin_gcc_version *version) {
  using namespace cloneprune;
  if (format_gcc_identity(*version) != format_gcc_identity(gcc_version)) {
    // Uses fprintf, as even the diagnostics ABI may differ in another GCC.
    fprintf(stderr,
            "cloneprune: this plugin was built for another GCC (%s), not this one (%s); "
            "get new flags with 'cloneprune flags --cc COMPILER'\n",
            format_gcc_identity(gcc_version).c_str(), format_gcc_identity(*version).c_str());
    return 1;
  }
  const char *name = plugin->base_name;
  std::optional<Options> options = Options::parse_command_line(name);
  if (!options)
    return 1;
  // Never freed: the callbacks use it until the compiler exits.
  auto *compilation = new Compilation(*options);
  if (!compilation->create_modes())
    return 1;
  // annobin disables itself beside a plugin that has no version.
  static plugin_info description = {built_with::version, "see 'cloneprune flags --help'"};
  register_callback(name, PLUGIN_INFO, nullptr, &description);
  register_passes(name, *compilation);
  register_callback(name, PLUGIN_PASS_EXECUTION, send_heartbeat, compilation);
  register_callback(name, PLUGIN_OVERRIDE_GATE, override_gate, compilation);
  register_callback(name, PLUGIN_ALL_PASSES_START, call_modes<&Mode::start_function>, compilation);
  register_callback(name, PLUGIN_ALL_PASSES_END, call_modes<&Mode::finish_function>, compilation);
  register_callback(name, PLUGIN_FINISH_UNIT, finish_unit, compilation);
  return 0;
}
