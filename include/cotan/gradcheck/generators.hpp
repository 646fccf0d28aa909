// RapidCheck generators of random shapes, dtypes, tensors and matrices, for property tests. Link
// cotan::gradcheck.
//
// When a test fails, RapidCheck shrinks the case towards fewer and shorter axes, plainer layouts
// and f64. The values themselves do not shrink. Round numbers would land on ties and kinks, where a
// gradient check fails for a different reason.
#pragma once

#include <rapidcheck.h>

#include <utility>

#include "cotan/tensor.hpp"

#pragma GCC visibility push(default)

namespace cotan::generators {

/// The ranges for the number of axes (the rank) and the length of each (its extent). Both ends of a
/// range are included.
struct ShapeOptions {
  int min_rank = 0, max_rank = 3;
  int min_extent = 0, max_extent = 4;
};
/// Generates shapes. Raises ShapeError if a range is empty or negative.
rc::Gen<Shape> shapes(ShapeOptions options = {});
/// Generates two shapes that broadcast together. Each is made from a common shape, by dropping some
/// leading axes and setting some lengths to 1.
rc::Gen<std::pair<Shape, Shape>> broadcast_pairs(ShapeOptions options = {});

/// Generates any dtype.
rc::Gen<DType> dtypes();
/// Generates the floating-point dtypes, which are those that have derivatives.
rc::Gen<DType> inexact_dtypes();

/// Generates tensors of the given shape and dtype. Real and imaginary parts are uniform in (-1, 1),
/// and integers are from -9 to 9.
rc::Gen<Tensor> tensors(const Shape& shape, DType dtype = DType::f64);
/// Does the same, for a shape that is written in braces.
inline rc::Gen<Tensor> tensors(std::initializer_list<detail::AnyInteger> shape,
                               DType dtype = DType::f64) {
  return tensors(Shape(shape), dtype);
}
/// Generates such tensors with shapes and dtypes that come from other generators.
rc::Gen<Tensor> tensors(rc::Gen<Shape> shape = shapes(),
                        rc::Gen<DType> dtype = rc::gen::just(DType::f64));
/// Generates the same tensors as `values`, but laid out differently in memory: with their axes in
/// another order, reversed, or with gaps.
rc::Gen<Tensor> strided(rc::Gen<Tensor> values);

/// The options of the matrix generators. Each gives the shape [batch..., n, n], where n is from
/// `min_size` to `max_size`. A dtype that is not floating point raises DTypeError.
struct MatrixOptions {
  int min_size = 1, max_size = 5;
  DType dtype = DType::f64;
  Shape batch = {};
};
/// Generates unitary matrices, which in a real dtype are orthogonal.
rc::Gen<Tensor> unitary_matrices(const MatrixOptions& options = {});
/// Generates Hermitian positive definite matrices, whose eigenvalues fall geometrically from 1 to
/// 1 / `condition`. Raises NumericError unless `condition` is finite and at least 1.
rc::Gen<Tensor> definite_matrices(double condition = 10, const MatrixOptions& options = {});
/// Generates square matrices whose singular values fall geometrically from 1 to 1 / `condition`.
/// Raises NumericError unless `condition` is finite and at least 1.
rc::Gen<Tensor> conditioned_matrices(double condition, const MatrixOptions& options = {});

}  // namespace cotan::generators

namespace cotan {
/// Prints a tensor with its shape and dtype. RapidCheck calls this to describe a counterexample.
void showValue(const Tensor& x, std::ostream& out);
}  // namespace cotan

#pragma GCC visibility pop
