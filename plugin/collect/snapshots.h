// Snapshots of a function's GIMPLE before the loop and vector passes, after them, and before RTL
// expansion, which the backend interprets and compares (docs/checking.md). SSA names and variables
// keep their numbers in all three.
#pragma once
#include "locations.h"
#include "operands.h"

namespace cloneprune {

class Snapshots {
public:
  // Registers a pass-execution callback for the lifetime of the object.
  explicit Snapshots(Locations &locations);
  ~Snapshots();

  // Call before the first pass on `decl`.
  void track_function(tree decl);
  // Returns the tracked function's record sections. Call after RTL expansion.
  string take_sections();

private:
  static void on_pass_execution(void *pass, void *snapshots);
  void handle_pass(const string &name);
  void take_snapshot(const char *stage);
  void add_section(const char *stage, const char *part, const string &rows);

  Locations &locations;

  struct State {
    unsigned function = 0;
    int snapshot_count = 0;
    string last_pass, sections;
    PersistentNames names;
  } state;
};

} // namespace cloneprune
