#include "vector-statistics.h"
#include "gimple-body.h"

namespace cloneprune {

namespace {

bool is_in_innermost_loop(basic_block block) {
  return loop_outer(block->loop_father) && !block->loop_father->inner;
}

bool has_scalar_access(basic_block block) {
  for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
       gsi_next(&iterator))
    if (gimple *access = gsi_stmt(iterator); gimple_assign_single_p(access) &&
                                             gimple_vuse(access) && !gimple_clobber_p(access) &&
                                             !VECTOR_TYPE_P(TREE_TYPE(gimple_get_lhs(access))))
      return true;
  return false;
}

} // namespace

void VectorStatistics::start_function() {
  *this = {};
  basic_block block;
  FOR_EACH_BB_FN (block, cfun)
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator)) {
      if (!affects_code(gsi_stmt(iterator)))
        continue;
      location_t location = LOCATION_LOCUS(gimple_location(gsi_stmt(iterator)));
      dynamic_counts[location] += get_block_frequency(block, cfun);
      if (is_in_innermost_loop(block))
        loop_counts[source_loops[location] = block->loop_father->num] +=
            get_block_frequency(block, cfun);
    }
}

string VectorStatistics::build_section() {
  long counts[2][2] = {};
  double vectorized_count = 0, vector_loop_count = 0;
  basic_block block;
  FOR_EACH_BB_FN (block, cfun) {
    bool is_innermost = is_in_innermost_loop(block);
    bool is_vector_loop = is_innermost && !has_scalar_access(block);
    for (gimple_stmt_iterator iterator = gsi_start_bb(block); !gsi_end_p(iterator);
         gsi_next(&iterator))
      if (tree result = gimple_get_lhs(gsi_stmt(iterator));
          result && VECTOR_TYPE_P(TREE_TYPE(result))) {
        counts[!is_innermost][gimple_assign_single_p(gsi_stmt(iterator))]++;
        if (location_t location = LOCATION_LOCUS(gimple_location(gsi_stmt(iterator)))) {
          vectorized_count += std::exchange(dynamic_counts[location], 0);
          if (is_vector_loop)
            vector_loop_count += std::exchange(loop_counts[source_loops[location]], 0);
        }
      }
  }
  vector<string> heading = {"vectors"};
  for (const auto &region_counts : counts)
    for (long count : region_counts)
      heading.push_back(std::to_string(count));
  heading.insert(heading.end(), {format_real(vectorized_count), format_real(vector_loop_count),
                                 std::to_string(count_statements(cfun))});
  return format_section(heading);
}

} // namespace cloneprune
