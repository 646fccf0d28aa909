// Reductions over segments: each row is scattered onto the result's row for its segment.

#include <algorithm>
#include <cmath>

#include "core/exports.hpp"
#include "cotan/arrays.hpp"
#include "ops/structure/gather.hpp"

namespace cotan {

using namespace detail;

namespace {

class Segments {
 public:
  Segments(const char* caller, In values, In segments, int64_t count)
      : shape_(dims(values).begin() + std::min(rank(segments), rank(values)), dims(values).end()),
        count_(count) {
    const Tensor given =
        as_indices(caller, segments).to(common_device(caller, Borrowed(values, segments)));
    if (rank(given) == 0 || joined(dims(given), shape_) != dims(values)) {
      fail<ShapeError>(caller, ": the segments ", dims(given),
                       " must have the shape of one or more leading axes of the values ",
                       dims(values));
    }
    if (count < 0) fail<ShapeError>(caller, ": the count of segments is ", count);
    rows_ =
        reshape(checked(given, (given < 0) | (given >= count), Failure::Kind::shape,
                        text(caller, ": segment {} is out of range for a count of ", count), given),
                joined({given.size()}, Shape::filled(shape_.size(), 1)));
  }

  /// Every segment starts as the scalar `start`.
  Tensor reduced(ScatterMode mode, In start, In values) const {
    return scattered(mode, start, reshape(values, joined({dims(rows_)[0]}, shape_)));
  }
  // A scatter adds in order, so floats are summed as doubles.
  Tensor totals(In values) const {
    const DType wide =
        promote_types(values.dtype(), is_inexact(values.dtype()) ? DType::f64 : DType::i64);
    return reduced(ScatterMode::add, 0, values.astype(wide));
  }
  Tensor sizes() const {
    return scattered(ScatterMode::add, 0, ones(dims(rows_), DType::i64, rows_.device()));
  }

 private:
  Tensor scattered(ScatterMode mode, In start, In rows) const {
    Shape shape = dims(rows);
    shape[0] = count_;
    return scatter_along(mode, broadcast_to(start.astype(rows.dtype()).to(rows.device()), shape),
                         rows_, rows, 0);
  }

  Shape shape_;  // of one row
  int64_t count_;
  Tensor rows_;
};

Tensor extremes(const char* caller, ScatterMode mode, In values, In segments, int64_t count) {
  require_dtype(caller, kOrdered, values.dtype());
  // A conversion to integers saturates.
  const bool is_min = mode == ScatterMode::min;
  const Tensor start =
      values.dtype() == DType::boolean ? Tensor(is_min) : Tensor(is_min ? HUGE_VAL : -HUGE_VAL);
  return Segments(caller, values, segments, count).reduced(mode, start, values);
}

}  // namespace

template <class>
Tensor segment_sum(In values, In segments, Whole<int64_t> count) {
  const Tensor totals = Segments("segment_sum", values, segments, count).totals(values);
  return is_inexact(values.dtype()) ? totals.astype(values.dtype()) : totals;
}
template COTAN_EXPORT Tensor segment_sum<>(In, In, Whole<int64_t>);

template <class>
Tensor segment_mean(In values, In segments, Whole<int64_t> count) {
  const Segments all("segment_mean", values, segments, count);
  const Tensor totals = all.totals(as_inexact(values)), sizes = all.sizes();
  return where(sizes > 0, totals / maximum(sizes, 1), NAN).astype(inexact_dtype(values.dtype()));
}
template COTAN_EXPORT Tensor segment_mean<>(In, In, Whole<int64_t>);

template <class>
Tensor segment_max(In values, In segments, Whole<int64_t> count) {
  return extremes("segment_max", ScatterMode::max, values, segments, count);
}
template COTAN_EXPORT Tensor segment_max<>(In, In, Whole<int64_t>);

template <class>
Tensor segment_min(In values, In segments, Whole<int64_t> count) {
  return extremes("segment_min", ScatterMode::min, values, segments, count);
}
template COTAN_EXPORT Tensor segment_min<>(In, In, Whole<int64_t>);

}  // namespace cotan
