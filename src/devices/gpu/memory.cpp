// The GPU back end's allocation, transfers and checks.

#include <cstring>

#include "devices/gpu/backend.hpp"
#include "devices/gpu/families.hpp"

namespace cotan::detail::gpu {

// A few bytes travel as a kernel's argument, which does not wait and which a graph can hold.
constexpr Family kStoreBytes{.name = "store_bytes", .dtypes = kBoolean, .text = R"(
struct Bytes { u64 words[32]; };
KERNEL(i64 count, Bytes bytes, unsigned char* out) {
  FOR_GRID(i, count) out[i] = static_cast<unsigned char>(bytes.words[i / 8] >> i % 8 * 8);
})"};

constexpr Family kIota{.name = "iota", .dtypes = {DType::i64}, .text = R"(
KERNEL(i64 count, T* out) { FOR_GRID(i, count) out[i] = i; })"};

namespace {

constexpr int64_t kLongestMaskOfOneBlock = 8192;

std::size_t total_bytes(const Tensor& x) {
  return static_cast<std::size_t>(node(x).count) * item_size(node(x).dtype);
}

void store_bytes(Gpu& gpu, const void* host, const Tensor& out) {
  std::uint64_t words[32] = {};
  const std::size_t bytes = total_bytes(out);
  if (bytes == 0) return;
  if (bytes <= sizeof words) {
    std::memcpy(words, host, bytes);
    const Grid grid = grid_for(static_cast<int64_t>(bytes));
    return gpu.launch({kStoreBytes, DType::boolean}, grid, bytes, Argument(words, sizeof words),
                      out);
  }
  gpu.note_host_step();
  gpu.driver().upload(host, node(out).data, bytes);
}

}  // namespace

double GpuBackend::memory_capacity() const {
  return static_cast<double>(gpu_.limits().memory_bytes);
}

Tensor GpuBackend::allocate(const Shape& shape, DType dtype) const {
  return gpu_.allocate(shape, dtype);
}

void GpuBackend::upload(const void* host, const Tensor& out) const {
  const Gpu::Session session(gpu_);
  Failures::clear_stamp(out);
  store_bytes(gpu_, host, out);
}

void GpuBackend::download(const Tensor& dense, void* host) const {
  const Gpu::Session session(gpu_);
  gpu_.note_host_step();
  gpu_.failures().raise_own();
  gpu_.failures().raise_if_spoiled(dense);
  if (node(dense).count != 0) gpu_.driver().download(node(dense).data, host, total_bytes(dense));
}

Tensor GpuBackend::dense(const Tensor& x) const {
  if (node(x).dense) return x;
  Tensor out = allocate(dims(x), node(x).dtype);
  copy(x, out);
  return out;
}

void GpuBackend::iota(const Tensor& out) const {
  gpu_.launch({kIota, DType::i64}, grid_for(node(out).count), node(out).count, out);
}

void GpuBackend::require_none(const Tensor& bad, const Tensor& offender,
                              const Failure& failure) const {
  const int64_t count = node(bad).count;
  if (count == 0) return;
  Tensor suspect;
  if (count > kLongestMaskOfOneBlock) {
    suspect = allocate({}, DType::i64);
    arg_reduce(ReduceFn::max, strided_view(dense(bad), {count}, {1}), 0, suspect);
  }
  const Gpu::Session session(gpu_);
  gpu_.failures().launch_check(bad, suspect, offender, failure);
}

std::vector<const Family*> array_families() {
  return {&kStoreBytes,    &kIota,      &kRecordFailure, &kTranspose, &kScan,
          &kFindExtreme,   &kSortTiles, &kMergeRuns,     &kGather,    &kScatter,
          &kScatterTotals, &kJoin,      &kCopyEach};
}

}  // namespace cotan::detail::gpu
