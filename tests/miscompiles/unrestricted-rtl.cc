// A second plugin that undoes cloneprune's restrictions on RTL passes.
#include "gcc-plugin.h"

#include "tree-pass.h"

int plugin_is_GPL_compatible;

static void remove_restrictions(void *, void *) {
  unregister_callback("cloneprune-rtl", PLUGIN_PASS_EXECUTION);
}

// cloneprune skips these passes by their names.
static void rename_skipped_pass(void *, void *) {
  for (const char *name : {"early_ra", "late_combine", "ldp_fusion", "rnreg", "web"})
    if (current_pass->name && !strcmp(current_pass->name, name))
      current_pass->name = concat("renamed_", name, nullptr);
}

int plugin_init(plugin_name_args *info, plugin_gcc_version *) {
  register_callback(info->base_name, PLUGIN_ALL_IPA_PASSES_END, remove_restrictions, nullptr);
  register_callback(info->base_name, PLUGIN_OVERRIDE_GATE, rename_skipped_pass, nullptr);
  return 0;
}
