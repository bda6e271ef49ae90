// Serializes GIMPLE operands independently of GCC's numbering.
//
// An operand becomes a shape, with a "_" placeholder for each leaf, and a list of leaves. Operands
// with equal text are equivalent. A tree that cannot be serialized exactly sets `unknown`.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Appends a constant `size`; "x" and the size per 16 bytes of SVE register if it is scalable; or
// "?" if it is unknown.
void append_size(string &out, tree size);
void append_type(string &out, tree type);
string format_type(tree type);
string format_attributes(tree attributes);

// The numbering of a function's SSA names and local variables, which can persist across passes.
struct PersistentNames {
  // Clears the numbers of released SSA names, whose versions GCC will reuse. Call before each pass.
  void clear_released_names(function *fn);

  // Indexed by SSA version; 0 if unnumbered.
  vector<int> registers;
  int register_count = 0;
  // Keyed by DECL_UID.
  std::unordered_map<unsigned, int> locals;
};

class OperandWriter {
public:
  // `block_numbers` maps GCC's block indices to serialized ones. If `fn` is null, only constants
  // can be written.
  OperandWriter(function *fn, const vector<int> *block_numbers,
                PersistentNames *persistent_names = nullptr);

  void write_tree(tree operand);
  void write_leaf_text(const string &text);
  // Appends the serialized name of the SSA name, variable or constant `leaf` to `out`.
  void append_leaf(string &out, tree leaf);
  void start_statement();

  string shape;
  string leaves;
  // The tree code name of an operand that could not be serialized, or null.
  const char *unknown = nullptr;
  // The local variables, in order of first use.
  vector<tree> locals;
  std::set<tree> globals;
  // All variables in memory, keyed by serialized name.
  std::map<string, tree> variables;

private:
  void append_register(string &out, tree name);
  void append_variable(string &out, tree decl);
  bool append_constant(string &out, tree constant);
  void write_access_details(tree reference);
  void write_constructor(tree constructor);

  function *fn;
  const vector<int> *block_numbers;
  PersistentNames default_names;
  PersistentNames &names;
  std::unordered_map<tree, string> variable_names;
};

// Returns the initializer of a read-only `variable`, or "" if it is absent or unknown.
string format_constant_initializer(tree variable);

} // namespace cloneprune
