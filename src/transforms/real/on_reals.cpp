// A function on Reals as an op, and the choice between that op and ordinary ones.
// recording.hpp has the overview.

#include "ad/level.hpp"
#include "ad/trace.hpp"
#include "ad/traced_value.hpp"
#include "cotan/vmap.hpp"
#include "ir/emitter.hpp"
#include "ops/support.hpp"
#include "transforms/real/scalar_call.hpp"
#include "transforms/real/tensor_replay.hpp"

namespace cotan::detail {
namespace scalar {
namespace {

enum Mode : std::uint8_t {
  kEager,     ///< needs no C compiler
  kCompiled,  ///< what the compiler makes of that: its paths may get machine code
  kByRows,    ///< where ordinary ops were wanted and cannot be had; its examples are seen apart
};

// object: the ScalarCall. steps: the codes of the derivative's steps. mode: a Mode. The operands
// are vectors, with the same leading axes.
class OnReals final : public Op {
 public:
  using Op::Op;

  OpTraits traits(const Attrs& attrs) const override {
    return {attrs.mode == kEager ? OpTraits::Kind::composite : OpTraits::Kind::opaque};
  }

  // With axes, the compiler might share a batch among threads, which the function may not bear.
  OpGrid grid(const OpSignature& op) const override {
    if (op.attrs.mode != kByRows)
      return OpGrid::library("it is code on Reals, whose paths have their own machine code");
    OpGrid grid = OpGrid::library(
        "it has branches inside a loop, a cond or a vmap, or an eigensolver or SVD");
    grid.axes = OpGrid::batch(op, length(op.shape(0)) - 1, 1).axes;
    return grid;
  }

  Specs infer(Inputs x, const Attrs& attrs) const override {
    Spec result = spec(x[0]);
    result.shape.back() =
        request_for(x, attrs).result_length(attrs.object_as<ScalarCall>().results);
    return {result};
  }

  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    // The compiler asks for a composite op's formula by evaluating it on traced operands.
    if (!std::ranges::all_of(x, is_plain)) return formula(x, attrs);
    return just(attrs.object_as<ScalarCall>().evaluate(attrs.steps, x, attrs.mode == kCompiled));
  }

  TensorList jvp(const Site& site, Inputs dx) const override {
    Step step;
    Tensors parts;
    for (int i = 0; i < length(dx); ++i) {
      if (!dx[i].defined()) continue;
      step.active |= std::uint64_t{1} << i;
      parts.push_back(dx[i]);
    }
    return just(after(site, step, just(parts.size() == 1 ? parts[0] : concatenate(parts, -1))));
  }

  TensorList vjp(const Site& site, Inputs dy) const override {
    const Tensor usage = site.usage.empty() ? usage_of(dy[0]) : site.usage[0];
    Step step{.is_reverse = true,
              .takes_usage = !is_whole(usage),
              .meets_curves = site.needs(0) && !site.is_smooth(0)};
    for (int i = 0; i < length(site.x); ++i) step.active |= std::uint64_t{site.needs(i)} << i;
    TensorList direction = just(dy[0]);
    if (step.takes_usage) direction.push_back(stop_gradient(usage));
    const Tensor all = after(site, step, direction);
    if (step.active == 1) return just(all);
    TensorList dx;
    int64_t first = 0;
    for (int i = 0; i < length(site.x); ++i) {
      Tensor& part = dx.emplace_back();
      if (!site.needs(i)) continue;
      part = slice_along(all, rank(all) - 1, first, first + site.shape(i).back());
      first += site.shape(i).back();
    }
    return dx;
  }

  Saves saves(std::span<const Spec* const> /*active*/) const override { return {Saves::kAll}; }
  Singularities singularities(Inputs /*x*/, Inputs /*y*/, const Attrs& /*attrs*/) const override {
    return {.inside = true};
  }

  // A zero that comes out may be a computed one, so it masks nothing unless its example is unused.
  TensorList usage(const Site& site, Inputs /*dy*/, Inputs /*dx*/) const override {
    In given = site.usage[0];
    TensorList usages;
    for (int i = 0; i < length(site.active); ++i) {
      usages.push_back(!site.needs(i) ? Tensor()
                       : is_whole(given)
                           ? given
                           : broadcast_to(sum(given, -1, {.keepdims = true}), site.shape(i)));
    }
    return usages;
  }

 private:
  // A solver looks for a pattern in a program that it has traced before, with this op in it.
  TensorList formula(Inputs x, const Attrs& attrs) const {
    const Recorded* straight = attrs.object_as<ScalarCall>().straight();
    const bool wants_ops = OrdinaryOps::are_wanted();
    if (!wants_ops || straight == nullptr || !fits_as_tensors(*straight, length(attrs.steps))) {
      return dispatch(
          *this, x,
          {.mode = wants_ops ? kByRows : kCompiled, .steps = attrs.steps, .object = attrs.object});
    }
    if (rank(x[0]) > 1) {
      return map_over_axes([&](const TensorList& one) { return formula(one, attrs); }, as_list(x),
                           LeafAxes(x.size(), 0));
    }
    return just(differentiated_as_tensors(*straight, request_for(x, attrs), x));
  }

  static Request request_for(Inputs x, const Attrs& attrs) {
    Request request{attrs.steps, {}};
    for (In operand : x) request.lengths.push_back(dims(operand).back());
    return request;
  }

  Tensor after(const Site& site, Step step, Inputs direction) const {
    if (length(site.x) > Step::kMostOperands)
      fail<UnsupportedError>("on_reals: a derivative of order ", site.attrs.steps.size() + 1);
    Attrs attrs = site.attrs;
    attrs.steps.push_back(step.code());
    TensorList operands = as_list(site.x);
    operands.append(direction.begin(), direction.end());
    return run(*this, operands, attrs);
  }
};
constinit const OnReals on_reals_op({.name = "on_reals",
                                     .family = Primitive::map,
                                     .dtypes = {DType::f64, DType::mp},
                                     .singular_operand = Op::kAnyOperand});

bool is_batched(In x) {
  const Level* level = x.defined() ? level_of(x) : nullptr;
  return level != nullptr && (level->kind == Level::Kind::batch || is_batched(node(x).inner));
}

class TensorFunction {
 public:
  explicit TensorFunction(ScalarFunction f)
      : function_(std::make_shared<const UserFunction>(std::move(f))),
        may_dangle_(function_->f.has_captures && is_tracing()) {}

  Tensor operator()(In given) const {
    require_dtype("on_reals", kOrdered, given.dtype());
    if (rank(given) > 1)
      fail<ShapeError>("on_reals: the argument must be a vector, but is ", spec(given));
    const DType dtype = inexact_dtype(given.dtype());
    Tensor x = rank(given) == 1 ? settled(given) : reshape(strengthened(given), {1});
    x = x.to(Device::cpu()).astype(dtype == DType::mp ? dtype : DType::f64);
    const Tensor y = on_vector(x);
    return (function_->f.results ? y : reshape(y, {})).astype(dtype).to(given.device());
  }

 private:
  // At x, or at its first example. A traced call runs too, so that compile sees which tensors the
  // function reads.
  std::optional<Recorded> recorded_at(In x) const {
    Tensor first = example_values(x);
    if (!first.defined() || element_count(without_last(dims(first), 1)) == 0) return std::nullopt;
    while (rank(first) > 1) first = first(0);
    first = contiguous(first.astype(DType::f64));
    return function_->record(first.span<double>());
  }

  Tensor on_vector(In x) const {
    // The branch of a traced cond must not run on values for which it may not be taken.
    const bool is_enclosed = enclosing_trace != nullptr && !is_plain(x);
    const bool is_traced = is_enclosed || values_of(x) == nullptr;
    const bool wants_ops = is_traced && OrdinaryOps::are_wanted();
    std::optional<Recorded> first = is_enclosed ? std::nullopt : recorded_at(x);
    if (!first) first = function_->record_without_values(x.size());
    // The functions that loops and solvers call mostly give as much as they take. A run checks it.
    const int64_t expected = function_->expected_results(x.size());
    const int64_t results = first ? length(first->outputs) : expected < 0 ? x.size() : expected;

    const bool is_straight = is_traced && first && !first->has_guards();
    if (is_straight && wants_ops) return replayed(std::move(*first), x, false);
    if (is_traced && !is_straight && (wants_ops || may_dangle_)) {
      // A decomposition's recording holds at one point, and tensor ops would not keep to its limit.
      const bool can_replay = first && !is_batched(x) && first->lowest_limit == Recorded::kNoLimit;
      // This fails only where rounding tips a comparison.
      if (Tensor y = can_replay ? replayed(*first, x, true) : Tensor(); y.defined()) return y;
      if (may_dangle_) {
        fail<TraceError>(
            "on_reals: a function with captures was made inside a traced function, so it cannot be "
            "called once that has returned, and here its branches are not known before then; call "
            "on_reals outside the traced function, and use its result inside");
      }
    }
    using enum ScalarCall::Kind;
    const bool keeps_all = function_->f.has_captures && is_batched(x) && may_be_differentiated(x);
    const auto kind = is_straight ? straight : is_traced ? traced : keeps_all ? taped : eager;
    return run(on_reals_op, Borrowed(x),
               {.mode = wants_ops ? kByRows : kEager,
                .object = make_ref<ScalarCall>(function_, results, kind, std::move(first))});
  }

  std::shared_ptr<const UserFunction> function_;
  /// It may refer to the variables of a function that is being traced, which a program outlives.
  bool may_dangle_;
};

}  // namespace
}  // namespace scalar

std::function<Tensor(const Tensor&)> on_tensors(ScalarFunction f) {
  return scalar::TensorFunction(std::move(f));
}

}  // namespace cotan::detail
