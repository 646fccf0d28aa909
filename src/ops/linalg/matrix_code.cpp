#include "ops/linalg/matrix_code.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

// In multiply-adds of real numbers: for a whole algorithm, and for one pass over a matrix.
constexpr double kMostUnrolled = 256, kLongestUnrolledPass = 144;
// Fewer matrices or columns do not fill a vector.
constexpr int64_t kFewestLanes = 4;

int64_t from_end(const Shape& shape, int axis) { return shape[length(shape) - axis]; }
double cost_of_product(DType dtype) { return is_complex(dtype) ? 4 : 1; }

}  // namespace

OpGrid matrix_grid(const OpSignature& op, Reach reach, double passes) {
  const Spec& a = *op.operands[0];
  const int64_t m = from_end(a.shape, 2), n = from_end(a.shape, 1), steps = std::min(m, n);
  const int64_t longest =
      element_count(a.shape) >= 2 * kFewestLanes * m * n ? reach.in_batch : reach.alone;
  if (!is_standalone() && (steps > longest || m * n > 2 * longest * longest))
    return OpGrid::library("it is a large factorisation");
  return OpGrid::batch(op, length(a.shape) - 2,
                       passes * cost_of_product(a.dtype) * static_cast<double>(m * n * steps));
}

OpGrid substitution_grid(const OpSignature& op, int axis_from_end, int sides) {
  OpGrid grid = matrix_grid(op, kEliminationReach, 1 / static_cast<double>(op.shape(0).back()));
  if (grid.form == OpGrid::Form::library) return grid;
  const Shape& shape = op.result().shape;
  const int axis = length(shape) - axis_from_end;
  GridAxis& along = grid.axes.emplace_back(GridAxis{shape[axis], {}, {axis}});
  for (int k = 0; k < length(op.operands); ++k)
    along.operands.push_back(k == sides ? axis : GridAxis::kAbsent);
  return grid;
}

Value taxicab(Value z) {
  return is_complex(z.dtype()) ? modulus(real_part(z)) + modulus(imaginary_part(z)) : modulus(z);
}

Value squared_modulus(Value z) {
  const Value x = real_part(z), y = imaginary_part(z);
  return is_complex(z.dtype()) ? multiply_add(y, y, x * x) : x * x;
}

Value scaled(Value z, Value factor) {
  if (!is_complex(z.dtype())) return z * factor;
  const Value x = real_part(z) * factor;
  return apply(MapFn::make_complex, x, imaginary_part(z) * factor);
}

LocalMatrix::LocalMatrix(ir::Builder& builder, DType dtype, int64_t height, int64_t width)
    : rows(height),
      columns(width),
      builder_(&builder),
      is_complex_(is_complex(dtype)),
      buffer_(builder.local(real_dtype(dtype), (is_complex_ ? 2 : 1) * height * width)) {}

Value LocalMatrix::operator()(Position i, Position j) const {
  const Value offset = i.in(*builder_) * columns + j.in(*builder_);
  const Value x = builder_->load(buffer_, offset);
  if (!is_complex_) return x;
  return apply(MapFn::make_complex, x, builder_->load(buffer_, offset + rows * columns));
}

void LocalMatrix::set(Position i, Position j, Value x) const {
  const Value offset = i.in(*builder_) * columns + j.in(*builder_);
  builder_->store(buffer_, offset, is_complex_ ? real_part(x) : x);
  if (is_complex_) builder_->store(buffer_, offset + rows * columns, imaginary_part(x));
}

MatrixCode::MatrixCode(Emitter& e, double weight)
    : builder(e.builder),
      dtype(e.operands[0]->dtype),
      rows(from_end(e.shape(0), 2)),
      columns(from_end(e.shape(0), 1)),
      e_(e) {
  const double pass = weight * cost_of_product(dtype) * static_cast<double>(rows * columns);
  unrolls_loops_ = pass <= kLongestUnrolledPass;
  unrolls_across_ =
      unrolls_loops_ && pass * static_cast<double>(std::min(rows, columns)) <= kMostUnrolled;
}

double MatrixCode::least_normal() const {
  return is_single() ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
}

MultiIndex MatrixCode::in_batch(const MultiIndex& index) const {
  MultiIndex whole(e_.point.begin(), e_.point.begin() + length(e_.shape(0)) - 2);
  whole.append(index.begin(), index.end());
  return whole;
}

Value MatrixCode::read(int operand, const MultiIndex& index) const {
  return e_.read(operand, in_batch(index));
}

void MatrixCode::write(int result, const MultiIndex& index, Value x) const {
  e_.write(result, in_batch(index), x);
}

void MatrixCode::run(bool unrolls, Position first, Position end, ir::Order order, Body body) const {
  const Value from = first.in(builder), to = end.in(builder);
  if (!unrolls || !from.integer() || !to.integer()) return builder.loop(from, to, order, body);
  for (int64_t i = *from.integer(); i < *to.integer(); ++i) body(builder.integer(i));
}

void MatrixCode::loop(Position first, Position end, Body body) const {
  run(unrolls_loops_, first, end, ir::Order::serial, body);
}

void MatrixCode::across(Position first, Position end, Body body) const {
  run(unrolls_across_, first, end, ir::Order::serial, body);
}

void MatrixCode::each_column(int64_t count, Body body) const {
  run(unrolls_across_ && count < kFewestLanes, 0, count, ir::Order::parallel, body);
}

void MatrixCode::each_entry(int64_t height, int64_t width,
                            FunctionRef<void(Value, Value)> body) const {
  across(0, height, [&](Value i) {
    run(unrolls_loops_, 0, width, ir::Order::parallel, [&](Value j) { body(i, j); });
  });
}

LocalMatrix MatrixCode::matrix(int64_t height, int64_t width, Entries entry) const {
  const LocalMatrix a(builder, dtype, height, width);
  each_entry(height, width, [&](Value i, Value j) { a.set(i, j, entry(i, j)); });
  return a;
}

LocalMatrix MatrixCode::identity(int64_t height, int64_t width) const {
  return matrix(height, width, [&](Value i, Value j) { return one_if(i == j); });
}

Value MatrixCode::sum(Value start, Position first, Position end,
                      FunctionRef<Value(Value)> term) const {
  const LocalScalar total(start);
  loop(first, end, [&](Value i) {
    const Value x = term(i);
    total.set(builder.combined(MapFn::add, *total, x));
  });
  return *total;
}

void MatrixCode::substitute(Entries t, Triangle triangle, const LocalMatrix& x) const {
  const int64_t n = x.rows;
  const auto place = [&](Value step) { return is_lower(triangle) ? step : n - 1 - step; };
  const LocalScalar pivots(number(-0.0));
  loop(0, n, [&](Value step) {
    const Value i = place(step);
    const Value rest =
        sum(x(i), 0, step, [&](Value known) { return t(i, place(known)) * -x(place(known)); });
    if (is_unit(triangle)) return x.set(i, rest);
    // The reciprocal need not wait for the entries before.
    x.set(i, rest * (1.0 / t(i, i)));
    pivots.set(*pivots + t(i, i));
  });
  // Whatever is not finite reaches the last entry, but for an infinite pivot.
  if (!is_standalone()) require_finite(*pivots + x(place(builder.integer(n - 1))));
}

void emit_if_finite(Emitter& e, FunctionRef<void(Emitter&)> emit) {
  if (!is_standalone()) return emit(e);
  const MatrixCode code(e);
  const LocalScalar zeros(code.number(-0.0));
  code.across(0, code.rows, [&](Value i) {
    zeros.set(code.sum(*zeros, 0, code.columns,
                       [&](Value j) { return code.read(0, {i, j}) - code.read(0, {i, j}); }));
  });
  const auto give_nan = [&] {
    for (int k = 0; k < length(e.results); ++k) {
      const Spec& result = e.result(k);
      const Shape own(result.shape.begin() + length(e.shape(0)) - 2, result.shape.end());
      Value x = e.builder.number(real_dtype(code.dtype), NAN);
      if (is_complex(result.dtype)) x = apply(MapFn::make_complex, x, x);
      e.builder.loop(
          e.builder.integer(0), e.builder.integer(element_count(own)), ir::Order::serial,
          [&](Value i) { code.write(k, index_at(i, own), is_inexact(result.dtype) ? x : i); });
    }
  };
  e.builder.branch(*zeros == 0, [&] { emit(e); }, give_nan);
}

}  // namespace cotan::detail
