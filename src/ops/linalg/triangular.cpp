// Products of triangles, and triangular systems. Every system is a x = b, with transposes as views.

#include "devices/shortcuts.hpp"
#include "ir/standalone.hpp"
#include "ops/linalg/banded.hpp"
#include "ops/linalg/matrix_code.hpp"

namespace cotan {
namespace detail {
namespace {

// Smaller products are better left to fusion, or to the kernels for batches.
bool has_shortcut(In a, In b) {
  return std::min({rows_of(a), columns_of(a), columns_of(b)}) >= 32 &&
         find_shortcuts(a.device(), a.dtype()) != nullptr;
}

// starts and steps: the lowest and highest diagonals of the Bands. mode: whether it has a shortcut.
class BandedMatmul final : public Op {
 public:
  using Op::Op;
  OpTraits traits(const Attrs& attrs) const override {
    return {attrs.mode != 0 && !is_standalone() ? OpTraits::Kind::opaque
                                                : OpTraits::Kind::composite};
  }
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override {
    return {per_matrix(x[0], {rows_of(x[0]), columns_of(x[1])})};
  }
  TensorList evaluate(Inputs x, const Attrs& attrs) const override {
    const auto [a, b, kept] = bands_in(attrs);
    if (attrs.mode == 0 || is_standalone())
      return just(in_band(matmul(in_band(x[0], a), in_band(x[1], b)), kept));
    Tensor out = allocate(infer(x, attrs)[0]);
    find_shortcuts(out.device(), out.dtype())->banded_gemm(x[0], a, x[1], b, kept, out);
    return just(std::move(out));
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    return just(
        plus(dx[0].defined() ? run(*this, Borrowed(dx[0], site.x[1]), site.attrs) : Tensor(),
             dx[1].defined() ? run(*this, Borrowed(site.x[0], dx[1]), site.attrs) : Tensor()));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const auto [a, b, kept] = bands_in(site.attrs);
    return {site.needs(0) ? banded_matmul(dy[0], adjoint(site.x[1]), {kept, b.transposed(), a})
                          : Tensor(),
            site.needs(1) ? banded_matmul(adjoint(site.x[0]), dy[0], {a.transposed(), kept, b})
                          : Tensor()};
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {(active[0] != nullptr ? 0b10U : 0U) | (active[1] != nullptr ? 0b01U : 0U)};
  }

  OpGrid grid(const OpSignature& /*op*/) const override {
    return OpGrid::library("it is a large product");
  }

 private:
  static Bands bands_in(const Attrs& attrs) {
    const auto band = [&](int i) { return Band{attrs.starts[i], attrs.steps[i]}; };
    return {band(0), band(1), band(2)};
  }
};
constinit const BandedMatmul banded_op({.name = "banded_matmul",
                                        .family = Primitive::gemm,
                                        .dtypes = kInexact});

Triangle triangle_of(bool lower, bool unit) {
  if (unit) return lower ? Triangle::unit_lower : Triangle::unit_upper;
  return lower ? Triangle::lower : Triangle::upper;
}
Triangle mirrored(Triangle triangle) { return triangle_of(!is_lower(triangle), is_unit(triangle)); }

void require_zeros(const MatrixCode& code, bool below) {
  const LocalScalar found(code.builder.truth(false));
  code.across(1, code.rows, [&](Value i) {
    code.loop(0, i, [&](Value j) {
      found.set(*found | ((below ? code.read(0, {i, j}) : code.read(0, {j, i})) != 0));
    });
  });
  code.builder.fail_if(*found);
}

// mode: the Triangle. real: 1 if the caller named none, so that the other one must hold zeros.
class TriangularSolve final : public KernelOp {
 public:
  using KernelOp::KernelOp;

  Tensor operator()(In a, Triangle triangle, In b, bool rest_is_zero = false) const {
    const Attrs attrs{.mode = static_cast<int64_t>(triangle), .real = rest_is_zero ? 1.0 : 0.0};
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
    if (checks_values) check(device, x[0], triangle, attrs.real != 0);
    device.solve_triangular(x[0], x[1], is_lower(triangle), is_unit(triangle), y[0]);
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    const Tensor by_matrix =
        dx[0].defined() ? -banded_matmul(dx[0], site.y[0], {.a = read_part(site.attrs)}) : Tensor();
    return just(divide_left(site.x[0], triangle_in(site.attrs), plus(by_matrix, dx[1])));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    const Tensor gb = divide_left(adjoint(site.x[0]), mirrored(triangle_in(site.attrs)), dy[0]);
    return {site.needs(0) ? banded_matmul(-gb, adjoint(site.y[0]), {.kept = read_part(site.attrs)})
                          : Tensor(),
            gb};
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {.operands = 0b01, .results = active[0] != nullptr};
  }
  TensorList batch(const Batch& batch) const override {
    if (batch.batched[0]) return Op::batch(batch);
    return just(solve_as_columns(
        batch.x[1], 1, [&](In b) { return run(*this, Borrowed(batch.x[0], b), batch.attrs); }));
  }

  OpGrid grid(const OpSignature& op) const override { return substitution_grid(op, 1, 1); }
  void emit(Emitter& e) const override {
    const MatrixCode code(e);
    const Triangle triangle = triangle_in(e.attrs);
    const Value column = e.point.back();
    if (e.attrs.real != 0)
      code.builder.when(column == 0, [&] { require_zeros(code, !is_lower(triangle)); });
    if (is_standalone() && checks_values && !is_unit(triangle))
      code.across(0, code.rows, [&](Value i) { code.builder.fail_if(code.read(0, {i, i}) == 0); });
    const LocalMatrix x(code.builder, code.dtype, code.rows);
    code.loop(0, x.rows, [&](Value i) { x.set(i, code.read(1, {i, column})); });
    code.substitute([&](Value i, Value j) { return code.read(0, {i, j}); }, triangle, x);
    code.loop(0, x.rows, [&](Value i) { code.write(0, {i, column}, x(i)); });
  }

 private:
  static void check(const Backend& device, In a, Triangle triangle, bool rest_is_zero) {
    if (rest_is_zero) {
      const MatrixShortcuts* shortcuts = find_shortcuts(a.device(), a.dtype());
      if (shortcuts != nullptr && shortcuts->are_regular_triangles(a, is_lower(triangle))) return;
      // A factor of a matrix with NaN in it is NaN all over, and so is the solution.
      const Tensor rest = is_lower(triangle) ? triu(a, 1) : tril(a, -1);
      device.require_none(any(rest != 0.0, {-2, -1}) & all(isfinite(diagonal(a)), -1), {},
                          {Failure::Kind::numeric,
                           "solve_triangular: the matrix is not lower triangular; say which "
                           "triangle to read, with {.lower = false} or {.lower = true}",
                           true});
    }
    if (is_unit(triangle)) return;
    device.require_none(
        any(diagonal(a) == 0.0, -1), {},
        {Failure::Kind::numeric,
         "solve_triangular: the matrix is singular, with a zero on its diagonal", true});
  }
  static Triangle triangle_in(const Attrs& attrs) { return static_cast<Triangle>(attrs.mode); }
  static Band read_part(const Attrs& attrs) {
    const int skipped = is_unit(triangle_in(attrs)) ? 1 : 0;
    return is_lower(triangle_in(attrs)) ? Band{.highest = -skipped} : Band{.lowest = skipped};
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

constinit const OpList kTriangularOps = {&checked_op, &unchecked_op, &banded_op};

Tensor in_band(In x, Band band) {
  const Tensor below = band.highest == kWhole.highest ? x : tril(x, band.highest);
  return band.lowest == kWhole.lowest ? below : triu(below, band.lowest);
}

Tensor banded_matmul(In a, In b, const Bands& bands) {
  const auto [left, right, kept] = bands;
  return run(banded_op, Borrowed(a, b),
             {.mode = has_shortcut(a, b) ? 1 : 0,
              .starts = {left.lowest, right.lowest, kept.lowest},
              .steps = {left.highest, right.highest, kept.highest}});
}

Tensor lower_half_matmul(In a, In b, Band of_b) {
  return lower_half(banded_matmul(a, b, {.b = of_b, .kept = has_shortcut(a, b) ? kLower : kWhole}));
}

Tensor hermitian_matmul(In a, In b) {
  if (!has_shortcut(a, b)) return hermitian_part(matmul(a, b));
  const Tensor half = lower_half_matmul(a, b);
  return half + adjoint(half);
}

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
                                  return checked_op(matrix, triangle, sides, !options.lower.given);
                                });
  return flips_b ? matrix_transpose(x) : x;
}

}  // namespace cotan
