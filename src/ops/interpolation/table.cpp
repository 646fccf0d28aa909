// The bisection here has no branches: all points halve their ranges in step, and only where each
// range starts depends on the data. So it is log n rounds of elementwise ops, which need no op of
// their own to run batched, fused or on a GPU.

#include "ops/interpolation/table.hpp"
#include "core/exports.hpp"

#include <bit>

namespace cotan {
namespace detail {
namespace {

/// For each entry of the vector `values`, how many of `sorted` satisfy goes_before(entry).
Tensor bisection(In sorted, In values, FunctionRef<Tensor(In)> goes_before) {
  const int64_t n = sorted.size();
  Tensor low = zeros_for({dims(values), DType::i64, values.device()});
  // The answer is one of the `count` from `low` on.
  for (int64_t count = n + 1; count > 1; count -= count / 2) {
    const int64_t half = count / 2;
    const Tensor entry = count == n + 1 ? slice_along(sorted, 0, half - 1, half)
                                        : gather_along(slice_along(sorted, 0, half - 1, n), low, 0);
    low = where(goes_before(entry), low + half, low);
  }
  return low;
}

/// Whether a goes before b, where NaN comes last.
Tensor is_less(In a, In b, bool b_may_be_nan) {
  return b_may_be_nan ? ~(b <= a) & ~isnan(a) : a < b;
}

}  // namespace

void refuse_where(In bad, std::string_view caller, std::string_view message, int64_t step) {
  if (!may_hold(bad)) return;
  static_cast<void>(checked(bad, bad, Failure::Kind::numeric, text(caller, ": ", message),
                            positions_along(0, 1, bad.size(), bad.device()) * step));
}

KnotTable::KnotTable(std::string_view caller, In given_knots, In given_values, int64_t fewest,
                     In points) {
  if (rank(given_knots) != 1 || rank(given_values) == 0 ||
      dims(given_values)[0] != given_knots.size() || given_knots.size() < fewest) {
    fail<ShapeError>(caller, " needs a vector of ", fewest,
                     " or more knots and a value for each, but the knots are ", dims(given_knots),
                     " and the values ", dims(given_values));
  }
  if (is_complex(given_knots.dtype()))
    fail<DTypeError>(caller, " needs real knots, but got ", given_knots.dtype());
  const Borrowed all(given_knots, given_values, points);
  const DType dtype = inexact_dtype(common_dtype(all));
  common_device(caller, all);
  knots = given_knots.astype(real_dtype(dtype));
  values = given_values.astype(dtype);
}

void KnotTable::require_order(std::string_view caller, bool strictly) const {
  const Tensor all = stop_gradient(knots);
  const Tensor before = slice_along(all, 0, 0, all.size() - 1),
               after = slice_along(all, 0, 1, all.size());
  refuse_where(~isfinite(all), caller, "knot {} is not finite");
  refuse_where(strictly ? after <= before : after < before, caller,
               strictly ? "the knots must rise strictly, but do not after knot {}"
                        : "the knots must be sorted, but descend after knot {}");
}

Tensor KnotTable::as_points(std::string_view caller, In x) const {
  if (is_complex(x.dtype())) fail<DTypeError>(caller, " needs real points, but got ", x.dtype());
  return strengthened(converted(caller, Borrowed(x, knots), knots.dtype())[0]);
}

Tensor KnotTable::beside_values(In x) const {
  return reshape(x, joined(dims(x), Shape::filled(rank(values) - 1, 1)));
}

Intervals::Intervals(In knots, In points) : shape_(dims(points)) {
  const Tensor x = reshape(stop_gradient(points), {points.size()});
  const int64_t n = knots.size();
  positions_ = bisection(slice_along(stop_gradient(knots), 0, 1, std::max<int64_t>(n - 1, 1)), x,
                         [&](In knot) { return knot <= x; });
}

Tensor Intervals::left(In table) const {
  Shape along = Shape::filled(rank(table), 1);
  along[0] = positions_.size();
  return reshape(gather_along(table, reshape(positions_, along), 0),
                 joined(shape_, {dims(table).begin() + 1, dims(table).end()}));
}

Tensor Intervals::right(In table) const {
  const int64_t n = dims(table)[0];
  return left(n == 1 ? table : slice_along(table, 0, 1, n));
}

}  // namespace detail

using namespace detail;

template <class>
Tensor searchsorted(In sorted, In values, SearchSide side) {
  if (rank(sorted) != 1) {
    fail<ShapeError>("searchsorted needs a sorted vector, but the shape is ", dims(sorted),
                     "; vmap searches several");
  }
  require_dtype("searchsorted", kOrdered, common_dtype(Borrowed(sorted, values)));
  const Device device = common_device("searchsorted", Borrowed(sorted, values));
  const Tensor table = stop_gradient(sorted),
               x = reshape(stop_gradient(values), {values.size()}).to(device);

  // The check reads about as many entries as the search does.
  constexpr int64_t kLeastChecked = 4096;
  const int64_t n = table.size(),
                step = 1 + n / (kLeastChecked + 4 * x.size() * std::bit_width<std::uint64_t>(n));
  const Tensor some = table(Slice(0, {}, step));
  refuse_where(is_less(some(Slice(1)), some(Slice(0, -1)), true), "searchsorted",
               "the vector must be sorted, but descends after entry {}", step);

  const Tensor is_nan = isnan(x);
  const bool has_nan = is_inexact(x.dtype()) && may_hold(is_nan);
  const auto goes_before = [&](In entry) {
    if (side == SearchSide::left) return is_less(entry, x, has_nan);
    return has_nan ? (entry <= x) | is_nan : entry <= x;
  };
  return reshape(bisection(table, x, goes_before), dims(values));
}
template COTAN_EXPORT Tensor searchsorted<>(In, In, SearchSide);

}  // namespace cotan
