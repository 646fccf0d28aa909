// Linear interpolation. The gap of each point is a constant, and the rest is arithmetic on the
// knots and values at its ends, from which the derivatives follow.

#include "core/exports.hpp"
#include "ops/interpolation/table.hpp"

namespace cotan {

using namespace detail;

namespace {

/// The same knots in order within one period, with the nearest one of each neighbouring period.
void wrap(KnotTable& table, In period) {
  const Tensor within = mod(table.knots, period), order = argsort(within, 0);
  const auto sorted = [&](In x) {
    return gather_along(x, reshape(order, joined(dims(order), Shape::filled(rank(x) - 1, 1))), 0);
  };
  const Tensor knots = sorted(within), values = sorted(table.values);
  table.knots = concatenate({knots(Slice(-1)) - period, knots, knots(Slice(0, 1)) + period});
  table.values = concatenate({values(Slice(-1)), values, values(Slice(0, 1))});
}

Tensor checked_period(const KnotTable& table, In given) {
  if (rank(given) != 0)
    fail<ShapeError>("interp: the period must be a scalar, but its shape is ", dims(given));
  const Tensor period = table.as_points("interp", given);
  return checked(period, ~(isfinite(period) & (period > 0.0)), Failure::Kind::numeric,
                 "interp: the period must be positive and finite");
}

// The first form keeps a flat line flat. The second is exact at both ends, whatever the other end
// holds, and is right between infinite values.
Tensor between(In first, In second, In t) {
  const Tensor rise = second - first, is_plain = isfinite(rise) & (t < 1.0);
  if (!may_hold(~is_plain)) return first + t * rise;
  return where(is_plain, first + t * rise,
               strong_multiply(1.0 - t, first) + strong_multiply(t, second));
}

}  // namespace

template <class>
Tensor interp(In x, In knots, In values, const InterpOptions& options) {
  KnotTable table("interp", knots, values, 1, x);
  Tensor points = table.as_points("interp", x);
  if (options.period.defined()) {
    if (options.left.defined() || options.right.defined())
      fail<NumericError>(
          "interp: with a period, no point is beyond the knots; leave out left and right");
    const Tensor period = checked_period(table, options.period);
    refuse_where(~isfinite(table.knots), "interp", "knot {} is not finite");
    wrap(table, period);
    points = mod(points, period);
  } else {
    table.require_order("interp", false);
  }

  const Intervals gaps(table.knots, points);
  const Tensor start = gaps.left(table.knots), end = gaps.right(table.knots), width = end - start;
  const Tensor is_before = points<start, is_after = points> end, has_width = width > 0.0;
  const Tensor t = where(is_before, 0.0,
                         where(is_after | (~has_width & (points == end)), 1.0,
                               (points - start) / where(has_width, width, 1.0)));
  Tensor y = between(gaps.left(table.values), gaps.right(table.values), table.beside_values(t));
  const auto fill = [&](In is_beyond, In value) {
    if (!value.defined()) return;
    y = where(table.beside_values(is_beyond),
              spec(value).weak ? value : broadcast_to(value, dims(y)), y);
  };
  fill(is_before, options.left);
  fill(is_after, options.right);
  return y;
}
template COTAN_EXPORT Tensor interp<>(In, In, In, const InterpOptions&);

}  // namespace cotan
