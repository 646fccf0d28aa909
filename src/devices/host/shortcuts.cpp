// The drivers of the CPU's matrix shortcuts.

#include "devices/shortcuts.hpp"

#include <atomic>

#include "devices/host/batch.hpp"

namespace cotan::detail {
namespace host {
namespace {

const MatrixKernels* kernels_of(DType dtype) { return backend_of(dtype).kernels(dtype).matrices; }

class HostShortcuts final : public MatrixShortcuts {
 public:
  void banded_gemm(const Tensor& a, Band of_a, const Tensor& b, Band of_b, Band kept,
                   const Tensor& out) const override {
    if (node(out).count == 0) return;
    const auto kernel = kernels_of(node(out).dtype)->banded_gemm;
    const Batch left(a), right(b), results(out);
    parallel_for(results.count(), results.count() == 1 ? 0 : left.work(dims(b).back()),
                 [&](int64_t first, int64_t last) {
                   for (int64_t i = first; i < last; ++i)
                     kernel({left[i], right[i], results[i], of_a, of_b, kept});
                 });
  }

  int64_t largest_exponential() const override { return BatchKernels::kLongestSide; }

  bool exponential(const Tensor& a, const Tensor& direction, const Tensor& out,
                   const Tensor& declined) const override {
    constexpr double kProducts = 10;
    const BatchKernels& kernels = *kernels_of(node(a).dtype)->batched;
    const Stacked matrices(a), directions(direction), results(out);
    bool* const marks = data_of<bool>(declined);
    std::fill_n(marks, node(declined).count, false);
    std::atomic<bool> any = false;
    for_each_span(
        node(declined).count, kernels.lanes, kProducts * Batch(a).work(),
        [&](int64_t i) { any = marks[i] = true; },
        [&](const Span& span) { kernels.exponential(span, matrices, directions, results); });
    return any;
  }
};

constinit const HostShortcuts shortcuts;

}  // namespace
}  // namespace host

const MatrixShortcuts* find_shortcuts(Device device, DType dtype) {
  const host::MatrixKernels* kernels = device == Device::cpu() ? host::kernels_of(dtype) : nullptr;
  return kernels != nullptr && kernels->batched != nullptr ? &host::shortcuts : nullptr;
}

}  // namespace cotan::detail
