#include "version-sets.h"
#include "arch/arch.h"
#include "command-line.h"
#include "fingerprint.h"

namespace cloneprune {

namespace {

bool has_target_clones(cgraph_node *node) {
  return lookup_attribute("target_clones", DECL_ATTRIBUTES(node->decl));
}

// An inline function is not exported: each file that uses it has its own copy.
bool is_exported(cgraph_node *node) {
  return TREE_PUBLIC(node->decl) && (!DECL_COMDAT(node->decl) || node->forced_by_abi);
}

bool is_default_version(cgraph_node *version) {
  return get_version_target(version) == "default";
}

// The leader is the default version, or the oldest version if GCC removed an unused declaration of
// the default.
bool is_explicit_set_leader(cgraph_node *node) {
  if (!DECL_FUNCTION_VERSIONED(node->decl) || node->dispatcher_function ||
      !node->function_version())
    return false;
  bool defines_variant = false;
  for (cgraph_node *version : get_versions(node)) {
    if (!is_default_version(node) &&
        (is_default_version(version) || version->get_uid() < node->get_uid()))
      return false;
    defines_variant |= version->definition && !is_default_version(version);
  }
  return defines_variant;
}

// Counts the `versions` that the dispatcher always tests after `version`. Equal ranks are
// unordered.
int compute_dispatch_rank(cgraph_node *version, const vector<cgraph_node *> &versions) {
  if (is_default_version(version))
    return 0;
  return 1 + std::count_if(versions.begin(), versions.end(), [&](cgraph_node *other) {
           return other != version && !is_default_version(other) &&
                  targetm.compare_version_priority(version->decl, other->decl) > 0;
         });
}

// Whether link-time optimization could inline code or propagate constants into `version`.
bool may_change_at_link_time(cgraph_node *version) {
  if (version->indirect_calls)
    return true;
  for (cgraph_edge *call = version->callees; call; call = call->next_callee) {
    cgraph_node *callee = call->callee;
    bool is_never_inlined = fndecl_built_in_p(callee->decl) || callee->dispatcher_function ||
                            (callee->definition && DECL_UNINLINABLE(callee->decl));
    if (!is_never_inlined)
      return true;
  }
  // LTO may prove a public variable constant, and then optimize its uses.
  ipa_ref *reference;
  for (unsigned i = 0; version->iterate_reference(i, reference); i++)
    if (TREE_PUBLIC(reference->referred->decl) && VAR_P(reference->referred->decl) &&
        reference->use != IPA_REF_STORE)
      return true;
  return false;
}

// GCC 16 binds a call to an explicit version according to the caller's versions, and may then
// inline it.
bool may_bind_explicit_version(cgraph_node *clone) {
  for (cgraph_edge *call = clone->callees; call; call = call->next_callee)
    if (is_explicit_version(call->callee))
      return !compat::calls_follow_equal_targets;
  return false;
}

// On AArch64, GCC 16 binds a call between clones by target implication, which bypasses symbol
// interposition. Removing a clone of the caller or the callee could change that binding.
bool has_interposable_binding(cgraph_node *clone) {
  if (compat::calls_follow_equal_targets || arch::version_attribute == string("target"))
    return false;
  vector<cgraph_node *> members = get_versions(clone);
  if (cgraph_node *dispatcher = get_dispatcher(clone))
    members.push_back(dispatcher);
  auto may_be_bound = [](cgraph_edge *call) {
    cgraph_node *entry =
        call->callee->dispatcher_function ? call->callee : get_dispatcher(call->callee);
    return DECL_FUNCTION_VERSIONED(call->caller->decl) && entry && flag_shlib &&
           TREE_PUBLIC(entry->decl) && DECL_VISIBILITY(entry->decl) == VISIBILITY_DEFAULT;
  };
  for (cgraph_node *member : members) {
    for (cgraph_edge *call = member->callees; call; call = call->next_callee)
      if (may_be_bound(call))
        return true;
    for (cgraph_edge *call = member->callers; call; call = call->next_caller)
      if (may_be_bound(call))
        return true;
  }
  return false;
}

// Returns the conditions that can prevent the removal of `version`, separated by spaces.
string format_hazards(const VersionSet &version_set, cgraph_node *version) {
  const std::pair<bool, const char *> conditions[] = {
      {is_profile_guided(), "profile"},
      {flag_lto && may_change_at_link_time(version), "link-time"},
      {flag_lto && version_set.is_cloned && version_set.is_exported, "link-time-export"},
      {!version_set.is_cloned && DECL_WEAK(version->decl) && !DECL_COMDAT(version->decl), "weak"},
      {!version_set.is_cloned && DECL_COMDAT(version->decl), "inline"},
      {version_set.is_cloned && may_bind_explicit_version(version), "binds-written"},
      {version_set.is_cloned && has_interposable_binding(version), "binds-exported"},
  };
  vector<string> hazards;
  for (auto [condition, hazard] : conditions)
    if (condition)
      hazards.push_back(hazard);
  return join_strings(hazards, " ");
}

void request_with_merged_bodies(Recorder &recorder, cgraph_node *node) {
  for (;;) {
    cgraph_node *target = node->ultimate_alias_target();
    if (target != node)
      recorder.add_sections(
          format_section({"alias", get_symbol_name(node), get_symbol_name(target)}));
    if (!target->has_gimple_body_p() || target->inlined_to || DECL_EXTERNAL(target->decl) ||
        recorder.is_requested(target->decl))
      return;
    recorder.request_function(target);
    // Identical code folding reduces a function to a single call of its equivalent.
    if (!target->icf_merged || !target->callees || target->callees->next_callee)
      return;
    node = target->callees->callee;
    if (node->dispatcher_function || !node->ultimate_alias_target()->icf_merged)
      return;
  }
}

} // namespace

vector<VersionSet> find_version_sets() {
  vector<VersionSet> version_sets;
  cgraph_node *node;
  FOR_EACH_FUNCTION (node) {
    bool is_cloned = node->definition && !node->alias && has_target_clones(node) &&
                     !DECL_FUNCTION_VERSIONED(node->decl);
    if (is_cloned || is_explicit_set_leader(node))
      version_sets.push_back({node, get_symbol_name(node), get_source_name(node->decl),
                              DECL_SOURCE_LOCATION(node->decl), is_cloned, is_exported(node)});
  }
  std::sort(version_sets.begin(), version_sets.end(),
            [](const VersionSet &a, const VersionSet &b) { return a.node->order < b.node->order; });
  return version_sets;
}

void fingerprint_version_sets(vector<VersionSet> &version_sets) {
  ReachabilityFingerprints fingerprints;
  string settings = format_compiler_version() + format_command_line();
  string legacy_settings = format_legacy_settings();
  for (VersionSet &version_set : version_sets) {
    string code = fingerprints.compute_fingerprint(get_versions(version_set.node));
    if (code.empty())
      continue;
    Provenance provenance = compute_provenance(version_set.node->decl);
    version_set.fingerprint = join_strings(
        {provenance.compiler, provenance.options, compute_digest(settings + code)}, ".");
    version_set.legacy_fingerprint = compute_digest(legacy_settings + code);
  }
}

vector<string> parse_target_clones(tree decl) {
  vector<string> targets;
  tree attribute = lookup_attribute("target_clones", DECL_ATTRIBUTES(decl));
  for (tree list = attribute ? TREE_VALUE(attribute) : NULL_TREE; list; list = TREE_CHAIN(list))
    for (const char *start = TREE_STRING_POINTER(TREE_VALUE(list)), *end;; start = end + 1) {
      end = strchrnul(start, ',');
      targets.emplace_back(start, end);
      if (!*end)
        break;
    }
  return targets;
}

size_t count_variants(const VersionSet &version_set) {
  return (version_set.is_cloned ? parse_target_clones(version_set.node->decl).size()
                                : get_versions(version_set.node).size()) -
         1;
}

bool is_profile_guided() {
  return profile_arc_flag || flag_branch_probabilities || flag_auto_profile;
}

bool is_explicit_version(cgraph_node *node) {
  cgraph_node *origin = cgraph_node::get(DECL_ORIGIN(node->decl));
  return DECL_FUNCTION_VERSIONED(node->decl) && !node->dispatcher_function &&
         !compat::is_target_clone(node) && !(origin && compat::is_target_clone(origin));
}

vector<cgraph_node *> get_versions(cgraph_node *node) {
  vector<cgraph_node *> versions = {node};
  cgraph_function_version_info *info = node->function_version();
  while (info && info->prev)
    info = info->prev;
  for (; info; info = info->next)
    if (info->this_node != node && !info->this_node->dispatcher_function)
      versions.push_back(info->this_node);
  return versions;
}

cgraph_node *get_dispatcher(cgraph_node *version) {
  cgraph_function_version_info *info = version->function_version();
  return info && info->dispatcher_resolver ? cgraph_node::get(info->dispatcher_resolver) : nullptr;
}

cgraph_node *get_resolver(cgraph_node *dispatcher) {
  return dispatcher && dispatcher->alias && dispatcher->analyzed ? dispatcher->get_alias_target()
                                                                 : nullptr;
}

cgraph_node *find_version(cgraph_node *node, const string &target) {
  for (cgraph_node *version : get_versions(node))
    if (get_version_target(version) == target && version->has_gimple_body_p())
      return version;
  return nullptr;
}

string get_version_target(cgraph_node *version) {
  tree attribute = lookup_attribute(arch::version_attribute, DECL_ATTRIBUTES(version->decl));
  if (!attribute)
    return "default";
  vector<string> parts;
  for (tree list = TREE_VALUE(attribute); list; list = TREE_CHAIN(list))
    parts.push_back(TREE_STRING_POINTER(TREE_VALUE(list)));
  return escape_field(join_strings(parts, ","));
}

void record_version_sets(Recorder &recorder, const vector<VersionSet> &version_sets) {
  for (const VersionSet &version_set : version_sets) {
    vector<cgraph_node *> versions = get_versions(version_set.node);
    if (versions.size() < 2 && is_default_version(version_set.node))
      continue;
    string rows, location = recorder.locations.format_location(version_set.location);
    if (!is_default_version(version_set.node))
      rows = format_row({escape_field("its default version"), "default", "0", ""});
    for (cgraph_node *version : versions)
      rows += format_row({get_symbol_name(version), get_version_target(version),
                          std::to_string(compute_dispatch_rank(version, versions)),
                          format_hazards(version_set, version)});
    cgraph_node *dispatcher = get_dispatcher(version_set.node);
    recorder.add_sections(
        format_section({"family", version_set.symbol, version_set.source_name, location,
                        version_set.is_cloned ? "cloned" : "written",
                        dispatcher ? get_symbol_name(dispatcher) : "", version_set.fingerprint},
                       rows));
  }
}

// GCC's later copies of a version, such as f.avx2.constprop.0, keep DECL_FUNCTION_VERSIONED.
void request_version_bodies(Recorder &recorder) {
  cgraph_node *node;
  FOR_EACH_DEFINED_FUNCTION (node)
    if (DECL_FUNCTION_VERSIONED(node->decl) && !node->dispatcher_function && !node->inlined_to)
      request_with_merged_bodies(recorder, node);
}

} // namespace cloneprune
