// The outermost frame of a kernel, whose stored values may be the tensors of a launch.

#include "compile/lower.hpp"

#include <algorithm>
#include <cstring>

#include "compile/frame.hpp"
#include "devices/jit/launch.hpp"
#include "kernel/passes.hpp"

namespace cotan::detail {
namespace {

using ir::Value;
using Role = ir::Buffer::Role;
using Argument = LoweredKernel::Argument;

template <class T>
T element_at(const std::byte* data, int64_t offset) {
  T x;
  std::memcpy(&x, data + offset * static_cast<int64_t>(sizeof x), sizeof x);
  return x;
}

// Of a tensor on the host.
Value literal_at(ir::Builder& builder, const std::byte* data, DType dtype, int64_t offset) {
  switch (dtype) {
    case DType::boolean: return builder.truth(element_at<bool>(data, offset));
    case DType::i32: return builder.literal(dtype, element_at<std::int32_t>(data, offset));
    case DType::i64: return builder.integer(element_at<int64_t>(data, offset));
    case DType::f32: return builder.number(dtype, element_at<float>(data, offset));
    case DType::f64: return builder.number(dtype, element_at<double>(data, offset));
    default: break;
  }
  const Value real = literal_at(builder, data, real_dtype(dtype), 2 * offset);
  return apply(MapFn::make_complex, real,
               literal_at(builder, data, real_dtype(dtype), 2 * offset + 1));
}

class KernelLowering final : public KernelContext {
 public:
  KernelLowering(const Dataflow& flow, const Segment& segment, Dataflows& others)
      : KernelContext(others), frame_(*this, flow, Nesting::kernel), segment_(segment) {}

  LoweredKernel run() && {
    for (int k = 0; k < length(segment_.inputs); ++k)
      frame_.bind(segment_.inputs[k], add(Role::input, segment_.inputs[k], {.input = k}));
    result_.starts.resize(segment_.outputs.size());
    for (int k = 0; k < length(segment_.outputs); ++k)
      frame_.bind(segment_.outputs[k], add(Role::output, segment_.outputs[k], {.output = k}));
    if (segment_.has_grid) {
      for (const Member& member : segment_.stages[0].members) {
        join_if_reduced(member);
        note_repeated(member);
      }
    }
    frame_.run(segment_.stages, segment_.has_grid);
    return finish();
  }

  LoweredKernel run_whole() && {
    const Dataflow& flow = frame_.flow;
    for (int k = 0; k < length(segment_.inputs); ++k)
      frame_.bind(segment_.inputs[k], add(Role::input, segment_.inputs[k], {.input = k}));
    // A root writes straight into the first output that it is. The others are copies.
    std::vector<std::pair<int, Tile>> copies;
    for (int k = 0; k < length(segment_.outputs); ++k) {
      const int slot = segment_.outputs[k];
      const bool is_direct =
          flow.maker(slot) >= 0 && !flow.is_inlined(slot) && !tiles_.contains(slot);
      const Tile tile = add(Role::output, slot, {.output = k});
      if (is_direct) frame_.bind(slot, tile);
      if (!is_direct) copies.emplace_back(slot, tile);
    }
    result_.arguments.push_back({.output = length(segment_.outputs)});
    const int flag = builder.add_buffer({Role::output, DType::boolean, 1});

    // Nothing moves ahead of a guard, so no loop holds values from both sides of one.
    for (const Stage& stage : segment_.stages) {
      stage.kind == Stage::Kind::library
          ? emit_guard(flow.program.instructions[stage.members[0].root], flag)
          : frame_.run({stage});
    }
    for (const std::pair<int, Tile>& copy : copies) {
      const Shape& shape = shape_at(flow.program, copy.first);
      if (contains(shape, 0)) continue;
      for_each_free(builder, shape, MultiIndex(shape.size(), Value()), false,
                    [&](const MultiIndex& index) {
                      copy.second.store(index, frame_.read(copy.first, index));
                    });
    }
    return finish();
  }

  Source constant(const Tensor& x) override {
    // A literal's zeros and ones drop out. Past this size, a table would only lengthen the code.
    constexpr int64_t kMostLiterals = 1024;
    const bool is_uniform = has_one_value(x);
    const Tensor host = is_uniform                       ? strided_view(x, {}, {}).to(Device::cpu())
                        : node(x).count <= kMostLiterals ? x.to(Device::cpu())
                                                         : Tensor();
    return [this, x, host, is_uniform](const MultiIndex& index, Value mask) {
      int64_t offset = 0;
      bool is_known = host.defined();
      for (int axis = 0; axis < length(index) && is_known && !is_uniform; ++axis) {
        const int64_t position = index[axis].integer().value_or(-1);
        is_known = position >= 0 && position < dims(x)[axis];
        offset += position * node(host).strides[axis];
      }
      return is_known ? literal_at(builder, node(host).data, node(x).dtype, offset)
                      : tile_of(x).load(index, mask);
    };
  }

 private:
  LoweredKernel finish() {
    ir::Kernel kernel = std::move(builder).finish();
    for (const auto& [buffer, fn] : joined_) kernel.buffers[buffer].joined = fn;
    ir::remove_dead_code(kernel);
    const bool has_regions = std::ranges::any_of(kernel.nodes, &ir::Node::has_regions);
    result_.kernel = has_regions ? ir::simplify(kernel) : std::move(kernel);
    return std::move(result_);
  }

  void emit_guard(const Instruction& guard, int flag) {
    const int slot = guard.operands[0];
    const Value zero = builder.integer(0);
    const Value x = frame_.read(slot, MultiIndex(shape_at(frame_.flow.program, slot).size(), zero));
    builder.when(x != builder.literal(x.dtype(), guard.attrs.mode), [&] {
      builder.store(flag, zero, builder.truth(true));
      builder.fail_if(builder.truth(true));
    });
  }

  Tile add(Role role, int slot, Argument argument) {
    const Spec& spec = frame_.flow.program.slots[slot].spec;
    const DType dtype = role == Role::output && is_joined(slot)
                            ? frame_.accumulator_dtype(frame_.flow.maker(slot))
                            : spec.dtype;
    result_.arguments.push_back(std::move(argument));
    const int buffer = builder.add_buffer({role, dtype, element_count(spec.shape)});
    return tiles_[slot] =
               Tile::dense(builder, buffer, spec.shape, MultiIndex(spec.shape.size(), Value()));
  }

  // Whether the grid's loop reduces into it.
  bool is_joined(int slot) const {
    return segment_.has_grid &&
           std::ranges::any_of(segment_.stages[0].members, [&](const Member& member) {
             return member.root == frame_.flow.maker(slot) &&
                    is_reduced(frame_.flow[member.root].grid, member.axes[0]);
           });
  }

  void join_if_reduced(const Member& member) {
    const Program& program = frame_.flow.program;
    const Instruction& at = program.instructions[member.root];
    const OpGrid& grid = frame_.flow[member.root].grid;
    if (!is_reduced(grid, member.axes[0])) return;
    const ReduceFn fn = grid.combine.value_or(ReduceFn::sum);
    const Tile& tile = tiles_.at(at.results[0]);
    frame_.accumulate_in(member.root, tile);
    joined_.emplace_back(tile.buffer, fn);

    Argument& start = result_.starts[result_.arguments[tile.buffer].output];
    if (grid.form != OpGrid::Form::update) {
      const Spec& spec = program.slots[at.results[0]].spec;
      start.constant = jit::neutral_element(fn, spec.dtype).to(spec.device);
    } else if (const int slot = at.operands[0]; program.slots[slot].constant.defined()) {
      start.constant = program.slots[slot].constant;
    } else {
      start.input =
          static_cast<int>(std::ranges::find(segment_.inputs, slot) - segment_.inputs.begin());
    }
  }

  // A result has all of a stage's axes or none, since they have merged.
  void note_repeated(const Member& member) {
    const OpGrid& grid = frame_.flow[member.root].grid;
    if (is_reduced(grid, member.axes[0])) return;
    const Slots& results = frame_.flow.program.instructions[member.root].results;
    for (int k = 0; k < length(results); ++k) {
      const auto tile = tiles_.find(results[k]);
      if (tile != tiles_.end() && grid.axes[member.axes[0]].results[k] < 0)
        result_.repeated.push_back(tile->second.buffer);
    }
  }

  // A constant keeps its strides. Its buffer begins at its lowest address.
  const Tile& tile_of(const Tensor& x) {
    const auto [entry, is_new] = constants_.try_emplace(Access::pointer(x));
    if (!is_new) return entry->second;
    int64_t lowest = 0, highest = 0;
    for (int axis = 0; axis < rank(x); ++axis)
      (node(x).strides[axis] < 0 ? lowest : highest) += (dims(x)[axis] - 1) * node(x).strides[axis];
    const int64_t size = highest - lowest + 1;
    result_.arguments.push_back({.constant = strided_view(x, {size}, {1}, lowest)});
    return entry->second = {builder.add_buffer({Role::input, node(x).dtype, size}),
                            builder.integer(-lowest), node(x).strides};
  }

  Frame frame_;
  const Segment& segment_;
  LoweredKernel result_;
  std::map<int, Tile> tiles_;  // by slot
  std::map<const Counted*, Tile> constants_;
  std::vector<std::pair<int, ReduceFn>> joined_;
};

}  // namespace

LoweredKernel lower(const Dataflow& flow, const Segment& segment, Dataflows& others) {
  return KernelLowering(flow, segment, others).run();
}

LoweredKernel lower_whole(const Dataflow& flow, Dataflows& others) {
  std::vector<Member> members;
  for (const int root : flow.roots) members.push_back({root});
  const Segment all{.stages = fuse(flow, members, Nesting::kernel),
                    .inputs = flow.program.inputs,
                    .outputs = flow.program.outputs};
  return KernelLowering(flow, all, others).run_whole();
}

}  // namespace cotan::detail
