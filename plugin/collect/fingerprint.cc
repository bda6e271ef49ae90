#include "fingerprint.h"
#include "command-line.h"
#include "details.h"
#include "gimple-body.h"
#include "machine-code.h"
#include "operands.h"
#include "version-sets.h"

namespace cloneprune {

namespace {

// format_attributes omits the target attributes, so that versions can be compared.
string format_target_attributes(tree decl) {
  string text;
  for (tree attribute = DECL_ATTRIBUTES(decl); attribute; attribute = TREE_CHAIN(attribute))
    if (startswith(IDENTIFIER_POINTER(get_attribute_name(attribute)), "target"))
      for (tree list = TREE_VALUE(attribute); list; list = TREE_CHAIN(list))
        if (TREE_CODE(TREE_VALUE(list)) == STRING_CST)
          text += format_row({TREE_STRING_POINTER(TREE_VALUE(list))});
  return text;
}

// This function and format_initializer return "" if their input cannot be serialized.
string hash_gimple(function *fn, bool includes_callees) {
  Locations unused;
  GimpleBody body = serialize_gimple(fn, unused);
  if (body.unknown)
    return "";
  bool is_explicit = is_explicit_version(cgraph_node::get(fn->decl));
  return compute_digest(format_target_attributes(fn->decl) + format_all_options(fn->decl) +
                        body.code + (is_explicit ? hash_assumptions(fn) : "") +
                        (includes_callees ? body.callees : ""));
}

string format_initializer(tree variable) {
  if (DECL_INITIAL(variable) == error_mark_node)
    return "";
  OperandWriter writer(nullptr, nullptr);
  writer.write_tree(DECL_INITIAL(variable));
  return writer.unknown ? "" : writer.shape + ' ' + writer.leaves;
}

string format_declaration(symtab_node *node) {
  tree decl = node->decl;
  string text =
      format_row({get_symbol_name(node), format_type(TREE_TYPE(decl)),
                  format_attributes(DECL_ATTRIBUTES(decl)),
                  format_attributes(TYPE_ATTRIBUTES(TREE_TYPE(decl))),
                  format_target_attributes(decl), node->get_section() ? node->get_section() : ""});
  for (long property : std::initializer_list<long>{
           node->definition, node->alias, node->externally_visible, node->force_output,
           node->get_availability(), TREE_PUBLIC(decl), DECL_EXTERNAL(decl), DECL_WEAK(decl),
           DECL_COMDAT(decl), DECL_VISIBILITY(decl), TREE_READONLY(decl), TREE_THIS_VOLATILE(decl),
           DECL_ALIGN(decl), VAR_P(decl) ? decl_tls_model(decl) : flags_from_decl_or_type(decl),
           !VAR_P(decl) && DECL_DECLARED_INLINE_P(decl), !VAR_P(decl) && DECL_UNINLINABLE(decl)})
    append_number(text += ' ', property);
  return text;
}

// A provenance only explains why an entry is stale, so its digests can be short.
string compute_short_digest(const string &text) {
  return compute_digest(text).substr(0, 4);
}

string format_removal(const Removal &entry) {
  return join_strings({entry.is_sharing ? "share" : "prune", entry.target, entry.replacement}, " ");
}

string format_clone_settings(const CloneTarget &target, const Recipe &recipe) {
  string text = format_row({target.suffix, join_strings(target.features, ","), recipe.text});
  for (unsigned long bits : target.cpu_bits)
    append_number(text += ' ', bits);
  return text;
}

// Returns the options of `recipe` that override one of `explicit_options`.
string format_overriding_options(const Recipe &recipe, const vector<string> &explicit_options) {
  string text;
  for (const string &option : recipe.options) {
    string name = option.substr(0, option.rfind('='));
    replace_all(name, "-fno-", "-f");
    if (std::count(explicit_options.begin(), explicit_options.end(), name))
      text += format_row({option});
  }
  return text;
}

} // namespace

Provenance compute_provenance(tree decl) {
  return {compute_short_digest(format_compiler_version()),
          compute_short_digest(format_command_line() + format_all_options(decl)), ""};
}

string compute_entry_digest(const Removal &entry) {
  return compute_short_digest(format_removal(entry));
}

string compute_entry_digest(const CloneTarget &target, const CloneEntry &entry) {
  return compute_short_digest(entry.function + '\t' + format_clone_settings(target, entry.recipe));
}

string compute_removal_fingerprint(const VersionSet &version_set, const Removal &entry) {
  const string &set_fingerprint =
      entry.has_format_2_fingerprint() ? version_set.legacy_fingerprint : version_set.fingerprint;
  return set_fingerprint.empty() ? ""
                                 : compute_digest(set_fingerprint + ' ' + format_removal(entry));
}

void CloneFingerprints::start_original(const FunctionSummary &summary) {
  Original &original = originals[get_symbol_name(current_function_decl)];
  // An explicit option that restates a default matters only to a recipe that overrides it.
  string rows;
  for (const string &row : split_string(summary.rows, "\n"))
    if (startswith(row.c_str(), "explicit\t"))
      original.explicit_options = split_string(row, "\t");
    else
      rows += row + '\n';
  if (string source = hash_gimple(cfun, true); !source.empty()) {
    source += format_row(summary.counts);
    original.source =
        compute_digest(format_compiler_version() + format_command_line() + source + rows);
    original.legacy_source = compute_digest(format_legacy_settings() + source + summary.rows);
  }
  original.provenance = compute_provenance(current_function_decl);
  original.may_recurse = summary.may_recurse;
  current = &original;
}

void CloneFingerprints::start_clone() {
  clone = {};
  current = &clone;
}

// A clone's recursive calls name the clone, whose name differs in a tuning build.
void CloneFingerprints::on_after_gimple() {
  if (current)
    current->gimple = hash_gimple(cfun, current != &clone);
}

void CloneFingerprints::on_after_prologue() {
  if (current)
    current->frame_bytes = compute_frame_bytes();
}

string CloneFingerprints::compute_source_fingerprint(const CloneTarget &target,
                                                     const CloneEntry &entry) const {
  auto original = originals.find(entry.function);
  if (original == originals.end() || original->second.source.empty())
    return "";
  string settings = '\t' + format_clone_settings(target, entry.recipe);
  for (const string &symbol : entry.recipe.inlined_callees)
    if (auto callee = originals.find(symbol); callee != originals.end())
      settings += format_row({callee->second.source, callee->second.gimple});
  if (entry.has_format_2_fingerprint())
    return compute_digest(original->second.legacy_source + settings);
  return compute_digest(original->second.source + settings +
                        format_overriding_options(entry.recipe, original->second.explicit_options));
}

string CloneFingerprints::compute_full_fingerprint(const CloneTarget &target,
                                                   const CloneEntry &entry) const {
  string source_fingerprint = compute_source_fingerprint(target, entry);
  if (source_fingerprint.empty() || clone.gimple.empty() ||
      originals.at(entry.function).gimple.empty())
    return "";
  const Original &original = originals.at(entry.function);
  bool is_guarded = entry.has_entry_test && entry.recipe.max_stack_growth_bytes;
  bool grows_stack =
      original.may_recurse && !is_guarded && clone.frame_bytes > original.frame_bytes;
  return source_fingerprint +
         compute_digest(format_row({original.gimple, clone.gimple, grows_stack ? "deeper" : ""}));
}

string CloneFingerprints::format_fingerprint(const CloneTarget &target,
                                             const CloneEntry &entry) const {
  string fingerprint = compute_full_fingerprint(target, entry);
  if (fingerprint.empty())
    return "";
  const Provenance &provenance = originals.at(entry.function).provenance;
  return join_strings(
      {provenance.compiler, provenance.options, compute_entry_digest(target, entry), fingerprint},
      ".");
}

ReachabilityFingerprints::Summary *ReachabilityFingerprints::get_summary(symtab_node *node) {
  return &summaries.try_emplace(node, Summary{0, {}, 0, node, false, false}).first->second;
}

void ReachabilityFingerprints::fill_summary(Summary &summary) {
  symtab_node *node = summary.node;
  auto *function = dyn_cast<cgraph_node *>(node);
  string contents = "none";
  if (!function)
    contents = format_initializer(node->decl);
  else if (function->has_gimple_body_p() && function->get_fun() && function->get_fun()->cfg)
    contents = hash_gimple(function->get_fun(), true);
  summary.is_filled = true;
  summary.is_readable = !contents.empty();
  summary.hash = strtoul(compute_digest(format_declaration(node) + contents).c_str(), nullptr, 16);

  ipa_ref *reference;
  for (unsigned i = 0; node->iterate_reference(i, reference); i++)
    summary.neighbours.push_back(get_summary(reference->referred));
  for (cgraph_edge *call = function ? function->callees : nullptr; call; call = call->next_callee)
    summary.neighbours.push_back(get_summary(call->callee));
  if (node->externally_visible || !node->definition)
    return;
  // GCC sees every use of a local symbol, and may propagate constants into it or specialize it.
  for (unsigned i = 0; node->iterate_referring(i, reference); i++)
    summary.neighbours.push_back(get_summary(reference->referring));
  for (cgraph_edge *call = function ? function->callers : nullptr; call; call = call->next_caller)
    summary.neighbours.push_back(get_summary(call->caller));
}

string ReachabilityFingerprints::compute_fingerprint(const vector<cgraph_node *> &roots) {
  traversal_count++;
  unsigned long hash_sum = 0;
  vector<Summary *> worklist;
  for (cgraph_node *root : roots)
    worklist.push_back(get_summary(root));
  while (!worklist.empty()) {
    Summary &summary = *worklist.back();
    worklist.pop_back();
    if (summary.last_traversal == traversal_count)
      continue;
    summary.last_traversal = traversal_count;
    if (!summary.is_filled)
      fill_summary(summary);
    if (!summary.is_readable)
      return "";
    hash_sum += summary.hash;
    worklist.insert(worklist.end(), summary.neighbours.begin(), summary.neighbours.end());
  }
  return std::to_string(hash_sum);
}

} // namespace cloneprune
