#include "plan.h"

namespace cloneprune {

namespace {

constexpr size_t cpu_word_count = 5;
constexpr int plan_version = 3;

bool is_plain_token(const string &token) {
  return std::all_of(token.begin(), token.end(), [](char character) {
    return ISALNUM(character) || strchr("_.+-,", character);
  });
}

// Each line parser returns the expected syntax on error, or null if the line is valid.
const char *parse_target(vector<string> tokens, Plan &plan) {
  const char *expected = "target NAME SUFFIX CPU-BITS FEATURES";
  // Format 1 also lists the values of CLONEPRUNE_CPU that allow the target.
  if (plan.version == 1 && tokens.size() == 6)
    tokens.erase(tokens.begin() + 4);
  if (tokens.size() != 5 || !std::all_of(tokens.begin(), tokens.end(), is_plain_token))
    return expected;
  CloneTarget target = {tokens[1], tokens[2], {}, split_string(tokens[4], ","), tokens};
  for (const string &bits : split_string(tokens[3], ","))
    target.cpu_bits.push_back(strtoul(bits.c_str(), nullptr, 16));
  if (target.cpu_bits.size() != cpu_word_count)
    return expected;
  if (!plan.find_target(target.name))
    plan.targets.push_back(target);
  return nullptr;
}

// `entry` has only its unit, line number and tokens.
Entry parse_common_fields(Entry entry) {
  entry.function = entry.tokens[1];
  entry.target = entry.tokens[2];
  entry.fingerprint = entry.tokens[3];
  if (vector<string> parts = split_string(entry.fingerprint, "."); parts.size() == 4) {
    entry.provenance = {parts[0], parts[1], parts[2]};
    entry.fingerprint = parts[3];
  }
  return entry;
}

const char *parse_removal(const Entry &line, Plan &plan) {
  const vector<string> &tokens = line.tokens;
  bool is_sharing = tokens[0] == "share";
  if (tokens.size() != 6)
    return is_sharing ? "share FUNCTION TARGET FINGERPRINT SIBLING VARIANT"
                      : "prune FUNCTION TARGET FINGERPRINT REPLACEMENT VARIANT";
  plan.removals.emplace(tokens[1],
                        Removal{parse_common_fields(line), tokens[4], tokens[5], is_sharing});
  return nullptr;
}

bool add_to_recipe(const string &token, Recipe &recipe) {
  recipe.text += token + ' ';
  if (token == "contract")
    recipe.may_contract = true;
  else if (token == "fuse-early")
    recipe.contracts_early = true;
  else if (token == "rolled")
    recipe.keeps_epilogues_rolled = true;
  else if (token == "vzeroupper")
    recipe.clears_upper_halves = true;
  else if (token == "relaxed-fp")
    return true; // Only the backend reads this token.
  else if (token == "unit-strides")
    recipe.versions_byte_strides = true;
  else if (token == "reassociate")
    recipe.reassociates_reductions = true;
  else if (int index, value; sscanf(token.c_str(), "arg%d=%d", &index, &value) == 2)
    recipe.constant_arguments[index] = value;
  else if (startswith(token.c_str(), "inline="))
    recipe.inlined_callees.insert(token.substr(strlen("inline=")));
  else if (startswith(token.c_str(), "branches="))
    for (const string &item : split_string(token.substr(strlen("branches=")), ","))
      recipe.branch_weights[item.substr(0, item.find(':'))] = item.substr(item.find(':') + 1);
  else if (startswith(token.c_str(), "no-"))
    recipe.disabled_features.push_back(token.substr(strlen("no-")));
  else if (startswith(token.c_str(), "scalar="))
    recipe.scalar_loops.push_back(atoi(token.c_str() + strlen("scalar=")));
  else if (startswith(token.c_str(), "stack="))
    recipe.max_stack_growth_bytes = atoi(token.c_str() + strlen("stack="));
  else if (startswith(token.c_str(), "-m"))
    recipe.target_options.push_back(token.substr(strlen("-m")));
  else if (token[0] == '-')
    recipe.options.push_back(token);
  else
    return false;
  return true;
}

const char *parse_clone(const Entry &line, Plan &plan) {
  const vector<string> &tokens = line.tokens;
  const char *expected = "clone FUNCTION TARGET FINGERPRINT [entry] [RECIPE...]";
  if (tokens.size() < 4)
    return expected;
  if (!plan.find_target(tokens[2]))
    return "a target that an earlier line defines";
  CloneEntry entry = {parse_common_fields(line), {}, false, ""};
  for (const string &token : vector(tokens.begin() + 4, tokens.end()))
    if (token == "entry")
      entry.has_entry_test = true;
    else if (startswith(token.c_str(), "as="))
      entry.recipe_name = token.substr(strlen("as="));
    else if (!startswith(token.c_str(), "cost=") && !startswith(token.c_str(), "machine=") &&
             !add_to_recipe(token, entry.recipe))
      return expected;
  plan.clones.emplace(entry.function, entry);
  return nullptr;
}

// A unit line sets `line.unit` for the lines that follow.
const char *parse_line(Entry &line, Plan &plan) {
  const vector<string> &tokens = line.tokens;
  if (tokens[0] == "target")
    return parse_target(tokens, plan);
  if (tokens[0] == "prune" || tokens[0] == "share")
    return parse_removal(line, plan);
  if (tokens[0] == "clone")
    return parse_clone(line, plan);
  if (tokens[0] != "unit" || tokens.size() < 2 || tokens.size() > 3)
    return "a unit, target, prune, share or clone line";
  line.unit = {tokens[1], tokens.size() == 3 ? tokens[2] : ""};
  plan.units.insert(line.unit);
  return nullptr;
}

string parse_heading(const vector<string> &tokens, Plan &plan) {
  string latest = std::to_string(plan_version);
  if (tokens.size() != 3 || tokens[0] != "cloneprune" || tokens[1] != "plan")
    return "not a plan: expected \"cloneprune plan " + latest + "\"";
  for (plan.version = 1; plan.version <= plan_version; plan.version++)
    if (tokens[2] == std::to_string(plan.version))
      return "";
  return "plan format " + tokens[2] + " is newer than the format " + latest +
         " that this cloneprune reads; upgrade cloneprune";
}

} // namespace

bool CloneTarget::implies_target(const CloneTarget &other) const {
  return std::equal(
      cpu_bits.begin(), cpu_bits.end(), other.cpu_bits.begin(),
      [](unsigned long available, unsigned long required) { return !(required & ~available); });
}

const CloneTarget *Plan::find_target(const string &name) const {
  for (const CloneTarget &target : targets)
    if (target.name == name)
      return &target;
  return nullptr;
}

string parse_plan(const string &text, Plan &plan) {
  Entry line;
  size_t start = startswith(text.c_str(), "\xEF\xBB\xBF") ? 3 : 0;
  for (line.line_number = 1; start < text.size(); line.line_number++) {
    size_t end = std::min(text.find_first_of("\r\n", start), text.size());
    string line_text = text.substr(start, end - start);
    start = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
    line.tokens = split_string(line_text.substr(0, line_text.find('#')), " \t");
    if (line.tokens.empty())
      continue;
    string error_message;
    if (!plan.version)
      error_message = parse_heading(line.tokens, plan);
    else if (const char *expected = parse_line(line, plan))
      error_message = string("expected ") + expected;
    if (!error_message.empty())
      return "line " + std::to_string(line.line_number) + ": " + error_message;
  }
  return plan.version ? "" : parse_heading({}, plan);
}

} // namespace cloneprune
