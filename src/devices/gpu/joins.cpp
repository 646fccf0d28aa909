#include "devices/gpu/joins.hpp"

#include <algorithm>
#include <bit>

#include "devices/gpu/families.hpp"

namespace cotan::detail::gpu {

// A block takes some columns of one job, and `down` of its threads share each column. With VARIANT
// 1 the copies are wider than the output.
constexpr Family kJoin{
    .name = "join", .dtypes = kAnyDType, .variants = 2, .most_threads = 1024, .text = R"(
template <class X, int> struct Kept { using Type = X; };
template <class X> struct Kept<X, 1> { using Type = Wide<X>; };
using A = Kept<T, VARIANT>::Type;
struct Job {
  const A* copies;
  const T* start;
  T* out;
  i64 rows, columns, first_block;
  short down, fn, by_columns, start_stride;
};
struct Jobs { Job at[24]; };
template <class X> DEVICE X joined(int fn, X a, X b) {
  if constexpr (!is_complex<X>) {
    if (fn >= 2) return fn == 2 ? maximum(a, b) : minimum(a, b);
  }
  return fn == 0 ? add(a, b) : multiply(a, b);
}
KERNEL(i64 blocks, i64 count, Jobs jobs) {
  A* const totals = dynamic_shared<A>();
  FOR_BLOCKS(block, blocks) {
    int which = 0;
    UNROLL_BY(1) while (which + 1 < count && jobs.at[which + 1].first_block <= block) ++which;
    const Job job = jobs.at[which];
    const int t = thread_index(), down = job.down, across = thread_count() / down;
    const int row = job.by_columns ? t % down : t / across, gap = job.by_columns ? 1 : across;
    const i64 column = (block - job.first_block) * across + (job.by_columns ? t / down : t % across);
    const bool works = column < job.columns && row < job.rows;
    if (works) {
      const i64 step = job.by_columns ? 1 : job.columns;
      const A* const x = job.copies + column * (job.by_columns ? job.rows : 1);
      A total = x[row * step];
      for (i64 i = row + down; i < job.rows; i += 8 * down) {
        A terms[8];
        UNROLL for (int k = 0; k < 8; ++k) terms[k] = x[min(i + k * down, job.rows - 1) * step];
        UNROLL for (int k = 0; k < 8; ++k) {
          if (i + k * down < job.rows) total = joined(job.fn, total, terms[k]);
        }
      }
      totals[t] = total;
    }
    UNROLL_BY(1) for (int half = down / 2; half > 0; half /= 2) {
      barrier();
      if (works && row < half && row + half < job.rows)
        totals[t] = joined(job.fn, totals[t], totals[t + half * gap]);
    }
    if (works && row == 0)
      job.out[column] = T(joined(job.fn, A(job.start[column * job.start_stride]), totals[t]));
    barrier();
  }
})"};
static_assert(static_cast<int>(ReduceFn::sum) == 0 && static_cast<int>(ReduceFn::max) == 2);

namespace {

constexpr int kMostJobs = 24;

struct Job {
  const void *copies, *start;
  void* out;
  int64_t rows, columns, first_block;
  std::int16_t down, fn, by_columns, start_stride;
};

int64_t power_of_two_from(int64_t least) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(least)));
}

// A thread waits for memory once for eight terms, so it should have few more. But neighbouring
// threads must still read a sector of 32 bytes between them.
int64_t threads_down(const Job& job, int64_t threads) {
  constexpr int64_t kTerms = 8, kNeighbours = 4;
  const int64_t across = job.by_columns != 0 ? 1 : std::min(kNeighbours, job.columns);
  return std::min(power_of_two_from(ceil_div(job.rows, kTerms)),
                  threads / power_of_two_from(across));
}

bool has_one_element(const Tensor& x) {
  return node(x).count == 1 || std::ranges::count(node(x).strides, 0) == rank(x);
}

// All have the same dtypes.
void launch_alike(const GpuBackend& backend, std::span<Join> joins) {
  Gpu& gpu = backend.gpu();
  constexpr int64_t kManyRows = 1024;
  const auto is_tall = [](const Join& join) { return dims(join.copies)[0] > kManyRows; };
  const int threads = std::ranges::any_of(joins, is_tall) ? kJoin.most_threads : Grid().threads;
  Job jobs[kMostJobs] = {};
  int64_t blocks = 0;
  for (int k = 0; k < length(joins); ++k) {
    auto& [fn, copies, start, out] = joins[k];
    const bool is_repeated = has_one_element(start);
    if (!is_repeated && (!node(start).dense || node(start).count != node(out).count)) {
      backend.copy(start, out);
      start = out;
    }
    gpu.require_own(start);
    Job& job = jobs[k] = {.copies = node(copies).data,
                          .start = node(start).data,
                          .out = node(out).data,
                          .rows = dims(copies)[0],
                          .columns = dims(copies)[1],
                          .first_block = blocks,
                          .down = 1,
                          .fn = static_cast<std::int16_t>(fn),
                          .by_columns = node(copies).strides[0] == 1,
                          .start_stride = !is_repeated};
    job.down = static_cast<std::int16_t>(threads_down(job, threads));
    blocks += ceil_div(job.columns, threads / job.down);
    gpu.failures().note_written(out);
  }
  const DType dtype = joins[0].out.dtype(), kept = joins[0].copies.dtype();
  gpu.launch({kJoin, dtype, kept != dtype ? 1 : 0}, {blocks, threads, threads * item_size(kept)},
             blocks, length(joins), Argument(jobs, sizeof jobs));
}

}  // namespace

void launch_joins(const GpuBackend& backend, std::vector<Join> joins) {
  const Gpu::Session session(backend.gpu());
  const auto dtypes = [](const Join& join) {
    return std::pair(join.out.dtype(), join.copies.dtype());
  };
  std::ranges::sort(joins, {}, dtypes);
  for (auto first = joins.begin(); first != joins.end();) {
    const auto alike = std::ranges::upper_bound(first, joins.end(), dtypes(*first), {}, dtypes);
    const auto last = first + std::min<std::ptrdiff_t>(alike - first, kMostJobs);
    launch_alike(backend, {first, last});
    first = last;
  }
}

}  // namespace cotan::detail::gpu
