// Lists of tensors as vectors: norms, inner products, precisions and random entries.
#pragma once

#include <functional>
#include <random>

#include "cotan/tensor.hpp"

namespace cotan::detail::check {

/// From inexact tensors to inexact tensors.
using Function = std::function<Tensors(const Tensors&)>;

/// The tensors that can have derivatives.
Tensors inexact_only(const TensorList& list);

/// The largest modulus of an entry; NaN if there is one.
double largest(const Tensor& x);
double largest(const Tensors& x);
double largest_finite(const Tensor& x);
/// Re<a, b>
Tensor inner(const Tensors& a, const Tensors& b);
/// x + step direction
Tensors moved(const Tensors& x, double step, const Tensors& direction);

/// Real or complex as x is, in the precision of that real dtype. Integers stay as they are.
Tensor in_precision(const Tensor& x, DType precision);
Tensors in_precision(const Tensors& x, DType precision);
/// x in the dtypes and on the devices of `model`.
Tensors like(const Tensors& x, const Tensors& model);
/// The coarser of two real dtypes.
inline DType coarser(DType a, DType b) { return epsilon(a) > epsilon(b) ? a : b; }

class Noise {
 public:
  explicit Noise(std::uint64_t seed) : engine_(seed) {}
  /// Parts in (-1, 1), as f64 or c128. The stream is the same with every standard library.
  Tensor uniform(const Shape& shape, bool complex);
  /// Entries of about that size, none near zero, which every inexact dtype holds exactly.
  Tensor direction(const Tensor& model, double size);

 private:
  std::mt19937_64 engine_;
};

}  // namespace cotan::detail::check
