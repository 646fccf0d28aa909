// Correlation and convolution in any number of dimensions.
//
// Both slide a *kernel* along a *signal*, and sum the products at each position. They follow
// SciPy's signal module, and add the strides, dilations and channels of neural networks. arrays.hpp
// explains why they are templates.
#pragma once

#include <optional>

#include "cotan/arrays.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Which positions of the kernel give a result, for a signal of length n and a kernel of length k.
enum class CorrelationMode : std::uint8_t {
  valid,  ///< The n - k + 1 positions at which the kernel lies wholly inside the signal.
  same,   ///< The n positions in the middle of those that `full` gives.
  full,   ///< The n + k - 1 positions at which the kernel overlaps the signal at all.
};

/// How the sums are computed.
enum class CorrelationMethod : std::uint8_t {
  /// Picks whichever of the other two methods should be faster. Results so small that an FFT would
  /// lose them in the rounding of larger ones are summed directly. On a GPU it always picks
  /// `direct`.
  automatic,
  /// Sums the products one by one.
  direct,
  /// Multiplies Fourier transforms. The error of each result is small compared with the largest
  /// result, but not always compared with its own size. Integers still come out exact, and a NaN or
  /// inf still reaches only the results whose sums include it.
  fft,
};

/// The options of correlate and convolve. `stride`, `dilation` and `padding` each hold one entry
/// for every axis along which the kernel slides, or a single entry for all of them.
struct CorrelationOptions {
  /// The default is `valid` for correlate and `full` for convolve, as in NumPy.
  std::optional<CorrelationMode> mode = {};
  /// With a stride of s, only every s-th result is computed, starting with the first.
  Shape stride = {1};
  /// The distance in the signal between neighbouring entries of the kernel.
  Shape dilation = {1};
  /// The number of entries added at each end of the signal, on top of those that the mode adds.
  Shape padding = {0};
  /// What the signal is taken to hold beyond its ends.
  PadMode boundary = PadMode::zeros;
  /// Gives the operands channels, as in a layer of a neural network. The signal then has the shape
  /// [batch..., in, axes...], the kernel has [out, in / groups, axes...], and the result has
  /// [batch..., out, axes...]. Each output channel sums over the input channels.
  bool channels = false;
  /// Divides the input and the output channels into this many groups, which do not mix. It needs
  /// `channels`.
  detail::Whole<std::int64_t> groups = 1;
  CorrelationMethod method = CorrelationMethod::automatic;
};

/// Returns the correlation of x with the kernel: y[i] is the sum over k of x[i + k]
/// conj(kernel[k]).
///
/// A kernel of d axes slides along the last d axes of x, and the axes before those are a batch. In
/// the mode `valid`, if the kernel is larger than the signal along every axis, the signal slides
/// along the kernel instead.
///
///     const Tensor y = correlate(tensor({1, 2, 4}), tensor({-1, 1}));  // [1 2]
///
/// Raises ShapeError if the signal or the kernel is empty, or if their shapes and the options do
/// not fit together.
template <class = void>
Tensor correlate(const Tensor& x, const Tensor& kernel, const CorrelationOptions& options = {});

/// Returns the convolution of x with the kernel: y[i] is the sum over k of x[i - k] kernel[k]. The
/// shapes, options and errors are those of correlate(), but the default mode is `full`.
///
///     const Tensor y = convolve(tensor({1, 2, 4}), tensor({1, 1}));  // [1 3 6 4]
template <class = void>
Tensor convolve(const Tensor& x, const Tensor& kernel, const CorrelationOptions& options = {});

}  // namespace cotan

#pragma GCC visibility pop
