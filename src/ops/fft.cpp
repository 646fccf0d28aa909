#include "cotan/fft.hpp"

#include <algorithm>

#include "ir/emitter.hpp"
#include "ir/standalone.hpp"
#include "ops/fft_emission.hpp"
#include "ops/reduction/family.hpp"

namespace cotan {
namespace detail {
namespace {

constexpr int64_t kInverse = 1, kDivided = 2, kDoubled = 4;

// axes: those transformed. mode: the fields of FftForm, as those bits. shape: empty for a complex
// signal; for a real one, its length along the last of the axes, where the spectrum is halved. With
// the other fields alike, each direction is the adjoint of the other.
class Fourier final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& attrs) const override {
    Specs results = {spec(x[0])};
    if (attrs.shape.empty()) return results;
    Spec& y = results[0];
    const bool inverse = (attrs.mode & kInverse) != 0;
    y.shape[attrs.axes.back()] = inverse ? attrs.shape[0] : attrs.shape[0] / 2 + 1;
    y.dtype = inverse ? real_dtype(y.dtype) : complex_dtype(y.dtype);
    return results;
  }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    const FftForm form = form_of(attrs);
    const auto along = [&](int i, In from, In to) {
      device.fft(from, static_cast<int>(attrs.axes[i]), form, to);
    };
    // All axes but one are transformed in place, which spares the caches.
    const int last = length(attrs.axes) - 1;
    if (!attrs.shape.empty() && form.inverse && last > 0) {
      const Tensor spectrum = allocate(spec(x[0]));
      for (int i = 0; i < last; ++i) along(i, i == 0 ? x[0] : spectrum, spectrum);
      return along(last, spectrum, y[0]);
    }
    for (int i = last; i >= 0; --i) along(i, i == last ? x[0] : y[0], y[0]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override { return linear_jvp(*this, site, dx); }
  TensorList vjp(const Site& site, Inputs dy) const override {
    Attrs adjoint = site.attrs;
    adjoint.mode ^= kInverse;
    return dispatch(*this, dy, adjoint);
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {}; }
  TensorList batch(const Batch& batch) const override {
    return dispatch(*this, batch.x, with_shifted_axes(batch.attrs));
  }
  OpGrid grid(const OpSignature& op) const override {
    return is_standalone() ? fourier_grid(op) : OpGrid::library("it is an FFT");
  }
  void emit(Emitter& e) const override { emit_fourier(e, form_of(e.attrs)); }

 private:
  static FftForm form_of(const Attrs& attrs) {
    const auto has = [&](int64_t bit) { return (attrs.mode & bit) != 0; };
    return {has(kInverse), has(kDivided), has(kDoubled)};
  }
};
constinit const Fourier fft_op({.name = "fft",
                                .family = Primitive::fft,
                                .dtypes = kInexact,
                                .serves = "ifft rfft irfft fftn ifftn rfftn irfftn"});

/// A GPU has only unscaled complex transforms along one axis, so the rest is built from other ops.
bool has_every_form(In x) { return x.device().kind() == Device::Kind::cpu; }

Dims filled_axes(const char* caller, In x, const Axes& axes) {
  Dims all = normal_axes(caller, axes, rank(x));
  for (const int64_t axis : all) {
    if (dims(x)[axis] == 0) fail<ShapeError>(caller, ": axis ", axis, " of ", dims(x), " is empty");
  }
  return all;
}

Tensor transformed(const char* caller, In x, const Axes& axes, bool inverse) {
  Tensor y = x.astype(complex_dtype(x.dtype()));
  Dims all = filled_axes(caller, x, axes);
  if (has_every_form(x) && !all.empty()) {
    std::sort(all.begin(), all.end());
    return run(fft_op, Borrowed(y), {.mode = inverse ? kInverse | kDivided : 0, .axes = all});
  }
  for (const int64_t axis : all)
    y = run(fft_op, Borrowed(y), {.mode = inverse ? kInverse : 0, .axes = {axis}});
  return inverse ? y / static_cast<double>(element_count(picked(dims(x), all))) : y;
}

Dims real_transform_axes(const char* caller, In x, const Axes& axes) {
  if (axes.size() == 0) fail<ShapeError>(caller, " needs at least one axis");
  return normal_axes(caller, axes, rank(x));
}

Tensor half_spectrum(const char* caller, In x, const Axes& axes) {
  if (is_complex(x.dtype()))
    fail<DTypeError>(caller, " needs a real signal, but got ", x.dtype(), "; use fft");
  const Dims all = real_transform_axes(caller, x, axes);
  const int last = static_cast<int>(all.back());
  if (has_every_form(x)) {
    const Tensor signal = x.astype(real_dtype(complex_dtype(x.dtype())));
    return run(fft_op, Borrowed(signal),
               {.axes = filled_axes(caller, x, axes), .shape = {dims(x)[last]}});
  }
  const Tensor half =
      slice_along(transformed(caller, x, last, false), last, 0, dims(x)[last] / 2 + 1);
  return transformed(caller, half, as_axes(without_last(all, 1)), false);
}

Tensor real_signal(const char* caller, In spectrum, const Shape& lengths, const Axes& axes) {
  const Dims all = real_transform_axes(caller, spectrum, axes);
  if (lengths.size() != all.size() || std::ranges::min(lengths) < 1) {
    fail<ShapeError>(caller, ": the lengths ", lengths,
                     " must be positive, one for each of the axes ", all);
  }
  const int last = static_cast<int>(all.back());
  const int64_t n = lengths.back();
  Tensor half = spectrum;
  for (int i = 0; i < length(all); ++i) {
    const int axis = static_cast<int>(all[i]);
    half = pad_along(half, axis, 0, (axis == last ? n / 2 + 1 : lengths[i]) - dims(half)[axis]);
  }
  if (has_every_form(half)) {
    half = half.astype(complex_dtype(half.dtype()));
    return run(fft_op, Borrowed(half),
               {.mode = kInverse | kDivided | kDoubled, .axes = all, .shape = {n}});
  }
  half = transformed(caller, half, as_axes(without_last(all, 1)), true);
  const Tensor mirrored = conj(flip(slice_along(half, last, 1, (n + 1) / 2), last));
  return real(transformed(caller, concatenate({half, mirrored}, last), last, true));
}

Tensor frequencies(const char* caller, int64_t n, In spacing, bool is_half) {
  if (n < 1) fail<ShapeError>(caller, ": the length must be positive, not ", n);
  if (rank(spacing) != 0)
    fail<ShapeError>(caller, ": the spacing must be a scalar, but its shape is ", dims(spacing));
  const Tensor step = checked(as_inexact(spacing), spacing == 0, Failure::Kind::numeric,
                              text(caller, ": the spacing is 0"));
  const Device device = spec(spacing).weak ? Device::current() : spacing.device();
  const Tensor k = positions_along(0, 1, is_half ? n / 2 + 1 : n, device);
  return (is_half ? k : where(2 * k < n, k, k - n)).astype(step.dtype()) / (step.to(device) * n);
}

Tensor rolled_by_half(const char* caller, Tensor x, const Axes& axes, int direction) {
  for (const int64_t axis : normal_axes(caller, axes, rank(x)))
    x = roll(x, direction * (dims(x)[axis] / 2), axis);
  return x;
}

}  // namespace

constinit const OpList kFftOps = {&fft_op};

}  // namespace detail

namespace fft {

using namespace detail;

Tensor fft(In x, Whole<int> axis) { return transformed("fft", x, axis, false); }
Tensor ifft(In x, Whole<int> axis) { return transformed("ifft", x, axis, true); }
Tensor rfft(In x, Whole<int> axis) { return half_spectrum("rfft", x, axis); }
Tensor irfft(In x, Whole<int64_t> n, Whole<int> axis) { return real_signal("irfft", x, {n}, axis); }

Tensor fftn(In x, const Axes& axes) { return transformed("fftn", x, axes, false); }
Tensor ifftn(In x, const Axes& axes) { return transformed("ifftn", x, axes, true); }
Tensor rfftn(In x, const Axes& axes) { return half_spectrum("rfftn", x, axes); }
Tensor irfftn(In x, const Shape& lengths, const Axes& axes) {
  return real_signal("irfftn", x, lengths, axes);
}

Tensor fftn(In x) { return fftn(x, every_axis(x)); }
Tensor ifftn(In x) { return ifftn(x, every_axis(x)); }
Tensor rfftn(In x) { return rfftn(x, every_axis(x)); }
Tensor irfftn(In x, const Shape& lengths) {
  return irfftn(x, lengths, as_axes(axis_range(-length(lengths), 0)));
}

Tensor fftfreq(Whole<int64_t> n, In spacing) { return frequencies("fftfreq", n, spacing, false); }
Tensor rfftfreq(Whole<int64_t> n, In spacing) { return frequencies("rfftfreq", n, spacing, true); }

Tensor fftshift(In x, const Axes& axes) { return rolled_by_half("fftshift", x, axes, 1); }
Tensor ifftshift(In x, const Axes& axes) { return rolled_by_half("ifftshift", x, axes, -1); }
Tensor fftshift(In x) { return fftshift(x, every_axis(x)); }
Tensor ifftshift(In x) { return ifftshift(x, every_axis(x)); }

}  // namespace fft
}  // namespace cotan
