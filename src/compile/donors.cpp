#include "compile/donors.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using Kind = ir::Node::Kind;

// A smaller tensor is in the nearest cache anyway.
constexpr int64_t kFewestElements = 512;

/// A load or store.
struct Touch {
  const ir::Region* region;
  int position;
  ir::Id offset;
};

void collect(const ir::Kernel& kernel, const ir::Region& region,
             std::vector<std::vector<Touch>>& touches) {
  for (int position = 0; position < length(region); ++position) {
    const ir::Node& node = kernel[region[position]];
    collect(kernel, node.body, touches);
    collect(kernel, node.other, touches);
    if (node.buffer < 0 || node.kind == Kind::local) continue;
    const bool is_input = kernel.buffers[node.buffer].role == ir::Buffer::Role::input;
    if (is_input || node.kind == Kind::store)
      touches[node.buffer].push_back({&region, position, node.operands[0]});
  }
}

bool are_read_first(const std::vector<Touch>& loads, const std::vector<Touch>& stores) {
  return !loads.empty() && std::ranges::all_of(loads, [&](const Touch& load) {
    return std::ranges::any_of(stores, [&](const Touch& store) {
      return store.region == load.region && store.offset == load.offset &&
             store.position > load.position;
    });
  });
}

}  // namespace

std::vector<Slots> find_donors(const Dataflow& flow, const Segment& segment,
                               LoweredKernel& lowered) {
  ir::Kernel& kernel = lowered.kernel;
  std::vector<Slots> donors(segment.outputs.size());
  if (kernel.contains(Kind::fail_if)) return donors;
  std::vector<std::vector<Touch>> touches(kernel.buffers.size());
  collect(kernel, kernel.body, touches);

  // The inputs are the first buffers, and the outputs the next.
  for (int output = 0; output < length(donors); ++output) {
    const int slot = segment.outputs[output], buffer = length(segment.inputs) + output;
    const Spec& spec = flow.program.slots[slot].spec;
    // An overwritten integer could be an index, in a lane that is computed and then dropped.
    if (!is_inexact(spec.dtype) || element_count(spec.shape) < kFewestElements) continue;
    for (const int dead : segment.dead) {
      const auto input =
          static_cast<int>(std::ranges::find(segment.inputs, dead) - segment.inputs.begin());
      // A GPU reads the starts last, while it writes the joined outputs.
      const auto starts =
          std::ranges::count(lowered.starts, input, &LoweredKernel::Argument::input);
      const bool is_its_start =
          lowered.starts[output].input == input && starts == 1 && touches[input].empty();
      const bool is_elementwise = flow[flow.maker(slot)].grid.form == OpGrid::Form::element &&
                                  flow.program.slots[dead].spec == spec && starts == 0;
      if (is_its_start || (is_elementwise && are_read_first(touches[input], touches[buffer])))
        donors[output].push_back(input);
    }
    kernel.buffers[buffer].may_overwrite =
        !donors[output].empty() && !kernel.buffers[buffer].joined;
  }
  return donors;
}

}  // namespace cotan::detail
