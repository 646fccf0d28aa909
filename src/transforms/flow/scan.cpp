// scan and iterate. Reverse mode stacks the carries, and a second scan runs back over them,
// recomputing each step under a tape.

#include <algorithm>

#include "ad/finite_check.hpp"
#include "transforms/flow/flow.hpp"

namespace cotan::detail {
namespace {

// A checkpointed loop keeps this many carries at each level of its recursion.
constexpr int64_t kBlocks = 16;

Spec stacked(Spec item, int64_t steps) {
  item.shape.insert(item.shape.begin(), steps);
  return item;
}

TensorList items_at(Inputs xs, int64_t position) {
  TensorList items;
  for (const Tensor& x : xs) items.push_back(x(position));
  return items;
}

/// The same for one plain tensor, with less to check.
Tensor item_at(In stack, int64_t position) {
  const Node& whole = node(stack);
  return strided_view(stack, Shape(whole.shape.begin() + 1, whole.shape.end()),
                      Dims(whole.strides.begin() + 1, whole.strides.end()),
                      position * whole.strides[0]);
}

class Scan final : public Flow {
 public:
  TensorList drive(Inputs operands, Runner runner) const override {
    const Specs outputs = output_specs(0);
    TensorList state(operands.begin(), operands.end()), stacks;
    for (int k = carries; k < length(outputs); ++k)
      stacks.push_back(allocate(stacked(outputs[k], steps)));
    for (int64_t count = 0; count < steps; ++count) {
      const int64_t position = reversed ? steps - 1 - count : count;
      for (int k = carries; k < carries + sliced; ++k) state[k] = item_at(operands[k], position);
      TensorList next = runner(0, state);
      for (int k = 0; k < length(stacks); ++k)
        find_backend(stacks[k].device(), stacks[k].dtype())
            ->copy(next[carries + k], item_at(stacks[k], position));
      std::move(next.begin(), next.begin() + carries, state.begin());
    }
    return concatenated({Inputs(state).first(carries), stacks});
  }
  Ref<const ControlFlow> with_body(Program&& body, int carry_count,
                                   int sliced_count) const override {
    const Ref<Scan> loop = make_ref<Scan>();
    loop->kind = kind;
    loop->carries = carry_count;
    loop->sliced = sliced_count;
    loop->steps = steps;
    loop->reversed = reversed;
    loop->checkpointed = checkpointed;
    TensorList no_captures;
    loop->adopt({Trace{std::move(body), {}}}, no_captures);
    return loop;
  }
  bool equals(const AttrObject& other) const override {
    return Flow::equals(other) && checkpointed == static_cast<const Scan&>(other).checkpointed;
  }

  bool checkpointed = false;
  bool has_history = false;  // the last stacks are the carries as each step received them
};

// An application's operands, or anything that goes with them, by role.
struct Parts {
  Parts(const Scan& loop, Inputs all)
      : carries(all.first(loop.carries)),
        xs(all.subspan(loop.carries, loop.sliced)),
        shared(all.subspan(loop.carries + loop.sliced)) {}
  Inputs carries, xs, shared;
};

// The same loop as an outer one over kBlocks checkpointed inner ones, and then the steps left over.
TensorList in_blocks(const Scan& loop, const TensorList& operands) {
  const Parts x(loop, operands);
  const int64_t block = loop.steps / kBlocks, spare = loop.steps % kBlocks;
  const int64_t blocks_from = loop.reversed ? spare : 0,
                spare_from = loop.reversed ? 0 : loop.steps - spare;
  const auto step = [&](const TensorList& inputs) {
    return loop.call(0, concatenated({inputs, x.shared}));
  };
  const auto inner = [&](const TensorList& inputs) {
    return traced_scan("scan", step, as_list(Inputs(inputs).first(loop.carries)),
                       as_list(Inputs(inputs).subspan(loop.carries)), block, {loop.reversed, true});
  };
  TensorList blocked, left_over;
  for (const Tensor& items : x.xs) {
    Shape shape = dims(items);
    shape[0] = block;
    blocked.push_back(reshape(slice_along(items, 0, blocks_from, blocks_from + kBlocks * block),
                              joined({kBlocks}, shape)));
    left_over.push_back(slice_along(items, 0, spare_from, spare_from + spare));
  }
  const TensorList most =
      traced_scan("scan", inner, as_list(x.carries), blocked, kBlocks, {.reverse = loop.reversed});
  TensorList results = traced_scan("scan", step, as_list(Inputs(most).first(loop.carries)),
                                   left_over, spare, {.reverse = loop.reversed});
  for (std::size_t k = loop.carries; k < results.size(); ++k) {
    Shape shape = dims(results[k]);
    shape[0] = kBlocks * block;
    const Tensor whole = reshape(most[k], shape);
    results[k] =
        loop.reversed ? concatenate({results[k], whole}) : concatenate({whole, results[k]});
  }
  return results;
}

class ScanOp final : public FlowOp {
 public:
  using FlowOp::FlowOp;

  Specs infer(Inputs /*x*/, const Attrs& attrs) const override {
    const Scan& loop = attrs.object_as<Scan>();
    Specs results = loop.output_specs(0);
    for (int k = loop.carries; k < length(results); ++k)
      results[k] = stacked(results[k], loop.steps);
    return results;
  }

  TensorList jvp(const Site& site, Inputs dx) const override {
    const Scan& loop = site.attrs.object_as<Scan>();
    const Flags active = with_active_carries(loop.programs[0], defined_among(dx), loop.carries);
    const Flags in_carries = part_of(active, 0, loop.carries),
                in_xs = part_of(active, loop.carries, loop.sliced);
    Flags outputs = active_outputs(loop.programs[0], active);
    std::ranges::copy(in_carries, outputs.begin());
    const Parts x(loop, site.x), d(loop, dx);
    const TensorList carry_tangents = instantiated(d.carries, x.carries, in_carries);

    const auto step = [&](const TensorList& inputs) {
      ListReader in(inputs);
      const Inputs carries = in.take(loop.carries), d_carries = in.take(carry_tangents.size()),
                   items = in.take(loop.sliced);
      const TensorList all = with_tangents(
          [&](const TensorList& at) { return loop.call(0, at); },
          concatenated({carries, items, x.shared}),
          concatenated({spread(d_carries, in_carries), spread(in.rest(), in_xs), d.shared}),
          outputs);
      return concatenated({Inputs(all).first(loop.carries), Inputs(all).subspan(outputs.size())});
    };
    const TensorList results = traced_scan("scan", step, concatenated({x.carries, carry_tangents}),
                                           concatenated({x.xs, selected(d.xs, in_xs)}), loop.steps,
                                           {loop.reversed, loop.checkpointed});
    return spread(Inputs(results).subspan(loop.carries), outputs);
  }

  TensorList vjp(const Site& site, Inputs dy) const override {
    const Scan& loop = site.attrs.object_as<Scan>();
    if (loop.checkpointed && loop.steps > 2 * kBlocks) {
      const Flags needed = needed_at(site);
      return spread(cotangents_of([&](const TensorList& at) { return in_blocks(loop, at); },
                                  as_list(site.x), needed, as_list(dy)),
                    needed);
    }
    const Flags active = with_active_carries(loop.programs[0], needed_at(site), loop.carries);
    const Parts x(loop, site.x);
    const Flags in_carries = part_of(active, 0, loop.carries),
                in_xs = part_of(active, loop.carries, loop.sliced);
    const Flags in_shared = part_of(active, loop.carries + loop.sliced, x.shared.size());
    const Inputs d_stacks = dy.subspan(loop.carries);
    const TensorList last = instantiated(dy.first(loop.carries), x.carries, in_carries),
                     totals = instantiated({}, x.shared, in_shared);

    // It carries the cotangents of the carries, and the running sums of those of the shared
    // tensors.
    const auto step_back = [&](const TensorList& inputs) {
      ListReader in(inputs);
      const Inputs d_next = in.take(last.size()), so_far = in.take(totals.size()),
                   state = in.take(loop.carries + loop.sliced);
      const TensorList all = cotangents_of(
          [&](const TensorList& at) { return loop.call(0, at); }, concatenated({state, x.shared}),
          active,
          concatenated({spread(d_next, in_carries), spread(in.rest(), defined_among(d_stacks))}));
      ListReader out(all);
      const Inputs d_carries = out.take(last.size()),
                   d_items = out.take(all.size() - last.size() - totals.size());
      TensorList sums = as_list(so_far);
      for (std::size_t k = 0; k < sums.size(); ++k) sums[k] = sums[k] + out.rest()[k];
      return concatenated({d_carries, sums, d_items});
    };
    const TensorList results = traced_scan(
        "scan", step_back, concatenated({last, totals}),
        concatenated({history_of(loop, site), x.xs, selected(d_stacks, defined_among(d_stacks))}),
        loop.steps, {.reverse = !loop.reversed});
    ListReader out(results);
    const Inputs d_carries = out.take(last.size()), d_shared = out.take(totals.size());
    return concatenated(
        {spread(d_carries, in_carries), spread(out.rest(), in_xs), spread(d_shared, in_shared)});
  }

  Saves saves(std::span<const Spec* const> /*active*/) const override {
    return {Saves::kAll, true};
  }

  TensorList batch(const Batch& batch) const override {
    const Scan& loop = batch.attrs.object_as<Scan>();
    Flags batched(batch.batched.begin(), batch.batched.end());
    TensorList operands = as_list(batch.x);
    for (int k = 0; k < loop.carries; ++k) {
      operands[k] = batch.leading(k);
      batched[k] = true;
    }
    for (int k = loop.carries; k < loop.carries + loop.sliced; ++k) {
      if (batched[k]) operands[k] = moveaxis(operands[k], 0, 1);
    }
    const Parts x(loop, operands);
    const auto step = [&](const TensorList& inputs) {
      return over_lanes([&](const TensorList& at) { return loop.call(0, at); },
                        concatenated({inputs, x.shared}), batched);
    };
    TensorList results = traced_scan("scan", step, as_list(x.carries), as_list(x.xs), loop.steps,
                                     {loop.reversed, loop.checkpointed});
    for (std::size_t k = loop.carries; k < results.size(); ++k)
      results[k] = moveaxis(results[k], 1, 0);
    return results;
  }

 private:
  static TensorList history_of(const Scan& loop, const Site& site) {
    if (loop.has_history) return as_list(site.y.last(loop.carries));
    const Parts x(loop, site.x);
    const auto step = [&](const TensorList& inputs) {
      TensorList next = loop.call(0, concatenated({inputs, x.shared}));
      next.resize(loop.carries);
      return concatenated({next, Inputs(inputs).first(loop.carries)});
    };
    const TensorList results = traced_scan("scan", step, as_list(x.carries), as_list(x.xs),
                                           loop.steps, {.reverse = loop.reversed});
    return as_list(Inputs(results).last(loop.carries));
  }
};
constinit const FlowOps<ScanOp> scan_ops("scan");

bool is_on_a_tape(In x) {
  const Level* level = level_of(x);
  if (level == nullptr || level->kind == Level::Kind::trace) return false;
  return (level->live() && level->differentiates() && !node(x).tangent.defined()) ||
         is_on_a_tape(node(x).inner);
}

TensorList eager_scan(const char* caller, FlatFunction step, TensorList carries,
                      const TensorList& xs, int64_t steps, bool reversed) {
  std::vector<Tensors> stacks;
  for (int64_t count = 0; count < steps; ++count) {
    TensorList outputs =
        carried(caller, carries,
                step(concatenated({carries, items_at(xs, reversed ? steps - 1 - count : count)})));
    if (count > 0 && outputs.size() != carries.size() + stacks.size())
      throw_different_trees(caller);
    stacks.resize(outputs.size() - carries.size());
    for (std::size_t k = 0; k < stacks.size(); ++k)
      stacks[k].push_back(std::move(outputs[carries.size() + k]));
    outputs.resize(carries.size());
    carries = std::move(outputs);
  }
  for (Tensors& items : stacks) {
    if (reversed) std::ranges::reverse(items);
    carries.push_back(stack(items));
  }
  return carries;
}

}  // namespace

TensorList traced_scan(const char* caller, FlatFunction step, TensorList carries,
                       const TensorList& xs, int64_t steps, LoopOptions options) {
  Specs items = specs_of(xs);
  for (Spec& item : items) item.shape.erase(item.shape.begin());
  std::vector<Trace> body;
  body.push_back(trace_body(caller, step, carries, items));
  Program& program = body[0].program;
  TensorList operands = concatenated({carries, xs});
  const std::size_t result_count = program.outputs.size();

  const Ref<Scan> loop = make_ref<Scan>();
  loop->kind = Flow::Kind::scan;
  loop->carries = length(carries);
  loop->sliced = length(xs);
  loop->steps = steps;
  loop->reversed = options.reverse;
  loop->checkpointed = options.checkpoint;
  // Stacking the carries now spares the reverse rule a run of its own.
  loop->has_history = !options.checkpoint && (std::ranges::any_of(operands, is_on_a_tape) ||
                                              std::ranges::any_of(body[0].captures, is_on_a_tape));
  if (loop->has_history)
    program.outputs.append(program.inputs.begin(), program.inputs.begin() + loop->carries);
  loop->adopt(std::move(body), operands);
  TensorList results = scan_ops(loop, operands);
  results.resize(result_count);
  return results;
}

TensorList scan_leaves(const char* caller, FlatFunction step, const TensorList& init,
                       const TensorList& xs, std::optional<int64_t> steps, LoopOptions options) {
  for (const Tensor& x : xs) {
    if (rank(x) == 0 || dims(x)[0] != dims(xs[0])[0]) {
      fail<ShapeError>(
          "scan: every leaf of xs needs a first axis of one length, but there are the shapes ",
          dims(xs[0]), " and ", dims(x));
    }
    steps = dims(x)[0];
  }
  if (!steps) fail<ShapeError>("scan: xs holds no tensor, so it has no length; use iterate");
  if (*steps < 0) fail<ShapeError>(caller, ": the number of steps is ", *steps);
  options.checkpoint |= inside_checkpoint();
  // Only a trace can tell the shapes of the ys of no steps.
  const bool traces =
      is_tracing() || (options.checkpoint && !checking_finite) || (*steps == 0 && !xs.empty());
  return traces ? traced_scan(caller, step, init, xs, *steps, options)
                : eager_scan(caller, step, init, xs, *steps, options.reverse);
}

}  // namespace cotan::detail
