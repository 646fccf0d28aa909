// Chooses how a product runs: in a vendor's library, in tiles, or an entry at a time; and cuts a
// long inner index into parts where the entries alone would leave the device idle.

#include "devices/gpu/matrices/product.hpp"

#include <algorithm>

#include "devices/gpu/backend.hpp"
#include "devices/gpu/matrices/families.hpp"
#include "devices/gpu/matrices/libraries.hpp"
#include "devices/gpu/matrices/teams.hpp"
#include "devices/host/walk.hpp"

namespace cotan::detail::gpu {
namespace matrices {
namespace {

static_assert(static_cast<int>(Semiring::max_plus) == 1 &&
                  static_cast<int>(Semiring::max_times) == 3 &&
                  static_cast<int>(Semiring::log_sum_exp) == 4,
              "the kernels know the semirings by number");

/// product_kernels.cpp explains the members.
struct Product {
  Tensor out;
  Factor a, b;
  Semiring semiring = Semiring::standard;
  double alpha = 1, beta = 0;
  Tensor r = {}, u = {}, v = {};
  int total = 0;

  bool is_weighted() const { return r.defined(); }
  Member kernel(bool tiled) const {
    const DType dtype = type_of(out);
    if (is_weighted()) return {tiled ? kTiledWeighted : kDirectWeighted, dtype};
    if (semiring == Semiring::standard) return {tiled ? kTiledProduct : kDirectProduct, dtype};
    return {tiled ? kTiledTropical : kDirectTropical, dtype, static_cast<int>(semiring) - 1};
  }
};

/// How many threads share one entry's terms. One is best if neighbouring entries read neighbours.
int64_t lanes_for(const Product& product) {
  const Tensor &a = product.a.matrices, &b = product.b.matrices;
  const bool entries_coalesce = width(b) > 1
                                    ? width(b) >= 8 && !runs_down_columns(b)
                                    : a.defined() && height(a) >= 8 && runs_down_columns(a);
  return entries_coalesce ? 1 : power_of_two_from(std::min(height(b) / 8, kLeastWarp));
}

void run(Gpu& gpu, const Product& product) {
  const Tensor &out = product.out, &a = product.a.matrices, &b = product.b.matrices;
  if (node(out).count == 0) return;
  constexpr int64_t kTile = 64, kLeastTiled = 24, kLeastTerms = 64;
  const int64_t m = height(out), n = width(out), k = height(b), count = count_of(out);
  const bool tiled = std::min(m, n) >= kLeastTiled && k >= 4;
  const int64_t lanes = tiled ? 1 : lanes_for(product);
  const int64_t tasks = count * (tiled ? ceil_div(m, kTile) * ceil_div(n, kTile) : m * n);
  const int64_t threads = tasks * (tiled ? kBlockThreads : lanes);
  const int64_t parts =
      std::max<int64_t>(1, std::min(threads_wanted(gpu) / threads, k / (lanes * kLeastTerms)));
  const bool whole = parts == 1;
  const Tensor sums = whole ? out : for_each_matrix(gpu, out, {parts, m, n}, type_of(out));

  const struct {
    int64_t count, parts, width;
    double alpha, beta;
    bool a_runs_down, b_runs_down, conjugate_a, conjugate_b;
    Semiring semiring;
    std::uint8_t total;
  } plan{count,
         parts,
         lanes,
         whole ? product.alpha : 1,
         whole ? product.beta : 0,
         a.defined() && runs_down_columns(a),
         runs_down_columns(b),
         product.a.conjugate,
         product.b.conjugate,
         product.semiring,
         static_cast<std::uint8_t>(product.total)};
  const Grid grid =
      tiled ? Grid{.blocks = tasks * parts} : teams_for(gpu, tasks * parts, lanes, lanes).grid;
  gpu.launch(product.kernel(tiled), grid, Argument(&plan, sizeof plan), matrices_of(sums),
             matrices_of(a), matrices_of(b), matrices_of(product.r), matrices_of(product.u),
             matrices_of(product.v));
  if (whole) return;
  // Each row of the result is a row of ones times that row's parts.
  const Dims strides = joined(without_last(node(sums).strides, 3), {n, m * n, 1});
  run(gpu, {.out = as_rows(out),
            .a = {},
            .b = {strided_view(sums, joined(batch_of(out), {m, parts, n}), strides)},
            .semiring = product.is_weighted() ? Semiring::standard : product.semiring,
            .alpha = product.alpha,
            .beta = product.beta});
}

/// The matrices of x as the rows of a single one, or undefined if its strides do not allow that.
Tensor piled_up(const Tensor& x) {
  const host::Walk rows = host::leading_axes(rank(x) - 1, node(x));
  if (rows.axes().size() > 1) return {};
  const int64_t stride = rows.inner().stride[0] / host::item_bytes(node(x));
  return strided_view(x, {rows.count(), width(x)}, {stride, column_stride(x)});
}

/// A batch that shares its b, as under vmap, is one tall product. Returns whether this one was.
bool multiply_piled_up(Gpu& gpu, const Factor& a, const Factor& b, const Tensor& out, double alpha,
                       double beta) {
  const Tensor& shared = b.matrices;
  for (int axis = 0; axis < rank(shared) - 2; ++axis) {
    if (dims(shared)[axis] > 1 && node(shared).strides[axis] != 0) return false;
  }
  const Tensor left = piled_up(a.matrices), result = piled_up(out);
  if (!left.defined() || !result.defined()) return false;
  const Tensor right = strided_view(shared, {height(shared), width(shared)},
                                    {row_stride(shared), column_stride(shared)});
  multiply_into(gpu, {left, a.conjugate}, {right, b.conjugate}, result, alpha, beta);
  return true;
}

}  // namespace

void multiply_into(Gpu& gpu, const Factor& a, const Factor& b, const Tensor& out, double alpha,
                   double beta) {
  if (node(out).count == 0) return;
  if (count_of(out) > 1 &&
      (multiply_piled_up(gpu, a, b, out, alpha, beta) ||
       multiply_piled_up(gpu, b.transposed(), a.transposed(), turned(out), alpha, beta))) {
    return;
  }
  // Libraries have tiles that many tiny matrices would leave nearly empty.
  const bool tiny = std::max({height(out), width(out), width(a.matrices)}) <= 16;
  Libraries* libraries = tiny || !is_inexact(type_of(out)) ? nullptr : libraries_of(gpu);
  if (libraries != nullptr && libraries->gemm(a, b, out, alpha, beta)) return;
  if (runs_down_columns(out) && width(out) > 1) {
    return run(gpu, {turned(out), b.transposed(), a.transposed(), Semiring::standard, alpha, beta});
  }
  run(gpu, {out, a, b, Semiring::standard, alpha, beta});
}

}  // namespace matrices

void GpuBackend::gemm(const Tensor& a, const Tensor& b, const Tensor& out, double alpha,
                      double beta) const {
  const Gpu::Session session(gpu_);
  for (const Tensor* x : {&a, &b, &out}) gpu_.require_own(*x);
  matrices::multiply_into(gpu_, {a}, {b}, out, alpha, beta);
  gpu_.failures().note_written(out);
}

void GpuBackend::semiring_gemm(Semiring semiring, const Tensor& a, const Tensor& b,
                               const Tensor& out) const {
  matrices::run(gpu_, {out, {a}, {b}, semiring});
}

void GpuBackend::semiring_weighted_sum(Semiring semiring, int face, Inputs x,
                                       const Tensor& out) const {
  using matrices::turned;
  const Tensor &a = x[0], &b = x[1], &y = x[2], &first = x[3], &second = x[4];
  const auto sum = [&](const Tensor& left, const Tensor& right, const Tensor& u, const Tensor& v) {
    matrices::run(gpu_, {.out = out,
                         .a = {left},
                         .b = {right},
                         .semiring = semiring,
                         .r = x[face],
                         .u = u,
                         .v = v,
                         .total = face});
  };
  if (face == 0) return sum(y, turned(b), second, turned(first));
  if (face == 1) return sum(turned(a), y, turned(first), second);
  sum(a, b, first, second);
}

}  // namespace cotan::detail::gpu
