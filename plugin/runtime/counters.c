/* The runtime of a counting build: maps a shared file over the counters, so the counts of all
   processes add up and survive any kind of exit. Without the file, the counters stay private.

   toolchain/tuning.py compiles this to assembly, and modes/counting.cc defines both symbols. */

#include "tuning-system.h"

extern HIDDEN const char TUNING_path[];
extern HIDDEN char __cloneprune_counters[];

__attribute__((used)) static void TUNING_start(void) {
  map_file(TUNING_path, __cloneprune_counters);
}
