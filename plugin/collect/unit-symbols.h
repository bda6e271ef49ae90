// The functions of the current compilation, by which a plan recognizes it. A file name alone is
// ambiguous: two directories can share it, and libtool compiles a file twice.
#pragma once
#include "formats/text.h"

namespace cloneprune {

// Removes the suffixes of GCC's copies, which depend on the compiler: f.isra.0.part.1 gives f.
string get_base_symbol(const string &symbol);

// Returns the base symbols of the current function's aliases, and of the functions inlined into it.
std::set<string> list_absorbed_functions();

// Construct after inlining is decided.
class UnitSymbols {
public:
  UnitSymbols();

  // Returns a digest of the compiler, the options and the symbols, which an edit inside a function
  // rarely changes. It is followed by the samples, each after a "-".
  string compute_id() const;
  // A sample is the digest of a base symbol. An ID has the smallest ones, so that most remain when
  // functions are added or removed (MinHash).
  static string compute_sample(const string &symbol);
  static std::set<string> parse_samples(const string &id);

  bool has_symbol(const string &symbol) const { return symbols.count(symbol); }
  bool has_sample(const string &sample) const { return samples.count(sample); }
  bool has_base_symbol(const string &symbol) const {
    return base_symbols.count(get_base_symbol(symbol));
  }

  // True if this is one of several partitions of a link, and so lacks some of its functions.
  bool is_partial = false;

private:
  std::set<string> symbols, base_symbols, samples;
  string function_options;
};

} // namespace cloneprune
