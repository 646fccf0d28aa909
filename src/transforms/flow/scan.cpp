// scan and iterate. scan_sweep.cpp has their reverse rule.

#include "transforms/flow/scan.hpp"

#include <algorithm>

#include "ad/finite_check.hpp"
#include "devices/copies.hpp"
#include "transforms/flow/buffers.hpp"
#include "transforms/flow/loop_body.hpp"

namespace cotan::detail {
namespace {

Spec stacked(Spec item, int64_t steps) {
  item.shape.insert(item.shape.begin(), steps);
  return item;
}

/// x(position) for a plain tensor, with less to check.
Tensor item_at(In stack, int64_t position) {
  const Node& whole = node(stack);
  return strided_view(stack, Shape(whole.shape.begin() + 1, whole.shape.end()),
                      Dims(whole.strides.begin() + 1, whole.strides.end()),
                      position * whole.strides[0]);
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
    const auto [active, has_tangent] =
        Dependence(loop.programs[0], Dependence::Of::derivatives, loop.carries)
            .downstream(defined_among(dx));
    const Flags in_carries = part_of(active, 0, loop.carries),
                in_xs = part_of(active, loop.carries, loop.sliced);
    Flags outputs = has_tangent;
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
    const TensorList dy = spread(Inputs(results).subspan(loop.carries), outputs);
    return loop.steps == 0 ? dy : spread(selected(dy, has_tangent), has_tangent);
  }

  TensorList vjp(const Site& site, Inputs dy) const override { return scan_cotangents(site, dy); }

  Saves saves(std::span<const Spec* const> /*active*/) const override {
    return {Saves::kAll, true};
  }

  TensorList batch(const Batch& batch) const override {
    const Scan& loop = batch.attrs.object_as<Scan>();
    const Dependence::Reach batched = differing_in(loop.programs[0], batch, loop.carries);
    TensorList operands = as_list(batch.x);
    for (int k = 0; k < loop.carries + loop.sliced; ++k) {
      if (batched.inputs[k])
        operands[k] = k < loop.carries ? batch.leading(k) : moveaxis(operands[k], 0, 1);
    }
    const Parts x(loop, operands);
    const auto step = [&](const TensorList& inputs) {
      return over_lanes([&](const TensorList& at) { return loop.call(0, at); },
                        concatenated({inputs, x.shared}), batched);
    };
    TensorList results = traced_scan("scan", step, as_list(x.carries), as_list(x.xs), loop.steps,
                                     {loop.reversed, loop.checkpointed});
    for (std::size_t k = loop.carries; k < results.size(); ++k) {
      if (batched.outputs[k]) results[k] = moveaxis(results[k], 1, 0);
    }
    return results;
  }
};
constinit const FlowOps<ScanOp> scan_ops("scan");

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

// Only a trace can tell the shapes of the ys.
TensorList scan_of_no_steps(const char* caller, FlatFunction step, TensorList carries,
                            const TensorList& xs) {
  const Program body = trace_whole_body(caller, step, carries, item_specs(xs)).program;
  for (std::size_t k = carries.size(); k < body.outputs.size(); ++k)
    carries.push_back(zeros_for(stacked(body.slots[body.outputs[k]].spec, 0)));
  return carries;
}

}  // namespace

Specs item_specs(Inputs xs) {
  Specs items = specs_of(xs);
  for (Spec& item : items) item.shape.erase(item.shape.begin());
  return items;
}

TensorList items_at(Inputs xs, int64_t position) {
  TensorList items;
  for (const Tensor& x : xs) items.push_back(x(position));
  return items;
}

TensorList Scan::execute(TensorList& operands, RunProgram run_program) const {
  const Specs outputs = output_specs(0);
  TensorList inputs = operands, stacks;
  for (int k = carries; k < length(outputs); ++k)
    stacks.push_back(allocate(stacked(outputs[k], steps)));

  // A large output is best written straight into its stack. So is a carry that the next step will
  // stack. By stack: that carry, or the number of carries.
  SmallVector<int, 4> carried;
  const Slots& given = programs[0].inputs;
  for (int k = carries; k < length(outputs); ++k) {
    carried.push_back(static_cast<int>(
        std::find(given.begin(), given.begin() + carries, programs[0].outputs[k]) - given.begin()));
  }
  TensorList places(outputs.size(), Tensor());

  for (int64_t count = 0; count < steps; ++count) {
    const int64_t position = reversed ? steps - 1 - count : count;
    for (int k = 0; k < length(stacks); ++k) {
      if (!is_large(outputs[carries + k])) continue;
      if (carried[k] == carries) {
        places[carries + k] = item_at(stacks[k], position);
      } else {
        places[carried[k]] =
            count + 1 < steps ? item_at(stacks[k], position + (reversed ? -1 : 1)) : Tensor();
      }
    }
    for (int k = 0; k < carries; ++k) inputs[k] = std::move(operands[k]);
    for (int k = carries; k < length(operands); ++k)
      inputs[k] = k < carries + sliced ? item_at(operands[k], position) : operands[k];
    TensorList next = run_program(0, inputs, places);
    TensorList misplaced, items;
    for (int k = 0; k < length(stacks); ++k) {
      Tensor place = item_at(stacks[k], position);
      if (node(next[carries + k]).data == node(place).data && node(next[carries + k]).dense)
        continue;
      misplaced.push_back(std::move(next[carries + k]));
      items.push_back(std::move(place));
    }
    copy_each(misplaced, items);
    std::move(next.begin(), next.begin() + carries, operands.begin());
  }
  return concatenated({Inputs(operands).first(carries), stacks});
}

TensorList traced_scan(const char* caller, FlatFunction step, TensorList carries,
                       const TensorList& xs, int64_t steps, LoopOptions options) {
  std::vector<Trace> body;
  body.push_back(trace_body(caller, step, carries, item_specs(xs)));
  Program& program = body[0].program;
  TensorList operands = concatenated({carries, xs});
  const FixedCarries fixed(program, length(carries));
  fixed.move_back(program.inputs, operands.size());
  fixed.move_back(operands, operands.size());
  fixed.drop_outputs(program);
  const std::size_t result_count = program.outputs.size();

  const Ref<Scan> loop = make_ref<Scan>();
  loop->kind = Flow::Kind::scan;
  loop->carries = fixed.others();
  loop->sliced = length(xs);
  loop->steps = steps;
  loop->reversed = options.reverse;
  loop->checkpointed = options.checkpoint;
  // Stacking the carries now spares the reverse rule a run of its own.
  loop->has_history = !options.checkpoint &&
                      (std::ranges::any_of(operands, is_on_a_tape) ||
                       std::ranges::any_of(body[0].captures, is_on_a_tape)) &&
                      !any_set(buffers_of(program, loop->carries));
  if (loop->has_history)
    program.outputs.append(program.inputs.begin(), program.inputs.begin() + loop->carries);
  loop->adopt(std::move(body), operands);
  const TensorList results = scan_ops(loop, operands);
  return fixed.restored(Inputs(results).first(result_count), carries);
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
  const bool traces = is_tracing() || (options.checkpoint && !checking_finite);
  if (*steps == 0 && (traces || !xs.empty())) return scan_of_no_steps(caller, step, init, xs);
  return traces ? traced_scan(caller, step, init, xs, *steps, options)
                : eager_scan(caller, step, init, xs, *steps, options.reverse);
}

}  // namespace cotan::detail
