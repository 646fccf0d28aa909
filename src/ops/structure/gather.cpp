#include "ops/structure/gather.hpp"

#include "ir/emitter.hpp"
#include "ops/in_place.hpp"
#include "ops/registry.hpp"

namespace cotan {
namespace detail {
namespace {

int axis_of(const Attrs& attrs) { return static_cast<int>(attrs.axes[0]); }

// The point, but along the op's axis the position that an operand gives.
MultiIndex indexed_place(Emitter& e, int operand = 1) {
  const int axis = axis_of(e.attrs);
  ir::Value position = e.read(operand);
  // A GPU goes on past a failed check, until the host next looks.
  if (e.result().device != Device::cpu())
    position = apply(MapFn::minimum, apply(MapFn::maximum, position, position.like(0)),
                     as_value(position, e.shape(0)[axis] - 1));
  MultiIndex index = e.point;
  index[axis] = position;
  return index;
}

// Operands: x, and indices of the result's shape. axes: the one axis.
class Gather final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {{dims(x[1]), spec(x[0]).dtype, spec(x[0]).device}};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    device.gather(x[0], x[1], axis_of(attrs), y[0]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override { return linear_jvp(*this, site, dx); }
  TensorList vjp(const Site& site, Inputs dy) const override {
    return just(scatter_along(ScatterMode::add, zeros_for(*site.active[0]), site.x[1], dy[0],
                              axis_of(site.attrs)));
  }
  // It goes on from the sum so far, so that many small reads of a large tensor stay cheap.
  TensorList usage(const Site& site, Inputs dy, Inputs /*dx*/) const override {
    Tensor total = std::exchange(*site.totals[0], Tensor());
    if (!total.defined()) total = zeros_for(*site.active[0]);
    const Tensor used = is_whole(site.usage[0]) ? ones_like(dy[0]) : site.usage[0];
    return just(add_along(std::move(total), site.x[1], used, axis_of(site.attrs)));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.operands = 0b10}; }
  TensorList batch(const Batch& batch) const override {
    if (batch.batched[0])
      return dispatch(*this, batch.all_leading(), with_shifted_axes(batch.attrs));
    // All examples read from the one x, so that its cotangent is not made once for each.
    const int axis = axis_of(batch.attrs);
    const Tensor indices = moveaxis(batch.x[1], 0, axis);
    Shape merged = dims(batch.x[0]);
    merged[axis] = batch.size * dims(indices)[axis + 1];
    const Tensor taken = run(*this, {batch.x[0], reshape(indices, merged)}, batch.attrs);
    return just(moveaxis(reshape(taken, dims(indices)), axis, 0));
  }

  OpGrid grid(const OpSignature& op) const override {
    OpGrid grid = OpGrid::elementwise(op, 2);
    grid.axes[axis_of(op.attrs)].operands[0] = GridAxis::kAnywhere;
    return grid;
  }
  void emit(Emitter& e) const override { e.yield(e.read(0, indexed_place(e))); }
};
constinit const Gather gather_op({.name = "gather",
                                  .family = Primitive::gather,
                                  .dtypes = kAnyDType,
                                  .serves = "take take_along_axis dynamic_slice"});

// Operands: x, indices and updates, the last two of one shape. axes: the one axis. mode:
// ScatterMode. The compiler may append more indices and updates, of which the rules know nothing.
class Scatter final : public KernelOp, public InPlace {
 public:
  Specs infer(Inputs x, const Attrs& attrs) const override {
    if (compares(attrs)) require_dtype("scatter with min or max", kOrdered, spec(x[0]).dtype);
    return {{dims(x[0]), spec(x[0]).dtype, spec(x[0]).device}};
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    device.copy(x[0], y[0]);
    update(device, y[0], x, attrs);
  }
  TensorList evaluate_in_place(TensorList& x, const Attrs& attrs) const override {
    const Specs results = infer(x, attrs);
    const Backend& device = backend_of(*this, results[0]);
    Tensor out = writable(std::move(x[0]));
    update(device, out, x, attrs);
    return just(std::move(out));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    if (!compares(site.attrs)) return linear_jvp(*this, site, dx);
    const auto [kept, taken] = shares(site);
    return just(scatter_along(
        ScatterMode::add, strong_multiply(or_zeros(dx[0], spec(site.x[0])), kept), site.x[1],
        strong_multiply(or_zeros(dx[2], spec(site.x[2])), taken), axis_of(site.attrs)));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const int axis = axis_of(site.attrs);
    In indices = site.x[1];
    const Tensor at_updates = site.needs(2) ? gather_along(dy[0], indices, axis) : Tensor();
    if (mode_of(site.attrs) == ScatterMode::add) return {dy[0], {}, at_updates};
    if (compares(site.attrs)) {
      const auto [kept, taken] = shares(site);
      return {strong_multiply(dy[0], kept),
              {},
              site.needs(2) ? strong_multiply(at_updates, taken) : Tensor()};
    }
    TensorList dx(3, Tensor());
    if (site.needs(2)) {
      dx[2] = indices.shape(axis) <= 1
                  ? at_updates
                  : where(is_last_update(indices, axis, dims(dy[0])), at_updates, 0.0);
    }
    if (site.needs(0)) {
      dx[0] = scatter_along(ScatterMode::set, dy[0], indices,
                            zeros_for({dims(indices), dy[0].dtype(), dy[0].device()}), axis);
    }
    return dx;
  }
  TensorList batch(const Batch& batch) const override {
    return dispatch(*this, batch.all_leading(), with_shifted_axes(batch.attrs));
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return reads_values_ ? Op::saves(active) : Saves{.operands = 0b10};
  }

  constexpr Scatter(const OpInfo& info, bool reads_values)
      : KernelOp(info), reads_values_(reads_values) {}

  OpGrid grid(const OpSignature& op) const override {
    constexpr std::optional<ReduceFn> kCombiners[] = {std::nullopt, ReduceFn::sum, ReduceFn::min,
                                                      ReduceFn::max};
    OpGrid grid{.form = OpGrid::Form::update,
                .work = 2.0 * (length(op.operands) - 1),
                .combine = kCombiners[op.attrs.mode]};
    for (int axis = 0; axis < length(op.shape(1)); ++axis) {
      const int place = axis == axis_of(op.attrs) ? GridAxis::kAnywhere : axis;
      grid.axes.push_back({op.shape(1)[axis], {place}, {place}});
      grid.axes.back().operands.resize(op.operands.size(), axis);
    }
    return grid;
  }
  void emit(Emitter& e) const override {
    for (int k = 1; k < length(e.operands); k += 2) {
      const MultiIndex place = indexed_place(e, k);
      mode_of(e.attrs) == ScatterMode::set ? e.write(0, place, e.read(k + 1))
                                           : e.combine(place, e.read(k + 1));
    }
  }

 private:
  static void update(const Backend& device, In out, Inputs x, const Attrs& attrs) {
    for (std::size_t k = 1; k < x.size(); k += 2)
      device.scatter(mode_of(attrs), out, x[k], x[k + 1], axis_of(attrs));
  }
  static ScatterMode mode_of(const Attrs& attrs) { return static_cast<ScatterMode>(attrs.mode); }
  static bool compares(const Attrs& attrs) {
    return mode_of(attrs) == ScatterMode::min || mode_of(attrs) == ScatterMode::max;
  }

  // Only the last update of an entry reaches the result. Sorting a few indices finds it sooner than
  // a pass over all entries does.
  static Tensor is_last_update(In indices, int axis, const Shape& entries) {
    constexpr int64_t kFewRatio = 16;
    const int64_t count = indices.shape(axis);
    if (count <= entries[axis] / kFewRatio) {
      const Tensor order = argsort(indices, axis), sorted = gather_along(indices, order, axis) + 1;
      const Tensor ends_run = sorted != pad_along(slice_along(sorted, axis, 1, count), axis, 0, 1);
      return scatter_along(ScatterMode::set, ends_run, order, ends_run, axis);
    }
    const Tensor order = positions_along(axis, rank(indices), count, indices.device());
    const Tensor last =
        scatter_along(ScatterMode::set, zeros_for({entries, DType::i64, indices.device()}), indices,
                      broadcast_to(order, dims(indices)), axis);
    return gather_along(last, indices, axis) == order;
  }

  // The weights of x's entries and of the updates in the result. Ties share evenly.
  static std::pair<Tensor, Tensor> shares(const Site& site) {
    const int axis = axis_of(site.attrs);
    In indices = site.x[1], y = site.y[0];
    const Tensor kept = (site.x[0] == y).astype(y.dtype());
    const Tensor taken = (site.x[2] == gather_along(y, indices, axis)).astype(y.dtype());
    const Tensor ties = scatter_along(ScatterMode::add, kept, indices, taken, axis);
    return {kept / ties, taken / gather_along(ties, indices, axis)};
  }

  bool reads_values_;
};
constinit const Scatter scatter_op({.name = "scatter",
                                    .family = Primitive::scatter,
                                    .dtypes = kAnyDType,
                                    .serves = "dynamic_update_slice"},
                                   false);
constinit const Scatter scatter_extreme_op(
    {.name = "scatter_extreme", .family = Primitive::scatter, .dtypes = kOrdered}, true);

}  // namespace

constinit const OpList kGatherOps = {&gather_op, &scatter_op, &scatter_extreme_op};

Tensor gather_along(In x, In indices, int axis) {
  axis = normal_axis("take_along_axis", axis, rank(x));
  Shape source = dims(x), result = dims(indices);
  source[axis] = result[axis] = 1;
  source = result = broadcast_shapes("take_along_axis", source, result);
  source[axis] = dims(x)[axis];
  result[axis] = dims(indices)[axis];
  return run(gather_op, {broadcast_to(x, source), broadcast_to(indices, result)}, {.axes = {axis}});
}

Tensor scatter_along(ScatterMode mode, In x, In indices, In updates, int axis) {
  const bool linear = mode == ScatterMode::set || mode == ScatterMode::add;
  return run(linear ? scatter_op : scatter_extreme_op,
             {x, broadcast_to(indices, dims(updates)), updates},
             {.mode = static_cast<int64_t>(mode), .axes = {normal_axis("scatter", axis, rank(x))}});
}

Tensor add_along(Tensor x, In indices, In updates, int axis) {
  TensorList operands = just(std::move(x));
  operands.push_back(indices);
  operands.push_back(updates);
  return std::move(dispatch_in_place(
      scatter_op, operands, {.mode = static_cast<int64_t>(ScatterMode::add), .axes = {axis}})[0]);
}

Tensor as_indices(std::string_view caller, In indices) {
  if (!is_integer(indices.dtype())) {
    fail<DTypeError>(caller, ": indices must be i32 or i64, not ", indices.dtype(),
                     "; tensor({...}) is f64, so convert it with astype(DType::i64)");
  }
  return indices.astype(DType::i64);
}

Tensor indices_in_range(std::string_view caller, In indices, int64_t extent) {
  const Tensor given = as_indices(caller, indices);
  return checked(where(given < 0, given + extent, given), (given < -extent) | (given >= extent),
                 Failure::Kind::shape,
                 std::string(caller) + ": index {} is out of range for an axis of extent " +
                     std::to_string(extent),
                 given);
}

}  // namespace detail

using namespace detail;

Tensor take(In x, In indices, Whole<int> axis) {
  axis = normal_axis("take", axis, rank(x));
  common_device("take", Borrowed(x, indices));
  Shape along = Shape::filled(rank(x), 1);
  along[axis] = indices.size();
  const Tensor taken =
      gather_along(x, reshape(indices_in_range("take", indices, dims(x)[axis]), along), axis);
  const Shape before(dims(x).begin(), dims(x).begin() + axis),
      after(dims(x).begin() + axis + 1, dims(x).end());
  return reshape(taken, joined(joined(before, dims(indices)), after));
}

Tensor take_along_axis(In x, In indices, Whole<int> axis) {
  axis = normal_axis("take_along_axis", axis, rank(x));
  common_device("take_along_axis", Borrowed(x, indices));
  if (rank(indices) != rank(x))
    fail<ShapeError>("take_along_axis: the indices ", dims(indices), " need as many axes as ",
                     dims(x));
  return gather_along(x, indices_in_range("take_along_axis", indices, dims(x)[axis]), axis);
}

}  // namespace cotan
