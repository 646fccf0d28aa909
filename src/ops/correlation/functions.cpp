// correlate and convolve as users call them: modes, padding, batches and channels, laid out for the
// ops of sliding.hpp.

#include <algorithm>

#include "core/exports.hpp"
#include "ops/correlation/sliding.hpp"

namespace cotan {

using namespace detail;

namespace {

/// One entry for each sliding axis.
Dims per_axis(const char* caller, const char* name, const Shape& given, int axes, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 40;
  if (length(given) != 1 && length(given) != axes) {
    fail<ShapeError>(caller, ": the ", name, " ", given,
                     " needs one entry, or one for each of the ", axes,
                     " axes that the kernel slides along");
  }
  if (std::ranges::min(given) < least || std::ranges::max(given) > kMost)
    fail<ShapeError>(caller, ": the ", name, " ", given, " must be from ", least, " to 2^40");
  return length(given) == axes ? given : Dims::filled(axes, given[0]);
}

class Call {
 public:
  Call(const char* caller, In x, In kernel, const CorrelationOptions& options, CorrelationMode mode)
      : caller_(caller),
        options_(options),
        mode_(options.mode.value_or(mode)),
        signal_(dims(x)),
        kernel_(dims(kernel)),
        axes_(rank(kernel) - (options.channels ? 2 : 0)),
        groups_(options.groups) {
    require_shapes();
    strides_ = per_axis(caller, "stride", options.stride, axes_, 1);
    dilations_ = per_axis(caller, "dilation", options.dilation, axes_, 1);
    padding_ = per_axis(caller, "padding", options.padding, axes_, 0);
  }

  Axes sliding_axes() const { return as_axes(axis_range(-axes_, 0)); }

  /// The sums of x[i + k] weights[k].
  Tensor correlation(In x, In weights) const {
    const Shape batch = without_last(signal_, axes_ + (options_.channels ? 1 : 0));
    const int64_t signals = element_count(batch), inputs = options_.channels ? kernel_[1] : 1,
                  outputs = options_.channels ? kernel_[0] : 1;
    const Tensor a =
        moveaxis(reshape(x, joined({signals, groups_, inputs}, last_axes(signal_))), 1, 0);
    const Tensor b =
        reshape(weights, joined({groups_, outputs / groups_, inputs}, last_axes(kernel_)));
    const Tensor y =
        has_larger_kernel() ? inside(flip(b, sliding_axes()), flip(a, sliding_axes())) : slid(a, b);
    return reshape(moveaxis(y, 0, 1), joined(options_.channels ? joined(batch, {outputs}) : batch,
                                             sliding_extents(dims(y))));
  }

 private:
  Shape last_axes(const Shape& shape) const { return {shape.end() - axes_, shape.end()}; }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail<ShapeError>(caller_, ": the signal ", signal_, " and the kernel ", kernel_,
                     " do not fit: ", parts...);
  }

  void require_shapes() const {
    if (!options_.channels) {
      if (groups_ != 1) fail<ShapeError>(caller_, ": groups need .channels = true");
      if (axes_ < 1 || axes_ > length(signal_))
        refuse("the kernel needs an axis, and no more axes than the signal");
    } else {
      if (axes_ < 1 || axes_ >= length(signal_))
        refuse("with channels, they must be (batch..., in, axes...) and (out, in, axes...)");
      const int64_t inputs = signal_.end()[-axes_ - 1];
      if (groups_ < 1 || inputs % groups_ != 0 || kernel_[0] % groups_ != 0)
        refuse(inputs, " channels in and ", kernel_[0], " out do not make ", groups_, " groups");
      if (inputs / groups_ != kernel_[1])
        refuse("the kernel takes ", kernel_[1], " channels, but gets ", inputs / groups_);
    }
    if (contains(last_axes(signal_), 0) || contains(last_axes(kernel_), 0))
      refuse("an axis that the kernel slides along is empty");
  }

  // NumPy and SciPy then exchange the two.
  bool has_larger_kernel() const {
    const auto is_plain = [](const Dims& option, int64_t usual) {
      return std::ranges::count(option, usual) == length(option);
    };
    return mode_ == CorrelationMode::valid && !options_.channels && is_plain(strides_, 1) &&
           is_plain(dilations_, 1) && is_plain(padding_, 0) && last_axes(signal_) != kernel_ &&
           std::ranges::equal(last_axes(signal_), kernel_, std::less_equal());
  }

  int64_t reach_of(In b, int k) const {
    return element_count({dims(b)[kLeadingAxes + k] - 1, dilations_[k]}) + 1;
  }

  // At the places where the kernel lies inside the signal.
  Tensor inside(In a, In b) const {
    Sliding how{false, strides_, dilations_, {}, options_.method};
    for (int k = 0; k < axes_; ++k) {
      const int64_t n = dims(a)[kLeadingAxes + k], reach = reach_of(b, k);
      if (reach > n) {
        refuse("along its axis ", k, " the kernel reaches over ", reach, " entries of ", n,
               "; use the mode same or full");
      }
      how.extents.push_back((n - reach) / strides_[k] + 1);
      if (how.extents[k] == 1) how.strides[k] = 1;
      if (reach == 1) how.dilations[k] = 1;
    }
    return slide(a, b, how);
  }

  Tensor slid(In a, In b) const {
    Shape low = Shape::filled(kLeadingAxes, 0), high = low, full;
    for (int k = 0; k < axes_; ++k) {
      const int64_t extra = mode_ == CorrelationMode::valid ? 0 : reach_of(b, k) - 1,
                    after = mode_ == CorrelationMode::same ? extra / 2 : extra;
      low.push_back(padding_[k] + (mode_ == CorrelationMode::same ? extra - after : extra));
      high.push_back(padding_[k] + after);
      full.push_back(dims(a)[kLeadingAxes + k] + extra);
    }
    if (mode_ == CorrelationMode::valid || options_.boundary != PadMode::zeros ||
        std::ranges::max(strides_) > 1)
      return inside(pad(a, low, high, options_.boundary), b);
    // The op that convolves gives all results without padding, which for a long kernel would be
    // most of the work.
    for (int k = 0; k < axes_; ++k) {
      low[kLeadingAxes + k] -= reach_of(b, k) - 1;
      high[kLeadingAxes + k] -= reach_of(b, k) - 1;
    }
    return pad(
        slide(a, flip(b, sliding_axes()), {true, strides_, dilations_, full, options_.method}), low,
        high);
  }

  const char* caller_;
  const CorrelationOptions& options_;
  const CorrelationMode mode_;
  const Shape signal_, kernel_;
  const int axes_;  // that the kernel slides along
  const int64_t groups_;
  Dims strides_, dilations_, padding_;
};

Tensor filtered(In x, In kernel, const CorrelationOptions& options, bool convolves) {
  const char* caller = convolves ? "convolve" : "correlate";
  const Call call(caller, x, kernel, options,
                  convolves ? CorrelationMode::full : CorrelationMode::valid);
  const DType dtype = common_dtype(Borrowed(x, kernel));
  const TensorList both =
      converted(caller, Borrowed(x, kernel), dtype == DType::boolean ? DType::i64 : dtype);
  return call.correlation(both[0], convolves ? flip(both[1], call.sliding_axes()) : conj(both[1]))
      .astype(dtype);
}

}  // namespace

template <class>
Tensor correlate(In x, In kernel, const CorrelationOptions& options) {
  return filtered(x, kernel, options, false);
}
template COTAN_EXPORT Tensor correlate<>(In, In, const CorrelationOptions&);

template <class>
Tensor convolve(In x, In kernel, const CorrelationOptions& options) {
  return filtered(x, kernel, options, true);
}
template COTAN_EXPORT Tensor convolve<>(In, In, const CorrelationOptions&);

}  // namespace cotan
