// Determinants. det is a polynomial, so its derivatives exist at singular matrices: the first is
// the matrix of cofactors, and the second comes from singular values, without a division.

#include <cmath>
#include <limits>

#include "ops/conversion.hpp"
#include "ops/linalg/matrix_code.hpp"
#include "ops/reduction/family.hpp"

namespace cotan {
namespace detail {
namespace {

// The ops with four operands take a, then its LuFactors.
LuFactors factors_in(Inputs x) { return {x[1], x[2], x[3]}; }
Tensor pairing(In a, In b) { return sum(strong_multiply(a, b), {-2, -1}); }
constexpr Saves kOperandsOnly{Saves::kAll, false};

// The sign of the determinant, and the log of its modulus.
TensorList polar_form(const LuFactors& factors) {
  const Tensor pivots = contiguous(diagonal(factors.packed));
  return {factors.parity * prod(sign(pivots), -1), sum(log(abs(pivots)), -1)};
}
Tensor sign_of(const LuFactors& factors) { return polar_form(factors)[0]; }

// Neither overflowed, nor so small that digits are lost.
Tensor in_normal_range(In x) {
  const double tiny = real_dtype(x.dtype()) == DType::f32 ? std::numeric_limits<float>::min()
                                                          : std::numeric_limits<double>::min();
  return isfinite(x) & (is_multiprecision(x.dtype()) ? x != 0.0 : abs(x) >= tiny);
}

// The product of the pivots can leave the range on its way to a result within it.
Tensor determinant_of(const LuFactors& factors) {
  const Tensor product = factors.parity * prod(diagonal(factors.packed), -1);
  const Tensor sound = in_normal_range(product);
  if (all(sound)) return product;
  const TensorList parts = polar_form(factors);
  return where(sound, product, parts[0] * exp(parts[1]));
}

// ---- The same in a kernel

Value pivot_at(const MatrixCode& code, Value k) { return code.read(1, {k, k}); }

struct Product {
  Value value;
  Value is_sound;  // whether it has stayed in the normal range all the way
};

Product product_of(const MatrixCode& code, FunctionRef<Value(Value)> factor) {
  const LocalScalar product(code.read(3, {})), is_sound(code.builder.truth(true));
  code.loop(0, code.rows, [&](Value k) {
    product.set(*product * factor(k));
    is_sound.set(*is_sound & (taxicab(*product) >= code.least_normal()));
  });
  return {*product, *is_sound & apply(MapFn::isfinite, taxicab(*product))};
}

Product product_of_pivots(const MatrixCode& code) {
  return product_of(code, [&](Value k) { return pivot_at(code, k); });
}

std::pair<Value, Value> polar_form(const MatrixCode& code) {
  const LocalScalar sign(code.read(3, {})), log_modulus(code.real_number(0));
  code.across(0, code.rows, [&](Value k) {
    sign.set(*sign * apply(MapFn::sign, pivot_at(code, k)));
    log_modulus.set(*log_modulus + apply(MapFn::log, modulus(pivot_at(code, k))));
  });
  return {*sign, *log_modulus};
}

OpGrid grid_of_pivots(const OpSignature& op) {
  const auto n = static_cast<double>(op.shape(0).back());
  return matrix_grid(op, kEliminationReach, 4 / (n * n));
}

// ---- The ops

// Cofactors of a = u s vh are those of s, turned back (Stewart, "On the adjugate matrix", 1998).
struct SingularBasis : linalg::Svd {
  explicit SingularBasis(In a) : linalg::Svd(linalg::svd(a)) {}
  Tensor from_diagonal_basis(In cofactors) const {
    return as_matrix(sign_of(factor_lu(u)) * sign_of(factor_lu(vh))) *
           matmul3(conj(u), cofactors.astype(u.dtype()), conj(vh));
  }
};

// The derivative of the cofactors of a along e. Like every derivative of det, it is symmetric in
// its directions, which makes each reverse rule a forward rule between conjugations.
class CofactorSlope final : public Op {
 public:
  using Op::Op;
  OpTraits traits(const Attrs& /*attrs*/) const override { return {OpTraits::Kind::composite}; }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    const SingularBasis basis(x[0]);
    const Tensor on_diagonal = diagonal_mask(columns_of(x[0]), x[0].device());
    const Tensor without_two =
        where(on_diagonal, 0.0, products_of_others(where(on_diagonal, 1.0, as_row(basis.s))));
    const Tensor e = matmul3(adjoint(basis.u), x[1], adjoint(basis.vh));
    return just(basis.from_diagonal_basis(diag_embed(sum(without_two * as_row(diagonal(e)), -1)) -
                                          without_two * matrix_transpose(e)));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(plus(dx[0].defined() ? curvature(site.x[0], site.x[1], dx[0]) : Tensor(),
                     dx[1].defined() ? run(*this, {site.x[0], dx[1]}) : Tensor()));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Tensor g = conj(dy[0]);
    return {site.needs(0) ? conj(curvature(site.x[0], site.x[1], g)) : Tensor(),
            site.needs(1) ? conj(run(*this, {site.x[0], g})) : Tensor()};
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return kOperandsOnly; }

 private:
  // This op at a + t f is a polynomial in t of degree n - 2, so its values at n - 1 points of a
  // circle give its slope at 0 exactly.
  Tensor curvature(In a, In e, In f) const {
    const int64_t n = columns_of(a), points = n - 1;
    if (n < 3) return zeros_for(spec(a));
    const auto size_of = [](In m) {
      const Tensor largest = max(abs(stop_gradient(m)), {-2, -1}, kKeep);
      return as_divisor(largest);
    };
    const Tensor radius = size_of(a) / size_of(f) / static_cast<double>(n);
    const Tensor full_turn = 8.0 * atan(scalar_like(1, spec(radius)));
    const Tensor steps = positions_along(0, rank(a) + 1, points, a.device()).astype(radius.dtype());
    const Tensor root = exp(make_complex(0.0, full_turn * steps / static_cast<double>(points)));
    const Tensor moved = a + root * (radius * f);
    const Tensor values = run(*this, {moved, broadcast_to(e.astype(moved.dtype()), dims(moved))});
    return nearest_in(a.dtype(), mean(values * conj(root), 0) / radius);
  }
};
constinit const CofactorSlope cofactor_slope_op({.name = "cofactor_slope",
                                                 .family = Primitive::svd,
                                                 .dtypes = kInexact});

class Cofactors final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    const Tensor det = as_matrix(determinant_of(factors_in(x)));
    const Tensor by_inverse = det * conj(invert_factored(x[0], factors_in(x), true));
    const Tensor sound = in_normal_range(det) & all(isfinite(by_inverse), {-2, -1}, kKeep);
    if (all(sound)) return just(by_inverse);
    const SingularBasis basis(x[0]);
    return just(where(sound, by_inverse,
                      basis.from_diagonal_basis(diag_embed(products_of_others(basis.s)))));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(run(cofactor_slope_op, {site.x[0], dx[0]}));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    return just(conj(run(cofactor_slope_op, {site.x[0], conj(dy[0])})));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.operands = 0b1}; }

  // Row c of the cofactors is det(a) a⁻¹ e_c. Back substitution gives that without a division, and
  // so at singular matrices too, if each step multiplies the other entries by its pivot instead.
  OpGrid grid(const OpSignature& op) const override { return substitution_grid(op, 2, -1); }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_finite(own); });
  }
  static void emit_finite(Emitter& e) {
    const MatrixCode code(e);
    const int64_t n = code.rows;
    const Value row = e.point.back();
    const auto packed = [&](Value i, Value j) { return code.read(1, {i, j}); };
    const auto unless_zero = [&](Value k) {
      const Value pivot = pivot_at(code, n - 1 - k);
      return select(pivot == 0, code.number(1), pivot);
    };
    code.builder.fail_if(~product_of(code, unless_zero).is_sound);

    const LocalMatrix x(code.builder, code.dtype, n);
    code.loop(0, n, [&](Value i) { x.set(i, code.one_if(code.read(2, {i}) == row)); });
    code.substitute(packed, Triangle::unit_lower, x);
    const LocalScalar factor(code.read(3, {}));
    code.loop(0, n, [&](Value step) {
      const Value i = n - 1 - step, pivot = packed(i, i);
      x.set(i, code.sum(x(i) * *factor, i + 1, n, [&](Value j) { return packed(i, j) * -x(j); }));
      code.loop(i + 1, n, [&](Value j) { x.set(j, x(j) * pivot); });
      factor.set(*factor * pivot);
    });
    code.require_finite(code.sum(x(0), 1, n, [&](Value i) { return x(i); }));
    code.loop(0, n, [&](Value i) { code.write(0, {row, i}, x(i)); });
  }
};
constinit const Cofactors cofactors_op(
    {.name = "cofactors", .family = Primitive::lu, .dtypes = kInexact, .defies_differences = true});

class Determinant final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {per_matrix(x[0], {})}; }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    return just(determinant_of(factors_in(x)));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(pairing(run(cofactors_op, site.x), dx[0]));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    return just(propagate(as_matrix(dy[0]), conj(run(cofactors_op, site.x))));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return kOperandsOnly; }

  OpGrid grid(const OpSignature& op) const override { return grid_of_pivots(op); }
  void emit(Emitter& e) const override {
    const MatrixCode code(e);
    const Product product = product_of_pivots(code);
    const LocalScalar det(product.value);
    code.builder.when(~product.is_sound, [&] {
      const auto [sign, log_modulus] = polar_form(code);
      det.set(sign * code.from_real(apply(MapFn::exp, log_modulus)));
    });
    code.write(0, {}, *det);
  }
};
constinit const Determinant det_op({.name = "det",
                                    .family = Primitive::lu,
                                    .dtypes = kInexact,
                                    .defies_differences = true,
                                    .coupling = Coupling::dense});

// d log det = tr(a⁻¹ da): its real part moves the modulus, and its imaginary part turns the sign.
class LogDeterminant final : public Op {
 public:
  using Op::Op;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {per_matrix(x[0], {}), per_matrix(x[0], {}, real_dtype(x[0].dtype()))};
  }
  TensorList evaluate(Inputs x, const Attrs& /*attrs*/) const override {
    return polar_form(factors_in(x));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const Tensor change =
        pairing(conj(invert_factored(site.x[0], factors_in(site.x), true)), dx[0]);
    return {is_complex(change.dtype()) ? strong_multiply(make_complex(0.0, imag(change)), site.y[0])
                                       : Tensor(),
            real(change)};
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    Tensor weight = dy[1];
    if (dy[0].defined() && is_complex(dy[0].dtype()))
      weight = make_complex(or_zeros(dy[1], spec(site.y[1])), imag(dy[0] * conj(site.y[0])));
    if (!weight.defined()) return {};
    return just(propagate(as_matrix(weight), invert_factored(site.x[0], factors_in(site.x), true)));
  }

  // One logarithm serves for all pivots, as long as their product is sound.
  OpGrid grid(const OpSignature& op) const override { return grid_of_pivots(op); }
  void emit(Emitter& e) const override {
    const MatrixCode code(e);
    const Product product = product_of_pivots(code);
    const Value size = modulus(product.value);
    const LocalScalar sign(is_complex(code.dtype) ? scaled(product.value, 1.0 / size)
                                                  : apply(MapFn::sign, product.value));
    const LocalScalar log_modulus(apply(MapFn::log, size));
    code.builder.when(~product.is_sound, [&] {
      const std::pair<Value, Value> parts = polar_form(code);
      sign.set(parts.first);
      log_modulus.set(parts.second);
    });
    code.write(0, {}, *sign);
    code.write(1, {}, *log_modulus);
  }
};
constinit const LogDeterminant slogdet_op({.name = "slogdet",
                                           .family = Primitive::lu,
                                           .dtypes = kInexact,
                                           .defies_differences = true,
                                           .coupling = Coupling::dense});

TensorList on_factors(const Op& op, In a) {
  const Tensor x = square_matrices(op.name, a);
  const LuFactors factors = factor_lu(x);
  return dispatch(op, Borrowed(x, factors.packed, factors.rows, factors.parity));
}

}  // namespace

constinit const OpList kDeterminantOps = {&cofactor_slope_op, &cofactors_op, &det_op, &slogdet_op};

}  // namespace detail

Tensor linalg::det(const Tensor& a) { return detail::on_factors(detail::det_op, a)[0]; }

linalg::Slogdet linalg::slogdet(const Tensor& a) {
  const auto parts = detail::on_factors(detail::slogdet_op, a);
  return {parts[0], parts[1]};
}

}  // namespace cotan
