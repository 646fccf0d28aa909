#include "devices/gpu/matrices/libraries.hpp"

#include <algorithm>

#include "devices/gpu/matrices/fft.hpp"

namespace cotan::detail::gpu {
namespace matrices {
namespace {

struct Held {
  explicit Held([[maybe_unused]] Gpu& gpu) {
#ifdef COTAN_WITH_CUDA
    if (gpu.device().kind() == Device::Kind::cuda && gpu.driver().stream() != nullptr)
      libraries = open_cuda_libraries(gpu);
#endif
  }
  std::unique_ptr<Libraries> libraries;
};

}  // namespace

Libraries* libraries_of(Gpu& gpu) {
  const Gpu::Session session(gpu);
  return gpu.local<Held>().libraries.get();
}

Libraries* libraries_for(Gpu& gpu, const Tensor& a, bool for_any_batch) {
  constexpr int64_t kLargestOfOurs = 64, kRowsForACall = 32;
  const int64_t side = std::max(height(a), width(a));
  const bool few = for_any_batch || count_of(a) <= side / kRowsForACall;
  return side > kLargestOfOurs && few ? libraries_of(gpu) : nullptr;
}

Libraries& required_libraries(Gpu& gpu, std::string_view op, DType dtype) {
  Libraries* libraries = libraries_of(gpu);
  if (libraries == nullptr)
    fail<UnsupportedError>(op, ": not supported for ", dtype, " on ", gpu.device());
  return *libraries;
}

std::unique_ptr<Libraries> exchange_libraries(Gpu& gpu, std::unique_ptr<Libraries> libraries) {
  const Gpu::Session session(gpu);
  return std::exchange(gpu.local<Held>().libraries, std::move(libraries));
}

}  // namespace matrices

void GpuBackend::fft(const Tensor& x, int axis, FftForm form, const Tensor& out) const {
  const Gpu::Session session(gpu_);
  gpu_.require_own(x);
  matrices::Libraries* libraries = matrices::libraries_of(gpu_);
  if (libraries == nullptr) return matrices::fft_by_kernels(*this, x, axis, form.inverse, out);
  libraries->fft(x, axis, form.inverse, out);
}

}  // namespace cotan::detail::gpu
