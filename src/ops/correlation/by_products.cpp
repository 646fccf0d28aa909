// A correlation as a product of matrices. The windows of the signal are the columns of one matrix,
// and the kernels are the rows of another. A convolution goes the other way: the product gives the
// windows, which are added into the result where they overlap.
//
// All the windows together are as large as the signal times the kernel. So the terms are cut in
// halves until the windows of a part fit in a cache. Windows are moved in runs, along their rows if
// those are long. For small images, the channels or the batch are made the last axis instead.

#include <algorithm>

#include "cotan/contraction.hpp"
#include "ops/correlation/methods.hpp"

namespace cotan::detail {
namespace {

// Among the axes of the terms.
constexpr int kGroup = 0, kSignal = 1, kOutput = 2, kInput = 3;

struct Run {
  int axis;  ///< of the terms
  int64_t length;
};

Run longest_run(const SlidingTerms& terms) {
  const int last_position = SlidingTerms::kFirstPosition + terms.rank() - 1;
  const Run row = terms.positions.back() >= terms.taps.back()
                      ? Run{last_position, terms.positions.back()}
                      : Run{last_position + terms.rank(), terms.taps.back()};
  const Run channels = terms.convolves ? Run{kOutput, terms.outputs} : Run{kInput, terms.inputs},
            other = channels.length >= terms.signals ? channels : Run{kSignal, terms.signals};
  constexpr int64_t kLongRow = 32;
  return row.length < kLongRow && other.length > 2 * row.length ? other : row;
}

/// The axes, with that one last if it is among them.
Dims ending_in(Dims axes, int64_t last) {
  std::stable_partition(axes.begin(), axes.end(), [&](int64_t axis) { return axis != last; });
  return axes;
}

/// The same tensor, with its axes in that order in memory.
Tensor stored_in(const Dims& order, In x) {
  return transpose(contiguous(transpose(x, as_axes(order))), as_axes(inverse_permutation(order)));
}

class Products {
 public:
  explicit Products(const SlidingTerms& terms)
      : terms_(terms),
        run_(longest_run(terms).axis),
        positions_(axis_range(0, terms.rank())),
        taps_(positions_) {
    for (int64_t& axis : positions_) axis += SlidingTerms::kFirstPosition;
    for (int64_t& axis : taps_) axis += SlidingTerms::kFirstPosition + terms.rank();
    rows_ = ending_in(joined({kOutput}, terms.convolves ? taps_ : Dims()), run_);
    inner_ = ending_in(joined({kInput}, terms.convolves ? Dims() : taps_), run_);
    columns_ = ending_in(joined({kSignal}, positions_), run_);
  }

  Tensor of(Tensor a, In b) const {
    Dims order = axis_range(0, rank(a));
    if (run_ <= kInput) order = ending_in(order, run_ == kSignal ? 1 : 2);
    const Dims of_result = terms_.convolves ? order : axis_range(0, rank(a));
    if (!terms_.convolves && run_ <= kInput) a = stored_in(order, a);
    const Tensor y = transpose(
        allocate_filled({picked(terms_.result_shape(), of_result), a.dtype(), a.device()}, 0),
        as_axes(inverse_permutation(of_result)));
    const Dims of_kernels = terms_.convolves ? order_of(inner_, rows_) : order_of(rows_, inner_);
    add(over_terms(0, a), stored_in(of_kernels, over_terms(1, b)),
        over_terms(SlidingTerms::kResult, y));
    return contiguous(y);
  }

 private:
  /// The taps or the positions along one axis, and how far apart they land in the result.
  struct Line {
    int axis;
    int64_t count, step;

    int64_t span() const { return (count - 1) * step; }
    /// How many neighbours land within one step of the other line.
    int64_t within(const Line& other) const { return (other.step - 1) / step + 1; }
    int64_t steps_beside(const Line& other) const { return (count - 1) / within(other) + 1; }
  };

  /// The tensor along all the axes of the terms, with an extent of 1 where it has no such axis.
  Tensor over_terms(int tensor, In x) const {
    Shape shape = terms_.shape();
    const Dims follows = terms_.strides_of(tensor, Dims::filled(rank(x), 1));
    for (int axis = 0; axis < length(shape); ++axis)
      shape[axis] = follows[axis] == 0 ? 1 : shape[axis];
    return strided_view(x, shape, terms_.strides_of(tensor, node(x).strides));
  }

  /// Adds the terms to y. All three are views over the terms.
  void add(In a, In b, In y) const {
    In windows = terms_.convolves ? y : a;
    // Each part passes over the other two tensors, or a share of the larger.
    const int64_t most =
        std::max<int64_t>(a.device() == Device::cpu() ? 1 << 17 : 1 << 24,
                          4 * std::min(b.size(), (terms_.convolves ? a : y).size()));
    if (windows.size() <= most) return add_overlapping(y, product(a, b, dims(y)), 0);
    const int axis = axis_to_cut(dims(windows));
    const int64_t n = dims(windows)[axis];
    for (const auto& range : {std::pair{int64_t{0}, n / 2}, std::pair{n / 2, n}}) {
      const auto half = [&](In x) {
        return dims(x)[axis] == 1 ? x : slice_along(x, axis, range.first, range.second);
      };
      add(half(a), half(b), half(y));
    }
  }

  // The longest, but runs are kept whole for longer.
  int axis_to_cut(const Shape& shape) const {
    constexpr double kRunWeight = 1.0 / 32;
    const auto weight = [&](int axis) {
      return static_cast<double>(shape[axis] - 1) * (axis == run_ ? kRunWeight : 1);
    };
    int best = 0;
    for (int axis = 1; axis < length(shape); ++axis)
      best = weight(axis) > weight(best) ? axis : best;
    return best;
  }

  /// The group, then those axes, then the rest, whose extents are 1.
  Dims order_of(const Dims& rows, const Dims& columns) const {
    const Dims used = joined(joined({kGroup}, rows), columns);
    return joined(used, other_axes(used, static_cast<int>(taps_.back()) + 1));
  }
  /// If it takes a copy, that has the runs dense.
  Tensor matrices(In x, const Dims& rows, const Dims& columns) const {
    if (contains(rows, run_)) return matrix_transpose(matrices(x, columns, rows));
    return reshape(transpose(x, as_axes(order_of(rows, columns))),
                   {dims(x)[kGroup], element_count(picked(dims(x), rows)),
                    element_count(picked(dims(x), columns))});
  }

  Tensor product(In a, In b, const Shape& shape) const {
    const bool is_transposed = contains(rows_, run_);
    const Tensor flat = is_transposed
                            ? matmul(matrices(a, columns_, inner_), matrices(b, inner_, rows_))
                            : matmul(matrices(b, rows_, inner_), matrices(a, inner_, columns_));
    const Dims order = is_transposed ? order_of(columns_, rows_) : order_of(rows_, columns_);
    return transpose(reshape(flat, picked(shape, order)), as_axes(inverse_permutation(order)));
  }

  // One step writes no entry twice. Where windows overlap along an axis, the steps go through its
  // taps or its positions, whichever takes fewer, as many at once as stay apart.
  void add_overlapping(In y, In part, int k) const {
    if (k == terms_.rank()) {
      const Axes order = as_axes(ending_in(axis_range(0, rank(y)), terms_.convolves ? run_ : -1));
      const Tensor total = transpose(y, order);
      return find_backend(y.device(), y.dtype())->copy(total + transpose(part, order), total);
    }
    const auto line = [&](int64_t axis, int64_t step) {
      return Line{static_cast<int>(axis), dims(y)[axis], step};
    };
    Line cut = line(taps_[k], terms_.dilations[k]), whole = line(positions_[k], terms_.strides[k]);
    if (whole.step > cut.span() || cut.step > whole.span()) return add_overlapping(y, part, k + 1);
    if (cut.steps_beside(whole) > whole.steps_beside(cut)) std::swap(cut, whole);

    // A launch costs a GPU more than a pass over zeros does.
    constexpr int64_t kFewSteps = 4, kMostPadding = 8;
    if (y.device() != Device::cpu() && cut.steps_beside(whole) > kFewSteps &&
        cut.span() + whole.span() < kMostPadding * whole.count)
      return add_skewed(y, part, k, cut, whole);
    const int64_t apart = cut.within(whole);
    for (int64_t first = 0; first < cut.count; first += apart) {
      const auto some = [&](In x) {
        return slice_along(x, cut.axis, first, std::min(first + apart, cut.count));
      };
      add_overlapping(some(y), some(part), k + 1);
    }
  }

  // Shifts each row of the terms to where it lands, as in long multiplication, and sums the rows.
  void add_skewed(In y, In part, int k, const Line& rows, const Line& columns) const {
    Shape shape = dims(y);
    shape[columns.axis] = rows.span() + columns.span() + 1;
    const Tensor shifted = allocate_filled({shape, y.dtype(), y.device()}, 0);
    Dims strides = node(shifted).strides;
    strides[rows.axis] += rows.step * strides[columns.axis];
    strides[columns.axis] *= columns.step;
    find_backend(y.device(), y.dtype())->copy(part, strided_view(shifted, dims(y), strides));

    shape[rows.axis] = 1;
    strides = node(y).strides;
    strides[columns.axis] /= columns.step;
    const Tensor sums = sum(shifted, rows.axis).astype(y.dtype());
    add_overlapping(strided_view(y, shape, strides), reshape(sums, shape), k + 1);
  }

  const SlidingTerms& terms_;
  // Axes of the terms. The product is of a rows x inner and an inner x columns matrix.
  const int run_;
  Dims positions_, taps_, rows_, inner_, columns_;
};

}  // namespace

Tensor by_products(In a, In b, const SlidingTerms& terms) { return Products(terms).of(a, b); }

double time_by_products(const SlidingTerms& terms, const Spec& like) {
  constexpr double kCall = 6000, kTermByte = 0.0038, kMultiprecisionTerm = 40;
  constexpr double kMovedByte = 0.1, kRun = 4, kOtherEntry = 0.6, kMovesInAnAddition = 3;
  const auto bytes = static_cast<double>(item_size(like.dtype));
  const double windows =
      terms.count() / static_cast<double>(terms.convolves ? terms.inputs : terms.outputs);
  const double term = is_multiprecision(like.dtype) ? kMultiprecisionTerm : kTermByte * bytes,
               move = kMovedByte * bytes + kRun / static_cast<double>(longest_run(terms).length);
  return kCall + terms.count() * term +
         windows * move * (terms.convolves ? kMovesInAnAddition : 1) +
         volume(terms.result_shape()) * kOtherEntry;
}

}  // namespace cotan::detail
