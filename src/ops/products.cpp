#include "ops/products.hpp"

#include <algorithm>

#include "ir/standalone.hpp"

namespace cotan::detail {
namespace {

using ir::Order;
using ir::Value;

/// Some axes of a product, which count as one.
class Merged {
 public:
  void add(const GridAxis& axis) {
    axes.push_back(axis);
    extents_.push_back(axis.extent);
  }
  int64_t extent() const { return element_count(extents_); }

  /// The index into an operand, or with -1 the result, but at that position along these axes.
  MultiIndex moved(MultiIndex index, int operand, Value position) const {
    const MultiIndex own = index_at(position, extents_);
    for (int k = 0; k < length(axes); ++k) {
      const int axis = operand < 0 ? axes[k].results[0] : axes[k].operands[operand];
      if (axis >= 0) index[axis] = own[k];
    }
    return index;
  }

  std::vector<GridAxis> axes;

 private:
  Shape extents_;
};

/// A product as a batch of matrix products.
struct Factors {
  explicit Factors(const std::vector<GridAxis>& all) {
    for (const GridAxis& axis : all) {
      const bool is_batch = axis.operands[0] >= 0 && axis.operands[1] >= 0;
      (axis.results[0] < 0    ? inner
       : is_batch             ? batch
       : axis.operands[1] < 0 ? rows
                              : columns)
          .add(axis);
    }
  }

  double terms() const {
    return static_cast<double>(rows.extent() * columns.extent()) *
           static_cast<double>(inner.extent());
  }

  bool is_block(const Spec& result) const {
    constexpr int64_t kShortest = 4, kLongest = 96, kLargestBatch = 15;
    constexpr double kFewestTerms = 400, kMostTerms = 70'000;
    const auto [shortest, longest] = std::minmax({rows.extent(), columns.extent(), inner.extent()});
    if (Standalone::unrolls(terms(), longest)) return false;
    return result.device == Device::cpu() && is_inexact(result.dtype) &&
           !is_complex(result.dtype) && shortest >= kShortest && longest <= kLongest &&
           batch.extent() <= kLargestBatch && terms() >= kFewestTerms && terms() <= kMostTerms;
  }

  Merged batch, rows, columns, inner;
};

// Whether the second is a load of the element just after the first's.
bool are_neighbours(Value first, Value second) {
  if (first.node().kind != ir::Node::Kind::load || second.node().kind != ir::Node::Kind::load)
    return false;
  const auto offset = [](Value x) { return Value{x.builder, x.node().operands[0]}; };
  return (offset(second) - offset(first)).integer() == 1;
}

// The columns will go into vectors, and a few rows side by side (kernel/jam_loops.cpp).
void emit_block(Emitter& e, const Factors& axes) {
  ir::Builder& builder = e.builder;
  const Merged &rows = axes.rows, &columns = axes.columns, &inner = axes.inner;
  const DType dtype = e.result().dtype;
  const Value zero = builder.integer(0);
  const auto right = [&](Value k, Value j) {
    return e.read(1, columns.moved(inner.moved(e.operand_index(1), 1, k), 1, j));
  };
  const auto each = [&](const Merged& along, Order order, FunctionRef<void(Value)> body) {
    builder.loop(zero, builder.integer(along.extent()), order, body);
  };

  const bool is_dense = columns.axes.size() == 1 && inner.axes.size() == 1 &&
                        are_neighbours(right(zero, zero), right(zero, builder.integer(1)));
  const int packed = is_dense ? -1 : builder.local(dtype, inner.extent() * columns.extent());
  if (!is_dense) {
    each(inner, Order::parallel, [&](Value k) {
      each(columns, Order::parallel,
           [&](Value j) { builder.store(packed, k * columns.extent() + j, right(k, j)); });
    });
  }

  each(rows, Order::parallel, [&](Value i) {
    each(columns, Order::parallel, [&](Value j) {
      const int total = builder.local(dtype, 1);
      builder.store(total, zero, builder.number(dtype, 0));
      each(inner, Order::serial, [&](Value k) {
        const Value a = e.read(0, rows.moved(inner.moved(e.operand_index(0), 0, k), 0, i));
        builder.combine(
            MapFn::add, total, zero,
            a * (is_dense ? right(k, j) : builder.load(packed, k * columns.extent() + j)));
      });
      e.write(0, columns.moved(rows.moved(e.result_index(), -1, i), -1, j),
              builder.load(total, zero));
    });
  });
}

}  // namespace

// The library's GEMM gains by using each element many times from registers. That needs all three
// matrices to be of some size. Otherwise plain loops do as well, and they fuse.
bool is_large_product(int64_t m, int64_t n, int64_t k) {
  constexpr double kMostSmallTerms = 4096, kMostMatrixVectorTerms = 1 << 17;
  constexpr int64_t kMostThinEntries = 128;
  const double terms = static_cast<double>(m * n) * static_cast<double>(k);
  return !is_standalone() && terms > kMostSmallTerms && k > 1 &&
         std::min({m * k, k * n, m * n}) > kMostThinEntries &&
         (std::min(m, n) > 1 || terms > kMostMatrixVectorTerms);
}

OpGrid product_grid(const OpSignature& op, const std::vector<GridAxis>& axes) {
  using Form = OpGrid::Form;
  const Factors factors(axes);
  if (factors.is_block(op.result()))
    return {.form = Form::block,
            .axes = factors.batch.axes,
            .work = factors.terms() / 2,
            .terms = axes};
  if (is_large_product(factors.rows.extent(), factors.columns.extent(), factors.inner.extent()))
    return {.axes = axes, .why = "it is a large product", .terms = axes};
  return {.form = Form::reduction, .axes = axes, .combine = ReduceFn::sum, .terms = axes};
}

void emit_product(Emitter& e) {
  if (e.grid().form == OpGrid::Form::block) return emit_block(e, Factors(e.grid().terms));
  const Value a = e.read(0);
  e.yield(a * e.read(1));
}

}  // namespace cotan::detail
