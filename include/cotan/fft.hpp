// Discrete Fourier transforms of any length.
//
// They follow NumPy's conventions: the forward transform is not scaled, and the inverse divides by
// the length n. Axes that are not transformed are a batch. Transforming along an empty axis raises
// ShapeError.
#pragma once

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan::fft {

/// Returns the Fourier transform of x along the axis. The result is complex, and has the shape of
/// x.
Tensor fft(const Tensor& x, detail::Whole<int> axis = -1);
/// Returns the inverse transform along the axis. The result is complex, and has the shape of x.
Tensor ifft(const Tensor& x, detail::Whole<int> axis = -1);

/// Returns the first n / 2 + 1 terms of the transform of a real signal of length n. The other terms
/// are their conjugates. Raises DTypeError if x is complex.
///
///     const Tensor spectrum = fft::rfft(tensor({1, 2, 3, 4}));  // [10 -2+2j -2]
///     const Tensor signal = fft::irfft(spectrum, 4);            // [1 2 3 4]
Tensor rfft(const Tensor& x, detail::Whole<int> axis = -1);
/// Undoes rfft, and returns the real signal of length n. The spectrum is first cut, or padded with
/// zeros, to n / 2 + 1 terms. Raises ShapeError unless n is positive.
Tensor irfft(const Tensor& x, detail::Whole<std::int64_t> n, detail::Whole<int> axis = -1);

/// Returns the transform over all axes.
Tensor fftn(const Tensor& x);
/// Returns the transform over the given axes.
Tensor fftn(const Tensor& x, const Axes& axes);
/// Returns the inverse transform over all axes.
Tensor ifftn(const Tensor& x);
/// Returns the inverse transform over the given axes.
Tensor ifftn(const Tensor& x, const Axes& axes);
/// Returns the transform of a real signal over all axes. The last axis keeps n / 2 + 1 terms, as in
/// rfft.
Tensor rfftn(const Tensor& x);
/// Returns the transform of a real signal over the given axes. The last one listed keeps n / 2 + 1
/// terms.
Tensor rfftn(const Tensor& x, const Axes& axes);
/// Undoes rfftn over as many of the last axes as `lengths` has entries. Those are the lengths of
/// the real signal.
Tensor irfftn(const Tensor& x, const Shape& lengths);
/// Undoes rfftn over the given axes. Raises ShapeError unless `lengths` has a positive entry for
/// each.
Tensor irfftn(const Tensor& x, const Shape& lengths, const Axes& axes);

/// Returns the frequency of each of the n terms that fft gives, for samples that are `spacing`
/// apart. First come 0 and the positive frequencies, and then the negative ones.
///
///     const Tensor f = fft::fftfreq(4, 0.5);  // [0 0.5 -1 -0.5]
///
/// The dtype is that of `spacing` if that is floating point, and f64 otherwise. Raises ShapeError
/// unless n is positive and `spacing` is a scalar.
Tensor fftfreq(detail::Whole<std::int64_t> n, const Tensor& spacing = 1.0);
/// Returns the frequency of each of the n / 2 + 1 terms that rfft gives, and is otherwise like
/// fftfreq.
Tensor rfftfreq(detail::Whole<std::int64_t> n, const Tensor& spacing = 1.0);

/// Rolls every axis of a spectrum so that frequency 0 is in the middle.
Tensor fftshift(const Tensor& x);
/// Rolls the given axes so that frequency 0 is in the middle.
Tensor fftshift(const Tensor& x, const Axes& axes);
/// Undoes fftshift on every axis. The two functions differ only for odd lengths.
Tensor ifftshift(const Tensor& x);
/// Undoes fftshift on the given axes.
Tensor ifftshift(const Tensor& x, const Axes& axes);

}  // namespace cotan::fft

#pragma GCC visibility pop
