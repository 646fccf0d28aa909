// The operations that a plan is carried out with, in each semiring.
#pragma once

#include "ops/einsum/pairing.hpp"
#include "ops/support.hpp"

namespace cotan::detail {

class Algebra {
 public:
  /// Over axes that are not empty.
  virtual Tensor sum(In x, const Dims& axes) const = 0;
  /// `pairing` holds a Pairing with no empty label.
  virtual Tensor contract(In a, In b, const Attrs& pairing) const = 0;
  /// The empty sum, as a scalar of that dtype and device.
  virtual Tensor zero(const Spec& like) const = 0;

 protected:
  ~Algebra() = default;
};

const Algebra& standard_algebra();

/// Contracts by way of batches of matrices.
class MatrixAlgebra : public Algebra {
 public:
  Tensor contract(In a, In b, const Attrs& pairing) const final;

 protected:
  ~MatrixAlgebra() = default;
  /// Elementwise, with broadcasting.
  virtual Tensor multiply(In a, In b) const = 0;
  /// [batch, m, k] and [batch, k, n] give [batch, m, n].
  virtual Tensor matrix_product(In a, In b) const = 0;
};

/// Any built-in semiring but the standard one.
class KernelAlgebra final : public MatrixAlgebra {
 public:
  explicit KernelAlgebra(Semiring semiring) : semiring_(semiring) {}
  Tensor sum(In x, const Dims& axes) const override;
  Tensor zero(const Spec& like) const override;

 private:
  Tensor multiply(In a, In b) const override;
  Tensor matrix_product(In a, In b) const override;
  Semiring semiring_;
};

class CustomAlgebra final : public MatrixAlgebra {
 public:
  explicit CustomAlgebra(const CustomSemiring& semiring);
  Tensor sum(In x, const Dims& axes) const override;
  Tensor zero(const Spec& like) const override;

 private:
  Tensor multiply(In a, In b) const override;
  Tensor matrix_product(In a, In b) const override;
  Tensor add(In a, In b) const;
  Tensor sum_along(Tensor x, int axis) const;
  const CustomSemiring& semiring_;
};

std::string_view name_of(Semiring semiring);

}  // namespace cotan::detail
