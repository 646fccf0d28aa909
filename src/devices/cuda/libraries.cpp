#include "devices/cuda/handles.hpp"

namespace cotan::detail::gpu::nvidia {
namespace {

class Toolkit final : public matrices::Libraries {
 public:
  Toolkit(Gpu& gpu, Loader load) : gpu_(gpu), load_(load) {}

  bool gemm(const matrices::Factor& a, const matrices::Factor& b, const Tensor& out, double alpha,
            double beta) override {
    const Gpu::Session session(gpu_);
    return opened(blas_).gemm(a, b, out, alpha, beta);
  }
  void fft(const Tensor& x, int axis, bool inverse, const Tensor& out) override {
    const Gpu::Session session(gpu_);
    opened(fourier_).transform(x, axis, inverse, out);
  }
  void lu(In a, In swaps) override { solve(&Cusolver::lu, a, swaps); }
  void cholesky(In a, In failures) override { solve(&Cusolver::cholesky, a, failures); }
  void qr(In a, In tau) override { solve(&Cusolver::qr, a, tau); }
  bool form_q(In q, In tau) override {
    if (!has_32_bit_size(q)) return false;
    solve(&Cusolver::form_q, q, tau);
    return true;
  }
  void eigh(In a, In values, bool with_vectors, In failures) override {
    solve(&Cusolver::eigh, a, values, with_vectors, failures);
  }
  void eig(In a, In values, In vectors, In failures) override {
    solve(&Cusolver::eig, a, values, vectors, failures);
  }
  void svd(In a, In u, In s, In v, In failures) override {
    solve(&Cusolver::svd, a, u, s, v, failures);
  }

 private:
  template <class Library>
  Library& opened(std::optional<Library>& library) {
    if (library) return *library;
    // Making a handle allocates. A program has run once before it is captured, so this is rare.
    if (gpu_.pool().is_capturing()) gpu_.note_host_step();
    return library.emplace(gpu_, load_);
  }

  /// cuSOLVER's routines may wait for the device, and some compute on the host.
  template <class Method, class... Arguments>
  void solve(Method method, const Arguments&... arguments) {
    const Gpu::Session session(gpu_);
    gpu_.note_host_step();
    (opened(solver_).*method)(arguments...);
  }

  Gpu& gpu_;
  Loader load_;
  std::optional<Cublas> blas_;
  std::optional<Cusolver> solver_;
  std::optional<Cufft> fourier_;
};

}  // namespace

void check_call(Gpu& gpu, std::string_view name, int out_of_memory, FunctionRef<int()> call,
                bool may_repeat) {
  int status = call();
  if (status == out_of_memory && may_repeat) {
    gpu.pool().trim();
    status = call();
  }
  if (status == out_of_memory) fail<MemoryError>("out of memory in ", name, " on ", gpu.device());
  if (status != 0) fail<Error>(name, " failed with status ", status, " on ", gpu.device());
}

Symbols installed_library(const std::string& file) {
  return {[library = SharedLibrary(file, cuda_folders())](const char* name) {
    return library.symbol(name);
  }};
}

std::unique_ptr<matrices::Libraries> libraries(Gpu& gpu, Loader load) {
  return std::make_unique<Toolkit>(gpu, load);
}

}  // namespace cotan::detail::gpu::nvidia

namespace cotan::detail::gpu::matrices {

std::unique_ptr<Libraries> open_cuda_libraries(Gpu& gpu) {
  return nvidia::libraries(gpu, nvidia::installed_library);
}

}  // namespace cotan::detail::gpu::matrices
