// The Python backend process: receives records and sends replies over a socket, with no files.
#pragma once
#include "child.h"
#include "options.h"

namespace cloneprune {

// Returns a complete record. `stage` is "versions" or "clones".
string make_record(const Options &options, const char *stage, const string &sections);
// Wraps `sections` as a continuation of the record that the backend has already received.
string make_record_continuation(const string &sections);

// The backend process runs for the lifetime of this object.
class Backend {
public:
  explicit Backend(const Options &options);
  ChildResult send_request(const string &record);

private:
  ChildProcess child;
};

} // namespace cloneprune
