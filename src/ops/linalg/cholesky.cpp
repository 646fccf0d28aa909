// The rules are those of Murray, "Differentiation of the Cholesky decomposition", 2016.

#include "ops/linalg/banded.hpp"
#include "ops/linalg/matrix_code.hpp"

namespace cotan {
namespace detail {
namespace {

// The reverse rule. By halves it takes two fifths of the arithmetic that it takes in one piece.
Tensor pulled_back(In l, In gl) {
  constexpr int64_t kLargestWhole = 128;
  const int64_t n = rows_of(l), k = (n + 15) / 16 * 8;
  if (n <= kLargestWhole || l.device() != Device::cpu()) {
    const Tensor l_adjoint = adjoint(l);
    const Tensor middle = lower_half_matmul(l_adjoint, gl, kLower);
    return hermitian_part(
        divide_left(l_adjoint, Triangle::upper, divide_right(middle, l, Triangle::lower)));
  }
  const auto top = [&](In x) { return first_columns(first_rows(x, k), k); };
  const auto below = [&](In x) { return first_columns(slice_along(x, -2, k, n), k); };
  const auto corner = [&](In x) { return slice_along(slice_along(x, -2, k, n), -1, k, n); };
  const Tensor g22 = pulled_back(corner(l), corner(gl));
  const Tensor g12 = divide_left(adjoint(top(l)), Triangle::upper,
                                 0.5 * adjoint(below(gl)) - matmul(adjoint(below(l)), g22));
  const Tensor g11 =
      pulled_back(top(l), top(gl) - 2.0 * banded_matmul(g12, below(l), {.kept = kLower}));
  return concatenate({concatenate({g11, g12}, -1), concatenate({adjoint(g12), g22}, -1)}, -2);
}

// object: the message for a matrix that is not positive definite, if not the usual one.
class Cholesky final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[0])}; }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    std::string_view refusal =
        "cholesky: the matrix is not positive definite (its leading minor of order {} is not "
        "positive); add a multiple of the identity, or use eigh";
    if (attrs.object) refusal = attrs.object_as<Message>().text;
    const Tensor failed_at = allocate(per_matrix(x[0], {}, DType::i64));
    device.cholesky(x[0], y[0], failed_at);
    device.require_none(failed_at != 0, failed_at, {Failure::Kind::numeric, refusal, true});
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In l = site.y[0];
    const Tensor whitened = divide_right(divide_left(l, Triangle::lower, hermitian_part(dx[0])),
                                         adjoint(l), Triangle::upper);
    return just(banded_matmul(l, lower_half(whitened)));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    return just(pulled_back(site.y[0], dy[0]));
  }
  Saves saves(std::span<const Spec* const> /*active*/) const override { return {.results = true}; }

  OpGrid grid(const OpSignature& op) const override {
    return matrix_grid(op, kEliminationReach, 0.5);
  }
  void emit(Emitter& e) const override {
    emit_if_finite(e, [](Emitter& own) { emit_finite(own); });
  }
  static void emit_finite(Emitter& e) {
    const MatrixCode code(e);
    const int64_t n = code.rows;
    const LocalMatrix l = code.matrix(n, n, [&](Value, Value) { return code.number(0); });
    const auto given = [&](Value i, Value j) {
      return scaled(code.read(0, {i, j}) + conjugate(code.read(0, {j, i})), code.real_number(0.5));
    };
    code.loop(0, n, [&](Value j) {
      const auto reduced = [&](Value entry, Value i) {
        return code.sum(entry, 0, j, [&](Value k) { return l(i, k) * -conjugate(l(j, k)); });
      };
      const Value entry = is_complex(code.dtype) ? given(j, j) : code.read(0, {j, j});
      const Value square = real_part(reduced(entry, j));
      // Where rounding decides the sign, the library's rounding has to. NaN and inf end here too.
      code.builder.fail_if(~(square > taxicab(entry) * (4 * epsilon(code.dtype))));
      const Value pivot = root(square), inverse = 1.0 / pivot;
      l.set(j, j, code.from_real(pivot));
      code.across(j + 1, n,
                  [&](Value i) { l.set(i, j, scaled(reduced(given(i, j), i), inverse)); });
    });
    code.each_entry(n, n, [&](Value i, Value j) { code.write(0, {i, j}, l(i, j)); });
  }
};
constinit const Cholesky cholesky_op({.name = "cholesky",
                                      .family = Primitive::cholesky,
                                      .dtypes = kInexact,
                                      .checks_values = true,
                                      .coupling = Coupling::dense});

}  // namespace

constinit const OpList kCholeskyOps = {&cholesky_op};

Tensor factor_cholesky(In a, std::string_view refusal) {
  return run(cholesky_op, Borrowed(a), {.object = make_ref<Message>(std::string(refusal))});
}

}  // namespace detail

Tensor linalg::cholesky(const Tensor& a) {
  return detail::run(detail::cholesky_op, {detail::square_matrices("cholesky", a)});
}

}  // namespace cotan
