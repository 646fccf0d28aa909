// The rules are those of Murray, "Differentiation of the Cholesky decomposition", 2016.

#include "ops/linalg/support.hpp"

namespace cotan {
namespace detail {
namespace {

class Cholesky final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Meaning meaning(const Attrs& /*attrs*/) const override { return {Meaning::Kind::cholesky}; }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& /*attrs*/) const override {
    const Tensor failed_at = allocate(per_matrix(x[0], {}, DType::i64));
    device.cholesky(x[0], y[0], failed_at);
    device.require_none(failed_at != 0, failed_at,
                        {Failure::Kind::numeric,
                         "cholesky: the matrix is not positive definite (its leading minor of "
                         "order {} is not positive); add a multiple of the identity, or use eigh",
                         true});
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In l = site.y[0];
    const Tensor whitened = divide_right(divide_left(l, Triangle::lower, hermitian_part(dx[0])),
                                         adjoint(l), Triangle::upper);
    return just(matmul(l, lower_half(whitened)));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    In l = site.y[0];
    const Tensor l_adjoint = adjoint(l);
    const Tensor middle = lower_half(matmul(l_adjoint, tril(dy[0])));
    return just(hermitian_part(
        divide_right(divide_left(l_adjoint, Triangle::upper, middle), l, Triangle::lower)));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.results = true}; }
};
constinit const Cholesky cholesky_op(
    {.name = "cholesky", .family = Primitive::cholesky, .dtypes = kInexact, .checks_values = true});

}  // namespace

constinit const OpList kCholeskyOps = {&cholesky_op};

}  // namespace detail

Tensor linalg::cholesky(const Tensor& a) {
  return detail::run(detail::cholesky_op, {detail::square_matrices("cholesky", a)});
}

}  // namespace cotan
