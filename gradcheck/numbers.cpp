#include "numbers.hpp"

#include <algorithm>
#include <cmath>

#include "core/dims.hpp"
#include "cotan/creation.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/reduction.hpp"
#include "cotan/tape.hpp"

namespace cotan::detail::check {
namespace {

std::vector<std::complex<double>> entries(const Tensor& x) {
  return stop_gradient(x).to_vector<std::complex<double>>();
}

double larger_or_nan(double a, double b) { return std::isnan(b) || b > a ? b : a; }

template <class Draw>
Tensor drawn(const Shape& shape, bool complex, const Draw& draw) {
  const auto part = [&] {
    std::vector<double> values(element_count(shape));
    std::ranges::generate(values, draw);
    return from_vector(values, shape).to(Device::cpu());
  };
  const Tensor re = part();
  return complex ? make_complex(re, part()) : re;
}

}  // namespace

Tensors inexact_only(const TensorList& list) {
  Tensors kept;
  for (const Tensor& x : list) {
    if (is_inexact(x.dtype())) kept.push_back(x);
  }
  return kept;
}

double largest(const Tensor& x) {
  double size = 0;
  for (const auto entry : entries(x)) size = larger_or_nan(size, std::abs(entry));
  return size;
}

double largest(const Tensors& x) {
  double size = 0;
  for (const Tensor& leaf : x) size = larger_or_nan(size, largest(leaf));
  return size;
}

double largest_finite(const Tensor& x) {
  double size = 0;
  for (const auto entry : entries(x)) {
    if (std::isfinite(std::abs(entry))) size = std::max(size, std::abs(entry));
  }
  return size;
}

Tensor inner(const Tensors& a, const Tensors& b) {
  Tensor total = 0.0;
  for (std::size_t i = 0; i < a.size(); ++i) total += sum(real(conj(a[i]) * b[i]));
  return total;
}

Tensors moved(const Tensors& x, double step, const Tensors& direction) {
  Tensors result;
  for (std::size_t i = 0; i < x.size(); ++i) result.push_back(x[i] + step * direction[i]);
  return result;
}

Tensor in_precision(const Tensor& x, DType precision) {
  if (!is_inexact(x.dtype())) return x;
  const Tensor placed = precision == DType::mp ? x.to(Device::cpu()) : x;
  return placed.astype(is_complex(x.dtype()) ? complex_dtype(precision) : precision);
}

Tensors in_precision(const Tensors& x, DType precision) {
  Tensors result;
  for (const Tensor& leaf : x) result.push_back(in_precision(leaf, precision));
  return result;
}

Tensors like(const Tensors& x, const Tensors& model) {
  Tensors result;
  for (std::size_t i = 0; i < x.size(); ++i) {
    // Only the CPU converts to and from mp.
    result.push_back(x[i].to(Device::cpu()).astype(model[i].dtype()).to(model[i].device()));
  }
  return result;
}

Tensor Noise::uniform(const Shape& shape, bool complex) {
  return drawn(shape, complex,
               [&] { return (static_cast<double>(engine_() >> 12U) + 0.5) * 0x1p-51 - 1; });
}

Tensor Noise::direction(const Tensor& model, double size) {
  const double scale = size > 0 ? std::ldexp(1.0, std::ilogb(size)) : 1;
  const Tensor values = drawn(model.shape(), is_complex(model.dtype()), [&] {
    const std::uint64_t bits = engine_();
    const double modulus = 0.25 + static_cast<double>(bits >> 44U) * 0x1p-20;
    return (bits & 1U) != 0 ? scale * modulus : -scale * modulus;
  });
  return like({values}, {model})[0];
}

}  // namespace cotan::detail::check
