// RapidCheck generators of shapes, dtypes, tensors and matrices. Link cotan::gradcheck.
//
// A failing case shrinks to fewer axes, smaller extents, plainer layouts and f64. Entries stay
// generic: round ones would land on ties and kinks, where a gradient check fails for a new reason.
#pragma once

#include <rapidcheck.h>

#include <utility>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan::generators {

/// Every bound is included.
struct ShapeOptions {
  int min_rank = 0, max_rank = 3;
  int min_extent = 0, max_extent = 4;
};
rc::Gen<Shape> shapes(ShapeOptions options = {});
/// Two shapes that broadcast: each drops leading axes of a common shape, and turns extents into 1.
rc::Gen<std::pair<Shape, Shape>> broadcast_pairs(ShapeOptions options = {});

rc::Gen<DType> dtypes();
/// The dtypes that have derivatives.
rc::Gen<DType> inexact_dtypes();

/// Real and imaginary parts are uniform in (-1, 1), and integers in [-9, 9].
rc::Gen<Tensor> tensors(const Shape& shape, DType dtype = DType::f64);
inline rc::Gen<Tensor> tensors(std::initializer_list<detail::AnyInteger> shape,
                               DType dtype = DType::f64) {
  return tensors(Shape(shape), dtype);
}
rc::Gen<Tensor> tensors(rc::Gen<Shape> shape = shapes(),
                        rc::Gen<DType> dtype = rc::gen::just(DType::f64));
/// The same values as views of other memory: axes in another order, reversed, or with gaps.
rc::Gen<Tensor> strided(rc::Gen<Tensor> values);

struct MatrixOptions {
  int min_size = 1, max_size = 5;
  DType dtype = DType::f64;
  Shape batch = {};
};
/// Orthogonal, for a real dtype.
rc::Gen<Tensor> unitary_matrices(const MatrixOptions& options = {});
/// Hermitian, with eigenvalues that fall geometrically from 1 to 1 / condition.
rc::Gen<Tensor> definite_matrices(double condition = 10, const MatrixOptions& options = {});
/// Square, with singular values that fall geometrically from 1 to 1 / condition.
rc::Gen<Tensor> conditioned_matrices(double condition, const MatrixOptions& options = {});

}  // namespace cotan::generators

namespace cotan {
/// RapidCheck would otherwise describe a counterexample without its shape and dtype.
void showValue(const Tensor& x, std::ostream& out);
}  // namespace cotan

#pragma GCC visibility pop
