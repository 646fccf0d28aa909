#include "ops/correlation/sliding.hpp"

#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/correlation/methods.hpp"
#include "ops/registry.hpp"

namespace cotan::detail {
namespace {

using ir::Value;

/// The axis of examples joins another axis, or leaves it.
Tensor folded_into(In x, int axis) {
  Shape shape(dims(x).begin() + 1, dims(x).end());
  shape[axis] *= dims(x)[0];
  return reshape(moveaxis(x, 0, axis), shape);
}
Tensor unfolded_from(In x, int axis, Shape example, int64_t count) {
  example.insert(example.begin() + axis, count);
  return moveaxis(reshape(x, example), axis, 0);
}

// shape: the result's. steps: the strides. starts: the dilations. mode: the method.
class Slide final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& attrs) const override {
    return {{attrs.shape, spec(x[0]).dtype, spec(x[0]).device}};
  }
  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    backend_of(*this, spec(x[0]));
    return just(evaluate_sliding(x[0], x[1], sliding_of(*this, attrs)));
  }

  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(plus(dx[0].defined() ? run(*this, {dx[0], site.x[1]}, site.attrs) : Tensor(),
                     dx[1].defined() ? run(*this, {site.x[0], dx[1]}, site.attrs) : Tensor()));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const auto [convolves, strides, dilations, extents, method] = sliding_of(*this, site.attrs);
    TensorList dx(2, Tensor());
    if (site.needs(0)) {
      dx[0] = slide(dy[0], with_channels_swapped(conj(site.x[1])),
                    {!convolves, strides, dilations, sliding_extents(site.shape(0)), method});
    }
    if (site.needs(1)) {
      const Tensor a = with_channels_swapped(conj(site.x[0])), y = with_channels_swapped(dy[0]);
      const Sliding by_taps{false, dilations, strides, sliding_extents(site.shape(1)), method};
      dx[1] = convolves ? slide(y, a, by_taps) : with_channels_swapped(slide(a, y, by_taps));
    }
    return dx;
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {(active[0] != nullptr ? 0b10U : 0U) | (active[1] != nullptr ? 0b01U : 0U)};
  }
  // The examples become more groups, more signals or more kernels.
  TensorList batch(const Batch& batch) const override {
    const bool both = batch.batched[0] && batch.batched[1];
    const auto operand = [&](int k) {
      return batch.batched[k] ? folded_into(batch.x[k], both ? 0 : 1) : batch.x[k];
    };
    const Tensor y = slide(operand(0), operand(1), sliding_of(*this, batch.attrs));
    const int axis = both ? 0 : batch.batched[0] ? 1 : 2;
    return just(unfolded_from(y, axis, batch.attrs.shape, batch.size));
  }

  // The grid has the result's axes, then l, then the taps.
  OpGrid grid(const OpSignature& op) const override {
    constexpr int kAbsent = GridAxis::kAbsent, kAnywhere = GridAxis::kAnywhere;
    const SlidingTerms terms(op.shape(0), op.shape(1), sliding_of(*this, op.attrs));
    std::vector<GridAxis> axes = {{terms.groups, {0, 0}, {0}},
                                  {terms.signals, {1, kAbsent}, {1}},
                                  {terms.outputs, {kAbsent, 1}, {2}}};
    if (terms.method == CorrelationMethod::fft && !is_standalone())
      return {.axes = axes, .why = "it is an FFT"};
    if (is_large(terms, op.result())) return {.axes = axes, .why = "it is a large correlation"};
    for (int k = 0; k < terms.rank(); ++k) {
      axes.push_back({terms.extents[k],
                      {kAnywhere, sums_over_taps(terms, k) ? kAbsent : kAnywhere},
                      {kLeadingAxes + k}});
    }
    axes.push_back({terms.inputs, {2, 2}, {kAbsent}});
    for (int k = 0; k < terms.rank(); ++k) {
      const int64_t extent = (sums_over_taps(terms, k) ? terms.taps : terms.positions)[k];
      axes.push_back({extent, {kAnywhere, kAnywhere}, {kAbsent}});
    }
    return {.form = OpGrid::Form::reduction, .axes = axes, .combine = ReduceFn::sum};
  }
  void emit(Emitter& e) const override {
    const SlidingTerms terms(e.shape(0), e.shape(1), sliding_of(*this, e.attrs));
    MultiIndex in_a = e.operand_index(0), in_b = e.operand_index(1);
    Value inside;
    for (int k = 0; k < terms.rank(); ++k) {
      const int axis = kLeadingAxes + k;
      const Value result = e.point[axis], summed = e.point[axis + terms.rank() + 1];
      // What is left of the result's position, in steps; a term exists only if that is whole.
      const auto rest = [&](int64_t own_step, int64_t step, int64_t extent) {
        const Value distance = result - summed * own_step,
                    steps = e.builder.quotient(distance, step);
        inside = both(inside, (distance >= 0) & (steps < extent) & (steps * step == distance));
        return steps;
      };
      if (sums_over_taps(terms, k)) {
        in_b[axis] = summed;
        in_a[axis] = terms.convolves
                         ? rest(terms.dilations[k], terms.strides[k], terms.positions[k])
                         : result * terms.strides[k] + summed * terms.dilations[k];
      } else {
        in_a[axis] = summed;
        in_b[axis] = rest(terms.strides[k], terms.dilations[k], terms.taps[k]);
      }
    }
    const Value zero = e.builder.number(e.result().dtype, 0);
    if (inside.defined() && inside.integer() == 0) return e.yield(zero);
    const Value a = e.read(0, in_a, inside), term = a * e.read(1, in_b, inside);
    e.yield(inside.defined() ? select(inside, term, zero) : term);
  }

 private:
  // A convolution may as well sum over the positions, which it does where those are fewer.
  static bool sums_over_taps(const SlidingTerms& terms, int axis) {
    return !terms.convolves || terms.taps[axis] <= terms.positions[axis];
  }

  // Whether the library does better than a kernel's plain loops. On a GPU that takes a product of
  // matrices with many channels.
  static bool is_large(const SlidingTerms& terms, const Spec& result) {
    constexpr double kMostSmallTerms = 8192, kMostTermsOfSmallSignal = 128;
    constexpr int64_t kManyChannels = 16;
    if (terms.count() <= kMostSmallTerms || is_standalone()) return false;
    if (result.device != Device::cpu()) return terms.outputs >= kManyChannels;
    // A kernel adds in order, where the library adds by blocks, which long sums of floats need.
    constexpr double kLongestSingleSum = 1 << 18;
    if (real_dtype(result.dtype) == DType::f32 &&
        terms.count() > kLongestSingleSum * volume(result.shape))
      return true;
    return !is_stencil(terms) &&
           terms.count() > kMostTermsOfSmallSignal * (terms.groups * terms.signals);
  }

  // A few taps at neighbouring positions, or the cotangent of such taps. Memory bounds the speed of
  // both, so they gain by fusion at any size.
  static bool is_stencil(const SlidingTerms& terms) {
    constexpr double kMostTaps = 9;
    const bool has_few_taps = volume(joined({terms.inputs}, terms.taps)) <= kMostTaps,
               has_few_results = volume(joined({terms.signals}, terms.extents)) <= kMostTaps;
    return terms.outputs == 1 && ((has_few_taps && volume(terms.strides) == 1) ||
                                  (has_few_results && volume(terms.dilations) == 1));
  }
};
constinit const Slide correlate_op({.name = "correlate",
                                    .family = Primitive::gemm,
                                    .dtypes = kNumbers,
                                    .coupling = Coupling::product});
constinit const Slide convolve_op({.name = "convolve",
                                   .family = Primitive::gemm,
                                   .dtypes = kNumbers,
                                   .coupling = Coupling::product});

}  // namespace

constinit const OpList kCorrelationOps = {&correlate_op, &convolve_op};

Tensor with_channels_swapped(In x) { return moveaxis(x, 1, 2); }

Tensor slide(In a, In b, const Sliding& how) {
  return run(how.convolves ? convolve_op : correlate_op, Borrowed(a, b),
             {.mode = static_cast<int64_t>(how.method),
              .shape = joined({dims(a)[0], dims(a)[1], dims(b)[1]}, how.extents),
              .starts = how.dilations,
              .steps = how.strides});
}

Sliding sliding_of(const Op& op, const Attrs& attrs) {
  return {&op == &convolve_op, attrs.steps, attrs.starts, sliding_extents(attrs.shape),
          static_cast<CorrelationMethod>(attrs.mode)};
}

SlidingTerms::SlidingTerms(const Shape& a, const Shape& b, const Sliding& how)
    : Sliding(how),
      groups(a[0]),
      signals(a[1]),
      outputs(b[1]),
      inputs(a[2]),
      positions(convolves ? sliding_extents(a) : extents),
      taps(sliding_extents(b)) {}

Dims SlidingTerms::strides_of(int tensor, const Dims& own) const {
  const Dims leading[] = {
      {own[0], own[1], 0, own[2]}, {own[0], 0, own[1], own[2]}, {own[0], own[1], own[2], 0}};
  const bool is_long = tensor == (convolves ? kResult : 0), is_kernel = tensor == 1;
  Dims by_position, by_tap;
  for (int k = 0; k < rank(); ++k) {
    const int64_t stride = own[kLeadingAxes + k];
    by_position.push_back(stride * (is_long ? strides[k] : is_kernel ? 0 : 1));
    by_tap.push_back(stride * (is_long ? dilations[k] : is_kernel ? 1 : 0));
  }
  return joined(joined(leading[tensor], by_position), by_tap);
}

}  // namespace cotan::detail
