// Finds the multiversioned functions of a file. A version set is one function with all its
// versions.
#pragma once
#include "recorder.h"

namespace cloneprune {

struct VersionSet {
  // The default version, if the file has it. Valid until the passes after targetclone, which may
  // remove it.
  cgraph_node *node;
  // The default version's name before targetclone, which plans refer to.
  string symbol;
  string source_name;
  location_t location;
  // True for target_clones; false for explicit versions, which the source defines separately.
  bool is_cloned;
  // Other translation units may depend on this definition.
  bool is_exported;
  // Empty if the code cannot be serialized. `fingerprint` starts with the digests of the compiler
  // and the options; `legacy_fingerprint` is that of plan format 2.
  string fingerprint = "", legacy_fingerprint = "";
};

// Returns the version sets with a version defined in this file. Call before targetclone.
vector<VersionSet> find_version_sets();
void fingerprint_version_sets(vector<VersionSet> &version_sets);

// Returns the targets in the target_clones attribute of `decl`.
vector<string> parse_target_clones(tree decl);
size_t count_variants(const VersionSet &version_set);
// Both stages of a profile-guided build must have the same versions, or the profile does not match.
bool is_profile_guided();

// Whether `node` is an explicit version, or GCC's copy of one.
bool is_explicit_version(cgraph_node *node);
// Returns all versions of `node`, starting with `node`, which is normally the default version.
vector<cgraph_node *> get_versions(cgraph_node *node);
// These three functions return null if no such node exists.
cgraph_node *get_dispatcher(cgraph_node *version);
cgraph_node *get_resolver(cgraph_node *dispatcher);
// Matches only a version that has a GIMPLE body.
cgraph_node *find_version(cgraph_node *node, const string &target);
// Returns the target as the attribute spells it, such as "default" or "arch=x86-64-v3".
string get_version_target(cgraph_node *version);

// Records each version set's dispatcher, versions and dispatch order. Call right after targetclone.
void record_version_sets(Recorder &recorder, const vector<VersionSet> &version_sets);
// Requests from `recorder` every body that a verdict can depend on. Call after the IPA passes.
void request_version_bodies(Recorder &recorder);

} // namespace cloneprune
