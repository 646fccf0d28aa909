// Tridiagonal systems. The rules are those of any linear solve, dx = a⁻¹ (db - da x), with each
// product kept to the three diagonals. Factoring costs no more than substituting, so each solve
// does both.

#include "ir/standalone.hpp"
#include "ops/linalg/matrix_code.hpp"

namespace cotan {
namespace detail {
namespace {

enum Operand : std::uint8_t { kBelow, kDiagonal, kAbove, kSides };

Tensor but_first_row(In x) { return slice_along(x, -2, 1, rows_of(x)); }
Tensor but_last_row(In x) { return first_rows(x, rows_of(x) - 1); }

// The elimination of devices/host/tridiagonal.hpp, with selects for its exchanges.
void emit_elimination(const MatrixCode& code, int64_t n, Value column) {
  const LocalMatrix u(code.builder, code.dtype, n, 3), x(code.builder, code.dtype, n);
  const Value zero = code.number(0), first = code.builder.integer(0);
  const auto entry = [&](Operand operand, Value i) { return code.read(operand, {i, first}); };
  const LocalScalar pivot(entry(kDiagonal, first)), next(n > 1 ? entry(kAbove, first) : zero),
      side(code.read(kSides, {first, column})), pivots(zero);
  const auto eliminate = [&](Value i, Value above) {
    const Value swaps = taxicab(entry(kBelow, i)) > taxicab(*pivot);
    const auto ordered = [&](Value own, Value other) {
      return std::pair{select(swaps, other, own), select(swaps, own, other)};
    };
    const auto [u0, rest0] = ordered(*pivot, entry(kBelow, i));
    const auto [u1, rest1] = ordered(*next, entry(kDiagonal, i + 1));
    const auto [u2, rest2] = ordered(zero, above);
    const auto [known, rest] = ordered(*side, code.read(kSides, {i + 1, column}));
    u.set(i, 0, u0);
    u.set(i, 1, u1);
    u.set(i, 2, u2);
    x.set(i, known);
    const Value factor = rest0 / u0;
    pivot.set(rest1 - factor * u1);
    next.set(rest2 - factor * u2);
    side.set(rest - factor * known);
    pivots.set(*pivots + u0);
  };
  if (n > 2) code.loop(0, n - 2, [&](Value i) { eliminate(i, entry(kAbove, i + 1)); });
  if (n > 1) eliminate(code.builder.integer(n - 2), zero);

  const LocalScalar after(*side / *pivot), after_that(zero);
  code.write(0, {code.builder.integer(n - 1), column}, *after);
  if (n > 1) {
    code.loop(0, n - 1, [&](Value step) {
      const Value i = n - 2 - step;
      const Value solved = (x(i) - u(i, 2) * *after_that - u(i, 1) * *after) / u(i, 0);
      code.write(0, {i, column}, solved);
      after_that.set(*after);
      after.set(solved);
    });
  }
  // A zero pivot, or whatever is not finite, reaches the first entry, but for an infinite pivot.
  code.require_finite(*pivots + *pivot + *after);
}

// Operands: the three diagonals, each as a matrix of one column, and b.
class TridiagonalSolve final : public KernelOp {
 public:
  using KernelOp::KernelOp;
  Specs infer(Inputs x, const Attrs& /*attrs*/) const override { return {spec(x[kSides])}; }
  void lower(const Backend& device, Inputs x, Inputs y, const Attrs& /*attrs*/) const override {
    if (y[0].size() == 0) return;
    const Tensor singular = allocate(per_matrix(y[0], {}, DType::boolean));
    device.solve_tridiagonal(x[kBelow], x[kDiagonal], x[kAbove], x[kSides], y[0], singular);
    device.require_none(
        singular, {}, {Failure::Kind::numeric, "solve_tridiagonal: the matrix is singular", true});
  }
  TensorList jvp(const Site& site, Inputs dx) const override {
    In y = site.y[0];
    const int row = rank(y) - 2;
    Tensor side = dx[kSides];
    if (dx[kDiagonal].defined()) accumulate(side, -dx[kDiagonal] * y);
    if (dx[kBelow].defined()) accumulate(side, pad_along(-dx[kBelow] * but_last_row(y), row, 1, 0));
    if (dx[kAbove].defined())
      accumulate(side, pad_along(-dx[kAbove] * but_first_row(y), row, 0, 1));
    return just(again(site.x, side));
  }
  TensorList vjp(const Site& site, Inputs dy) const override {
    In y = site.y[0];
    const Tensor gb =
        run(*this, {conj(site.x[kAbove]), conj(site.x[kDiagonal]), conj(site.x[kBelow]), dy[0]});
    const auto by_rows = [](In g, In x) { return -sum(g * conj(x), -1, {.keepdims = true}); };
    return {site.needs(kBelow) ? by_rows(but_first_row(gb), but_last_row(y)) : Tensor(),
            site.needs(kDiagonal) ? by_rows(gb, y) : Tensor(),
            site.needs(kAbove) ? by_rows(but_last_row(gb), but_first_row(y)) : Tensor(), gb};
  }
  Saves saves(std::span<const Spec* const> active) const override {
    return {.operands = 0b0111,
            .results = active[kBelow] != nullptr || active[kDiagonal] != nullptr ||
                       active[kAbove] != nullptr};
  }
  // Each column of b is a system of its own.
  TensorList usage(const Site& site, Inputs dy, Inputs dx) const override {
    TensorList usages = Op::usage(site, dy, dx);
    if (site.needs(kSides) && !is_whole(site.usage[0]))
      usages[kSides] = broadcast_to(sum(site.usage[0], -2, {.keepdims = true}), site.shape(kSides));
    return usages;
  }
  TensorList batch(const Batch& batch) const override {
    if (batch.batched[kBelow] || batch.batched[kDiagonal] || batch.batched[kAbove])
      return Op::batch(batch);
    return just(solve_as_columns(batch.x[kSides], 1, [&](In b) { return again(batch.x, b); }));
  }

  OpGrid grid(const OpSignature& op) const override {
    constexpr int64_t kMostRows = 128;
    const Shape& shape = op.shape(kSides);
    const int column = length(shape) - 1;
    const int64_t n = shape[column - 1];
    if (n > kMostRows && !is_standalone()) return OpGrid::library("it is a large factorisation");
    OpGrid grid = OpGrid::batch(op, column - 1, 30.0 * static_cast<double>(n));
    constexpr int kAbsent = GridAxis::kAbsent;
    grid.axes.push_back({shape[column], {kAbsent, kAbsent, kAbsent, column}, {column}});
    return grid;
  }
  void emit(Emitter& e) const override {
    const MatrixCode code(e, 16);
    emit_elimination(code, code.rows + 1, e.point.back());
  }

 private:
  Tensor again(Inputs x, In b) const {
    return run(*this, Borrowed(x[kBelow], x[kDiagonal], x[kAbove], b));
  }
};
constinit const TridiagonalSolve tridiagonal_op({.name = "solve_tridiagonal",
                                                 .family = Primitive::lu,
                                                 .dtypes = kInexact,
                                                 .checks_values = true,
                                                 .coupling = Coupling::dense});

Tensor solve_by_diagonals(In below, In diagonal, In above, In b) {
  if (rank(b) > 2 && std::max({rank(below), rank(diagonal), rank(above)}) == 2) {
    return solve_as_columns(b, rank(b) - 2, [&](In columns) {
      return solve_by_diagonals(below, diagonal, above, columns);
    });
  }
  Shape batch = batch_of(b);
  for (const Tensor* part : {&below, &diagonal, &above})
    batch = broadcast_shapes(tridiagonal_op.name, batch_of(*part), batch);
  const auto whole = [&](In x) { return with_batch(x, 2, batch); };
  if (rows_of(b) == 0) return whole(b);
  return run(tridiagonal_op, {whole(below), whole(diagonal), whole(above), whole(b)});
}

}  // namespace

constinit const OpList kTridiagonalOps = {&tridiagonal_op};

}  // namespace detail

Tensor linalg::solve_tridiagonal(const Tensor& lower, const Tensor& diagonal, const Tensor& upper,
                                 const Tensor& b) {
  using namespace detail;
  constexpr std::string_view kName = "solve_tridiagonal";
  const auto entries = [](In x) { return rank(x) == 0 ? -1 : dims(x).back(); };
  const int64_t n = entries(diagonal), beside = std::max<int64_t>(n - 1, 0);
  if (n < 0 || entries(lower) != beside || entries(upper) != beside) {
    fail<ShapeError>(kName, ": lower, diagonal and upper need n - 1, n and n - 1 entries, but ",
                     "their shapes are ", dims(lower), ", ", dims(diagonal), " and ", dims(upper));
  }
  if (rank(b) == 0 || dims(b)[std::max(rank(b) - 2, 0)] != n) {
    fail<ShapeError>(kName, ": the diagonal ", dims(diagonal), " and the right-hand side ", dims(b),
                     " do not fit; b is a vector only if its ndim is 1");
  }
  const Borrowed given(lower, diagonal, upper, b);
  const TensorList x = converted(kName, given, inexact_dtype(common_dtype(given)));
  const Tensor solution = solve_by_diagonals(as_column(x[0]), as_column(x[1]), as_column(x[2]),
                                             rank(b) == 1 ? as_column(x[3]) : x[3]);
  return rank(b) == 1 ? squeeze(solution, -1) : solution;
}

}  // namespace cotan
