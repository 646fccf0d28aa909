// The driver of semiring products: it turns each into one form, and splits it over threads.

#include "devices/host/semiring.hpp"

#include "devices/host/host_backend.hpp"
#include "devices/host/threads.hpp"

namespace cotan::detail::host {
namespace {

using Total = SemiringProduct::Total;

/// A batch of matrices, perhaps transposed.
struct MatrixBatch {
  const Tensor* tensor = nullptr;
  bool transposed = false;

  MatrixBatch turned() const { return {tensor, !transposed}; }
  AnyMatrix matrix(int64_t index) const {
    if (tensor == nullptr) return {};
    const Node& x = node(*tensor);
    AnyMatrix found = first_matrix(x);
    for (int axis = length(x.shape) - 3; index != 0; index /= x.shape[axis--]) {
      found.data += index % x.shape[axis] * byte_stride(x, axis);
    }
    return transposed ? found.transposed() : found;
  }
  /// Along the last axis of the batch.
  int64_t step() const {
    return tensor == nullptr || rank(*tensor) == 2 ? 0
                                                   : byte_stride(node(*tensor), rank(*tensor) - 3);
  }
};

struct Stacks {
  Total total;
  MatrixBatch out, p, q, r = {}, u = {}, v = {};

  Stacks turned() const {
    const Total other = total == Total::p ? Total::q : total == Total::q ? Total::p : total;
    return {other, out.turned(), q.turned(), p.turned(), r.turned(), v.turned(), u.turned()};
  }
  SemiringProduct products(Semiring semiring, int64_t first, int64_t count) const {
    SemiringProduct task{semiring, total, {}, {}, {}};
    task.count = count;
    const MatrixBatch stacks[] = {out, p, q, r, u, v};
    for (int i = 0; i < length(stacks); ++i) {
      task.*SemiringProduct::kMatrices[i] = stacks[i].matrix(first);
      task.steps[i] = stacks[i].step();
    }
    return task;
  }
};

/// Keeps columns first to last - 1 of the result.
void narrow(SemiringProduct& task, int64_t first, int64_t last, int64_t item) {
  for (AnyMatrix* matrix : {&task.out, &task.q, &task.r, &task.v}) {
    if (matrix->data == nullptr) continue;
    matrix->data += first * matrix->column_stride * item;
    matrix->columns = last - first;
  }
}

void run(const Kernels& kernels, Semiring semiring, Stacks stacks) {
  const Node& result = node(*stacks.out.tensor);
  if (result.count == 0) return;
  const SemiringKernel kernel = required(kernels.semiring, "einsum", result.dtype);
  // Vectors and threads both go along the columns, so there should be many.
  if (const AnyMatrix out = first_matrix(result); out.rows > 2 * out.columns) {
    stacks = stacks.turned();
  }
  const AnyMatrix out = stacks.out.matrix(0);
  const int64_t count = result.count / (out.rows * out.columns);
  const double work = kernels.work * (stacks.total == Total::none ? 0.5 : 2) *
                      static_cast<double>(out.rows * out.columns) *
                      static_cast<double>(stacks.p.matrix(0).columns);
  if (work < kParallelWork || count >= thread_count()) {
    const int64_t row = length(result.shape) == 2 ? 1 : result.shape[length(result.shape) - 3];
    return parallel_for(count, work, [&](int64_t first, int64_t last) {
      while (first < last) {
        const int64_t products = std::min(row - first % row, last - first);
        kernel(kernels, stacks.products(semiring, first, products));
        first += products;
      }
    });
  }
  constexpr int64_t kEdge = 32;
  const int64_t width = ceil_div(out.columns, ceil_div(thread_count(), count) * kEdge) * kEdge;
  const int64_t parts = ceil_div(out.columns, width);
  run_pieces(count * parts, [&](int64_t piece) {
    SemiringProduct task = stacks.products(semiring, piece / parts, 1);
    const int64_t column = piece % parts * width;
    narrow(task, column, std::min(column + width, out.columns), item_bytes(result));
    kernel(kernels, task);
  });
}

}  // namespace

void HostBackend::semiring_gemm(Semiring semiring, const Tensor& a, const Tensor& b,
                                const Tensor& out) const {
  run(kernels(node(out).dtype), semiring, {Total::none, {&out}, {&a}, {&b}});
}

void HostBackend::semiring_weighted_sum(Semiring semiring, int face, Inputs x,
                                        const Tensor& out) const {
  const MatrixBatch a{&x[0]}, b{&x[1]}, y{&x[2]}, first{&x[3]}, second{&x[4]};
  const Stacks forms[] = {{Total::p, {&out}, y, b.turned(), a, second, first.turned()},
                          {Total::q, {&out}, a.turned(), y, b, first.turned(), second},
                          {Total::r, {&out}, a, b, y, first, second}};
  run(kernels(node(out).dtype), semiring, forms[face]);
}

}  // namespace cotan::detail::host
