#include "transforms/flow/masking.hpp"

#include "ad/finite_check.hpp"
#include "ad/traced_value.hpp"
#include "ops/structure/view.hpp"
#include "transforms/flow/buffers.hpp"
#include "transforms/flow/scan.hpp"

namespace cotan::detail {
namespace {

using Kind = ControlFlow::Kind;

// Operands: `live`, and x. vmap turns it into x with a live example in place of each idle one, so
// no program keeps it.
class LiveExample final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[1])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override { return just(x[1]); }
  TensorList batch(const Batch& batch) const override {
    In live = batch.x[0], x = batch.x[1];
    if (!batch.batched[0] || !batch.batched[1]) return just(x);
    const Tensor lane = reshape(argmax(live, 0), Shape::filled(rank(x), 1));
    return just(where_lanes(live, x, gather_along(stop_gradient(x), lane, 0)));
  }
};
constinit const LiveExample live_example_op({.name = "live_example",
                                             .family = Primitive::copy,
                                             .dtypes = kAnyDType});

/// What an instruction needs, so that it does no harm in an idle example.
enum class Remedy : std::uint8_t { none, check, indices, update, numbers, matrices, borrow, flow };

bool updates_buffer(const Program& program, const Instruction& at) {
  return as_in_place(*at.op) != nullptr && at.operands.size() > 1 &&
         is_large(program.slots[at.operands[0]].spec);
}

Remedy remedy_for(const Program& program, const Instruction& at) {
  if (control_flow_of(at) != nullptr) return Remedy::flow;
  const Op& op = *at.op;
  if (op.family == Primitive::copy) {
    if (op.checks_values || holds_code(op, at.attrs)) return Remedy::borrow;
    return updates_buffer(program, at) ? Remedy::update : Remedy::none;
  }
  if (op.family == Primitive::gather || op.family == Primitive::scatter) {
    // An empty tensor has no index 0.
    return contains(program.slots[at.operands[0]].spec.shape, 0) ? Remedy::borrow : Remedy::indices;
  }
  if (op.family == Primitive::map && op.checks_values) return Remedy::check;
  // It calls a function on Reals, which may throw or never end on an idle example.
  if (is_scalar_code(op, at.attrs)) return Remedy::borrow;
  // A NaN in an idle example would stop that check.
  if (checking_finite) return Remedy::borrow;
  if (op.family >= Primitive::lu && op.family <= Primitive::svd) return Remedy::matrices;
  const OpTraits traits = op.traits(at.attrs);
  const bool is_sum = traits.kind == OpTraits::Kind::reduce && traits.reduce == ReduceFn::sum;
  return op.family == Primitive::map || is_sum || !op.differentiable ? Remedy::none
                                                                     : Remedy::numbers;
}

using Test = bool (*)(const Program&, const Instruction&);

// Whether the test holds for the instruction, or for any in its sub-programs.
bool holds_within(const Program& program, const Instruction& at, Test test) {
  const ControlFlow* flow = control_flow_of(at);
  return test(program, at) ||
         (flow != nullptr && std::ranges::any_of(flow->programs, [&](const Program& inner) {
            return std::ranges::any_of(inner.instructions, [&](const Instruction& nested) {
              return holds_within(inner, nested, test);
            });
          }));
}

bool can_do_harm(const Program& program, const Instruction& at) {
  const ControlFlow* flow = control_flow_of(at);
  return flow == nullptr ? remedy_for(program, at) != Remedy::none : flow->kind == Kind::while_loop;
}

bool must_borrow(const Program& program, const Instruction& at) {
  return remedy_for(program, at) == Remedy::borrow;
}

// Which results of a loop or a branch depend on the flagged operands.
Flags dependent_results(const Program& program, const Instruction& at, const Flags& operands) {
  Program alone;
  for (const int slot : at.operands)
    alone.inputs.push_back(alone.add_slot(program.slots[slot].spec));
  for (const int slot : at.results)
    alone.outputs.push_back(alone.add_slot(program.slots[slot].spec));
  alone.instructions.push_back({at.op, at.attrs, alone.inputs, alone.outputs});
  return Dependence(alone, Dependence::Of::values).downstream(operands).outputs;
}

// Roughly, in elements touched. A masked while_loop takes no step, so it counts for nothing.
double work_of(const Program& program) {
  double work = 0;
  for (const Instruction& at : program.instructions) {
    if (const ControlFlow* flow = control_flow_of(at)) {
      if (flow->kind == Kind::while_loop) continue;
      for (const Program& inner : flow->programs)
        work += work_of(inner) * static_cast<double>(std::max<int64_t>(flow->steps, 1));
      continue;
    }
    // These touch only a part of their first operand, if any.
    const bool is_partial = at.op->family == Primitive::gather || as_in_place(*at.op) != nullptr ||
                            at.op->traits(at.attrs).kind == OpTraits::Kind::view;
    for (const int slot : std::span(at.operands.begin() + (is_partial ? 1 : 0), at.operands.end()))
      work += static_cast<double>(element_count(program.slots[slot].spec.shape));
  }
  return work;
}

// Positive definite, triangular, and with distinct eigenvalues, so that no factorisation objects.
Tensor harmless_matrix(const Spec& like) {
  const int64_t m = like.shape[like.shape.size() - 2], n = like.shape.back();
  const Tensor row = positions_along(0, 2, m, like.device);
  return where(row == positions_along(1, 2, n, like.device), 1.0 + row / m, 0.0).astype(like.dtype);
}

class MaskedRun {
 public:
  explicit MaskedRun(const Mask& mask) : mask_(mask) {}

  TensorList run(const Program& program, Inputs inputs, const Flags& differing) const {
    TensorList values;
    for (const Program::Value& value : program.slots) values.push_back(value.constant);
    std::vector<bool> differs(values.size());
    for (std::size_t i = 0; i < program.inputs.size(); ++i) {
      values[program.inputs[i]] = inputs[i];
      differs[program.inputs[i]] = differing[i];
    }
    for (const Instruction& at : program.instructions) {
      TensorList x;
      Flags flags;
      for (const int slot : at.operands) {
        x.push_back(values[slot]);
        flags.push_back(differs[slot]);
      }
      const Remedy remedy = remedy_for(program, at);
      const bool is_harmless = !holds_within(program, at, can_do_harm);
      if (!is_harmless && !mask_.some_is_live && !any_set(flags)) std::ranges::fill(flags, true);

      const bool is_masked = !is_harmless && any_set(flags);
      if (is_masked) apply(remedy, program, at, x, flags);
      TensorList y = is_masked && remedy == Remedy::flow ? run_flow(*control_flow_of(at), x, flags)
                                                         : dispatch(*at.op, x, at.attrs);
      const Flags differing_results = remedy == Remedy::flow && mask_.some_is_live
                                          ? dependent_results(program, at, flags)
                                          : Flags(y.size(), any_set(flags));
      for (std::size_t k = 0; k < y.size(); ++k) {
        values[at.results[k]] = std::move(y[k]);
        differs[at.results[k]] = differing_results[k];
      }
    }
    TensorList outputs;
    for (const int slot : program.outputs) outputs.push_back(values[slot]);
    return outputs;
  }

 private:
  Tensor if_live(In x, In otherwise) const {
    return where(mask_.live.to(x.device()), x, otherwise);
  }
  Tensor if_live(In x, double otherwise) const {
    return if_live(x, scalar_like(otherwise, spec(x)));
  }

  void apply(Remedy remedy, const Program& program, const Instruction& at, TensorList& x,
             const Flags& differing) const {
    // Where some example is live, what all of them share is valid.
    const bool masks_second = x.size() > 1 && (differing[1] || !mask_.some_is_live);
    if ((remedy == Remedy::check || remedy == Remedy::indices) && masks_second)
      x[1] = if_live(x[1], 0.0);
    if (remedy != Remedy::flow && updates_buffer(program, at)) return keep_entries(at, x);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const bool is_number = is_inexact(x[i].dtype());
      if (!differing[i] && (mask_.some_is_live || i > 0 || !at.op->checks_values)) continue;
      if (remedy == Remedy::borrow) {
        x[i] = detail::run(live_example_op, {mask_.live.to(x[i].device()), x[i]});
      } else if (remedy == Remedy::matrices && is_number && rank(x[i]) >= 2) {
        x[i] = if_live(x[i], harmless_matrix(spec(x[i])));
      } else if ((remedy == Remedy::matrices || remedy == Remedy::numbers) && is_number) {
        x[i] = if_live(x[i], 1.0);
      }
    }
  }

  void keep_entries(const Instruction& at, TensorList& x) const {
    const Attrs& attrs = at.attrs;
    if (at.op->traits(attrs).kind == OpTraits::Kind::overwrite) {
      x[1] = if_live(x[1], view(x[0], {attrs.shape, attrs.axes, attrs.starts, attrs.steps}));
    } else if (at.op->family != Primitive::scatter) {
      for (Tensor& part : std::span(x).subspan(1)) part = if_live(part, nothing_to_add(part));
    } else if (static_cast<ScatterMode>(attrs.mode) == ScatterMode::add) {
      x[2] = if_live(x[2], nothing_to_add(x[2]));
    } else {
      x[2] = if_live(x[2], gather_along(x[0], x[1], static_cast<int>(attrs.axes[0])));
    }
  }
  // Adding +0 would change a -0.
  static Tensor nothing_to_add(In like) {
    const Tensor zero = scalar_like(0, spec(like));
    return is_inexact(like.dtype()) ? -zero : zero;
  }

  TensorList run_flow(const ControlFlow& flow, const TensorList& x, Flags differing) const {
    // A mask can make any carry differ.
    if (!mask_.some_is_live) std::fill_n(differing.begin(), flow.carries, true);
    if (flow.kind == Kind::cond) return run_cond(static_cast<const Flow&>(flow), x, differing);
    const Program& body = flow.programs.back();
    differing = Dependence(body, Dependence::Of::values, flow.carries).downstream(differing).inputs;
    if (flow.kind == Kind::while_loop)
      return run_while(static_cast<const Flow&>(flow), x, differing);
    if (flow.kind == Kind::call)
      return checkpoint_leaves([&](const TensorList& at) { return run(body, at, differing); }, x);
    const Scan& loop = static_cast<const Scan&>(flow);
    const Parts parts(loop, x);
    return traced_scan("scan",
                       [&](const TensorList& at) {
                         return run(body, concatenated({at, parts.shared}), differing);
                       },
                       as_list(parts.carries), as_list(parts.xs), loop.steps,
                       {loop.reversed, loop.checkpointed});
  }

  // A condition that differs anyway takes in the mask, and the op's batching rule does the rest.
  TensorList run_while(const Flow& loop, Inputs x, Flags differing) const {
    const bool in_lockstep =
        mask_.some_is_live &&
        !Dependence(loop.programs[0], Dependence::Of::values).downstream(differing).outputs[0];
    if (!in_lockstep) std::fill_n(differing.begin(), loop.carries, true);
    const auto with_shared = [&](Inputs carries) {
      return concatenated({carries, x.subspan(loop.carries)});
    };
    const auto keep_going = [&](const TensorList& carries) {
      const Tensor goes_on = run(loop.programs[0], with_shared(carries), differing)[0];
      return just(in_lockstep ? goes_on : if_live(goes_on, 0.0));
    };
    const auto step = [&](const TensorList& carries) {
      return in_lockstep ? run(loop.programs[1], with_shared(carries), differing)
                         : loop.call(1, with_shared(carries));
    };
    return traced_while(
        keep_going, step, as_list(x.first(loop.carries)),
        {.per_example = loop.per_example && in_lockstep, .is_seldom = loop.is_seldom});
  }

  TensorList run_cond(const Flow& cond, Inputs operands, const Flags& differing) const {
    const TensorList x = as_list(operands.subspan(1));
    if (!differing[0]) {
      const auto branch = [&](int which) {
        return [&, which](const TensorList& at) {
          return run(cond.programs[which], at, part_of(differing, 1, x.size()));
        };
      };
      return cond_leaves(operands[0], branch(0), branch(1), x);
    }
    return both_branches(cond, operands[0], x, [&](int which, In taken, const TensorList& given) {
      return cond_leaves(
          if_live(taken, 0.0), [&](const TensorList& at) { return cond.call(which, at); },
          [&](const TensorList& at) { return skipped_branch(cond, at, {}); }, given);
    });
  }

  const Mask& mask_;
};

}  // namespace

TensorList run_masked(const Program& program, Inputs x, const Flags& differing, const Mask& mask) {
  return MaskedRun(mask).run(program, x, differing);
}

bool is_worth_skipping(const Program& program) {
  // Asking all examples ends a kernel, which costs about as much as this work does.
  constexpr double kLittleWork = 4096;
  return work_of(program) > kLittleWork ||
         std::ranges::any_of(program.instructions, [&](const Instruction& at) {
           return holds_within(program, at, must_borrow);
         });
}

Tensor where_lanes(In live, In a, In b) {
  Shape shape = dims(live);
  shape.resize(rank(a), 1);
  return where(reshape(live, shape), a, b);
}

std::vector<int> buffer_sources(const ControlFlow& cond) {
  const Program& branch = cond.programs[0];
  std::vector<int> sources = updated_operands(cond);
  for (int k = 0; k < length(sources); ++k) {
    const bool is_buffer = sources[k] >= 0 && is_large(branch.slots[branch.outputs[k]].spec);
    sources[k] = is_buffer ? sources[k] - 1 : -1;
  }
  return sources;
}

TensorList skipped_branch(const Flow& cond, Inputs x, const Shape& leading) {
  const std::vector<int> sources = buffer_sources(cond);
  TensorList results;
  for (const Spec& y : cond.output_specs(0)) {
    const int source = sources[results.size()];
    const Shape shape = joined(leading, y.shape);
    results.push_back(source >= 0 ? reshape(x[source], shape)
                                  : zeros_for({shape, y.dtype, y.device}));
  }
  return results;
}

TensorList both_branches(const Flow& cond, In predicate, TensorList x,
                         FunctionRef<TensorList(int, In, const TensorList&)> side) {
  const std::vector<int> sources = buffer_sources(cond);
  const TensorList first = side(0, predicate, x);
  // If two results are changes of one input, only one of them can take its place.
  std::vector<int> passed_on(x.size(), -1);
  for (int k = 0; k < length(sources); ++k) {
    if (sources[k] < 0) continue;
    passed_on[sources[k]] = k;
    x[sources[k]] = reshape(first[k], dims(x[sources[k]]));
  }
  TensorList results = side(1, ~predicate, x);
  for (int k = 0; k < length(sources); ++k) {
    if (sources[k] < 0 || passed_on[sources[k]] != k)
      results[k] = where_lanes(predicate, first[k], results[k]);
  }
  return results;
}

}  // namespace cotan::detail
