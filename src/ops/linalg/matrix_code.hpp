// What the matrix ops write their kernel code with.
//
// Each algorithm is plain scalar loops over local arrays, for one matrix. The compiler puts the
// matrices of a batch into the lanes of vectors, so the code keeps to what lanes can share: loops
// whose bounds do not depend on values, and branches or selects in place of computed offsets.
//
// One text serves all sizes. For tiny matrices every loop is unrolled, and the entries live in
// registers. For middling ones a loop written with `across` stays, so that the code grows with the
// number of entries and not with the work. Beyond that, all loops stay.
//
// The code does not follow devices/backend.hpp through NaN, infinities or extreme scales. It only
// notices them and fails, and the library then gives the result or words the error. Standalone
// code has no library, so it gives the NaNs itself (`emit_if_finite`), or lets them pass.
#pragma once

#include "ir/emitter.hpp"
#include "ops/linalg/support.hpp"

namespace cotan::detail {

using ir::Value;

// ---- Grids

/// The longest sides up to which generated code keeps up with the library. It does so for longer in
/// a batch, whose matrices fill the lanes.
struct Reach {
  int64_t alone, in_batch;
};
inline constexpr Reach kEliminationReach{31, 31};

/// A block for each matrix of the first operand, which takes `passes` additions for each entry and
/// each step along the diagonal. A large matrix is left to the library.
OpGrid matrix_grid(const OpSignature& op, Reach reach, double passes);
/// A block for each position along one of the result's last two axes as well. `sides` is the
/// operand that shares that axis, or -1.
OpGrid substitution_grid(const OpSignature& op, int axis_from_end, int sides);

// ---- Numbers, real or complex

inline Value real_part(Value z) { return apply(MapFn::real, z); }
inline Value imaginary_part(Value z) { return apply(MapFn::imag, z); }
inline Value conjugate(Value z) { return apply(MapFn::conj, z); }
inline Value modulus(Value z) { return apply(MapFn::abs, z); }
inline Value root(Value x) { return apply(MapFn::sqrt, x); }
inline Value larger(Value a, Value b) { return select(a < b, b, a); }
inline Value multiply_add(Value a, Value b, Value c) { return a.builder->fma(a, b, c); }
/// |re| + |im|.
Value taxicab(Value z);
Value squared_modulus(Value z);
/// z times a real number.
Value scaled(Value z, Value factor);

// ---- Storage

/// A position or a bound: a C++ number, or a value of the kernel.
class Position {
 public:
  Position(int64_t number) : number_(number) {}
  Position(Value value) : value_(value) {}
  Value in(ir::Builder& builder) const {
    return value_.defined() ? value_ : builder.integer(number_);
  }

 private:
  int64_t number_ = 0;
  Value value_;
};

/// A local matrix, or with one column a vector. Copies share their entries.
class LocalMatrix {
 public:
  LocalMatrix(ir::Builder& builder, DType dtype, int64_t height, int64_t width = 1);

  Value operator()(Position i, Position j = 0) const;
  void set(Position i, Position j, Value x) const;
  void set(Position i, Value x) const { set(i, 0, x); }

  int64_t rows, columns;

 private:
  ir::Builder* builder_;
  bool is_complex_;
  int buffer_;  // the imaginary parts follow the real ones, so that a row fills vectors
};

/// A number that loops and branches change.
class LocalScalar {
 public:
  explicit LocalScalar(Value first) : place_(*first.builder, first.dtype(), 1) { set(first); }
  Value operator*() const { return place_(0); }
  void set(Value x) const { place_.set(0, x); }

 private:
  LocalMatrix place_;
};

// ---- One op's code

class MatrixCode {
 public:
  using Body = FunctionRef<void(Value)>;
  using Entries = FunctionRef<Value(Value, Value)>;

  /// `weight` is the length of the algorithm's code, relative to an elimination's.
  explicit MatrixCode(Emitter& e, double weight = 1);

  ir::Builder& builder;
  /// Of the first operand.
  const DType dtype;
  const int64_t rows, columns;

  Value number(double x) const { return builder.number(dtype, x); }
  Value real_number(double x) const { return builder.number(real_dtype(dtype), x); }
  Value from_real(Value x) const { return builder.convert(x, dtype); }
  Value one_if(Value condition) const { return select(condition, number(1), number(0)); }
  bool is_single() const { return real_dtype(dtype) == DType::f32; }
  /// The least positive number that has all its digits.
  double least_normal() const;

  /// The index is within this point's matrix, vector or number.
  Value read(int operand, const MultiIndex& index) const;
  void write(int result, const MultiIndex& index, Value x) const;

  /// body(i) for first <= i < end, in order.
  void loop(Position first, Position end, Body body) const;
  /// The same for the loop of a nest that is the last to be unrolled.
  void across(Position first, Position end, Body body) const;
  /// The same for independent columns, which take the lanes if there is no batch.
  void each_column(int64_t count, Body body) const;
  void each_entry(int64_t height, int64_t width, FunctionRef<void(Value, Value)> body) const;
  bool unrolls_all() const { return unrolls_across_; }

  LocalMatrix matrix(int64_t height, int64_t width, Entries entry) const;
  LocalMatrix identity(int64_t height, int64_t width) const;
  /// The sum of term(i) for first <= i < end, after `start`. Products are added by fma.
  Value sum(Value start, Position first, Position end, FunctionRef<Value(Value)> term) const;
  void require_finite(Value x) const { builder.fail_if(~apply(MapFn::isfinite, x)); }

  /// The vector x becomes t⁻¹ x. Beside a library, it fails unless that and t are finite.
  void substitute(Entries t, Triangle triangle, const LocalMatrix& x) const;

 private:
  void run(bool unrolls, Position first, Position end, ir::Order order, Body body) const;
  MultiIndex in_batch(const MultiIndex& index) const;

  Emitter& e_;
  bool unrolls_loops_, unrolls_across_;
};

/// Runs `emit`. Standalone code does so only for a first operand whose matrix is finite, and
/// otherwise gives NaN and identity permutations, as the library would.
void emit_if_finite(Emitter& e, FunctionRef<void(Emitter&)> emit);

}  // namespace cotan::detail
