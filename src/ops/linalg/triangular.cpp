// Triangular systems. Every variant is a x = b, with transposes as views.

#include "ops/linalg/support.hpp"

namespace cotan {
namespace detail {
namespace {

bool is_lower(Triangle triangle) {
  return triangle == Triangle::lower || triangle == Triangle::unit_lower;
}
bool is_unit(Triangle triangle) {
  return triangle == Triangle::unit_lower || triangle == Triangle::unit_upper;
}
Triangle triangle_of(bool lower, bool unit) {
  if (unit) return lower ? Triangle::unit_lower : Triangle::unit_upper;
  return lower ? Triangle::lower : Triangle::upper;
}
Triangle mirrored(Triangle triangle) { return triangle_of(!is_lower(triangle), is_unit(triangle)); }

// mode: the Triangle.
class TriangularSolve final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Meaning meaning(const Attrs& attrs) const override {
    return {.kind = Meaning::Kind::solve_triangular,
            .lower = is_lower(triangle_in(attrs)),
            .unit_diagonal = is_unit(triangle_in(attrs))};
  }

  Tensor operator()(In a, Triangle triangle, In b) const {
    const Attrs attrs{.mode = static_cast<int64_t>(triangle)};
    if (rank(a) == 2 && rank(b) == 2) return run(*this, Borrowed(a, b), attrs);
    if (rank(a) == 2)
      return solve_as_columns(b, rank(b) - 2,
                              [&](In columns) { return run(*this, Borrowed(a, columns), attrs); });
    const Shape batch = broadcast_shapes(name, batch_of(a), batch_of(b));
    return run(*this, {with_batch(a, 2, batch), with_batch(b, 2, batch)}, attrs);
  }

  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[1])}; }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& attrs) const override {
    const Triangle triangle = triangle_in(attrs);
    if (checks_values && !is_unit(triangle)) {
      device.require_none(
          any(diagonal(x[0]) == 0.0, -1), {},
          {Failure::Kind::numeric,
           "solve_triangular: the matrix is singular, with a zero on its diagonal", true});
    }
    device.solve_triangular(x[0], x[1], is_lower(triangle), is_unit(triangle), y[0]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const Tensor by_matrix =
        dx[0].defined() ? -matmul(read_part(dx[0], site.attrs), site.y[0]) : Tensor();
    return just(divide_left(site.x[0], triangle_in(site.attrs), plus(by_matrix, dx[1])));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Tensor gb = divide_left(adjoint(site.x[0]), mirrored(triangle_in(site.attrs)), dy[0]);
    return {site.needs(0) ? read_part(matmul(-gb, adjoint(site.y[0])), site.attrs) : Tensor(), gb};
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {.operands = 0b01, .results = active[0] != nullptr};
  }
  TensorList batch(const Batch& batch) const override {
    if (batch.batched[0]) return Op::batch(batch);
    return just(solve_as_columns(
        batch.x[1], 1, [&](In b) { return run(*this, Borrowed(batch.x[0], b), batch.attrs); }));
  }

 private:
  static Triangle triangle_in(const Attrs& attrs) { return static_cast<Triangle>(attrs.mode); }
  static Tensor read_part(In a, const Attrs& attrs) {
    const int skipped = is_unit(triangle_in(attrs)) ? 1 : 0;
    return is_lower(triangle_in(attrs)) ? tril(a, -skipped) : triu(a, skipped);
  }
};
constinit const TriangularSolve checked_op({.name = "solve_triangular",
                                            .family = Primitive::solve_triangular,
                                            .dtypes = kInexact,
                                            .checks_values = true});
constinit const TriangularSolve unchecked_op({.name = "substitute",
                                              .family = Primitive::solve_triangular,
                                              .dtypes = kInexact});

}  // namespace

constinit const OpList kTriangularOps = {&checked_op, &unchecked_op};

Tensor divide_left(In a, Triangle triangle, In b) { return unchecked_op(a, triangle, b); }

Tensor divide_right(In b, In a, Triangle triangle) {
  return matrix_transpose(
      unchecked_op(matrix_transpose(a), mirrored(triangle), matrix_transpose(b)));
}

}  // namespace detail

Tensor linalg::solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options) {
  using namespace detail;
  const Tensor stored = square_matrices("solve_triangular", a);
  // x a = b is a^T x^T = b^T.
  const bool flips_a = options.transpose == options.left, flips_b = !options.left && rank(b) > 1;
  if (flips_b && columns_of(b) != rows_of(a)) {
    fail<ShapeError>("solve_triangular: for x a = b, the matrix ", dims(a),
                     " and the right-hand side ", dims(b), " need as many columns");
  }
  const Triangle triangle = triangle_of(options.lower != flips_a, options.unit_diagonal);
  const Tensor x = solve_system("solve_triangular", flips_a ? matrix_transpose(stored) : stored,
                                flips_b ? matrix_transpose(b) : b, [&](In matrix, In sides) {
                                  return checked_op(matrix, triangle, sides);
                                });
  return flips_b ? matrix_transpose(x) : x;
}

}  // namespace cotan
