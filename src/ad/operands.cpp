#include "ad/operands.hpp"

#include "ad/basics.hpp"
#include "ad/level.hpp"
#include "cotan/structure.hpp"
#include "cotan/tree.hpp"

namespace cotan::detail {

Tensor differentiable_input(const char* caller, const Tensor& x) {
  const Tensor& value = settled(x);
  const Spec& given = spec(value);
  if (is_inexact(given.dtype)) return strengthened(value);
  if (given.weak) return value.astype(DType::f64);
  fail<DTypeError>(caller, ": cannot differentiate by a tensor of ", given.dtype,
                   "; convert it with astype(DType::f64), or pass it as a later argument");
}

Tensor direction_for(const char* caller, const char* role, const Tensor& direction,
                     const Spec& like) {
  const Spec& given = spec(direction);
  if (given.shape != like.shape) {
    fail<ShapeError>(caller, ": a ", role, " has the shape ", given.shape, ", but its value has ",
                     like.shape);
  }
  if (is_complex(given.dtype) && !is_complex(like.dtype)) {
    fail<DTypeError>(caller, ": a ", role, " is complex, but its value is real (", like.dtype, ")");
  }
  return (given.weak ? direction.to(like.device) : settled(direction)).astype(like.dtype);
}

Tensor finished_derivative(Tensor derivative, const Spec& like) {
  if (!derivative.defined()) derivative = zeros_for(like);
  return is_plain(derivative) && !node(derivative).dense ? contiguous(derivative)
                                                         : std::move(derivative);
}

void throw_different_trees(const char* caller) {
  fail<ShapeError>(caller, ": the trees differ in their lengths or keys");
}

}  // namespace cotan::detail
