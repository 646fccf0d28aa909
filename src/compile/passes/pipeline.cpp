#include "compile/passes/pipeline.hpp"

#include "compile/passes/chunking.hpp"
#include "compile/passes/cse.hpp"
#include "compile/passes/dead_code.hpp"
#include "compile/passes/expand.hpp"
#include "compile/passes/merge_scatters.hpp"
#include "compile/passes/part_examples.hpp"
#include "compile/passes/product_sums.hpp"
#include "compile/passes/scan_passes.hpp"
#include "compile/passes/updates.hpp"
#include "ir/control_flow.hpp"
#include "ir/standalone.hpp"
#include "ops/scratch.hpp"

namespace cotan::detail {

Program simplified(Program program) {
  merge_repeats(program);
  drop_dead_code(program);
  return without_unused_slots(std::move(program));
}

const Program& PassCache::optimized(const Program& program) {
  if (const auto known = optimized_.find(&program); known != optimized_.end()) return known->second;
  Program whole = simplified(expand_composites(program));
  detach_scratch(whole);
  // A sub-program that is a key here must not die, and leave its address to another.
  for (const Instruction& instruction : whole.instructions) {
    if (control_flow_of(instruction) != nullptr) held_.push_back(instruction.attrs.object);
  }
  improve_scans(whole, *this);
  // Standalone code has no lanes, no threads and no library to arrange the work for.
  if (!is_standalone()) {
    part_examples(whole);
    merge_product_sums(whole);
  }
  merge_scatters(whole);
  if (!is_standalone()) run_in_chunks(whole);
  whole = simplified(std::move(whole));
  clear_way_for_updates(whole);
  return optimized_[&program] = std::move(whole);
}

}  // namespace cotan::detail
