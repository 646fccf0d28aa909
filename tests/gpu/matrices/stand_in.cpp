// The stand-in's plumbing, and its cuBLAS and cuFFT.

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include <list>
#include <numbers>

#include "gpu/matrices/stand_in_support.hpp"

namespace cotan::detail::gpu::test {
namespace {

StandIn* current = nullptr;
stand_in::Card* working = nullptr;  // whose memory load and store reach

// Making a handle or a plan allocates, and may wait for the device.
bool is_capturing() { return stand_in::current_cuda_card().is_capturing(); }

template <class F>
void with_type(cudaDataType type, const F& f) {
  if (type == CUDA_R_32F) return f(float());
  if (type == CUDA_R_64F) return f(double());
  type == CUDA_C_32F ? f(std::complex<float>()) : f(Z());
}

namespace blas {

constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE, kDone = CUBLAS_STATUS_SUCCESS;
struct Handle {
  Stream* stream = nullptr;
  bool has_workspace = false;
};
Handle& state(cublasHandle_t handle) { return *reinterpret_cast<Handle*>(handle); }

cublasStatus_t create(cublasHandle_t* handle) {
  REQUIRE(!is_capturing())
  count_call("libcublas");
  *handle =
      reinterpret_cast<cublasHandle_t>(&stand_in::lasting<std::list<Handle>>().emplace_back());
  return kDone;
}

cublasStatus_t set_stream(cublasHandle_t handle, cudaStream_t stream) {
  state(handle) = {.stream = &stream_for(stream), .has_workspace = false};
  return kDone;
}

cublasStatus_t set_workspace(cublasHandle_t handle, void* memory, std::size_t bytes) {
  REQUIRE(reinterpret_cast<std::uintptr_t>(memory) % 256 == 0 && bytes >= 16 * 1024)
  stand_in::current_cuda_card().require_own(memory, bytes);
  state(handle).has_workspace = true;
  return kDone;
}

/// op(x), which has that many rows and columns.
template <class T>
std::vector<Z> operand(cublasOperation_t op, const T* x, int rows, int columns, int leading) {
  if (op == CUBLAS_OP_N) return load(type_for<T>(), x, rows, columns, leading);
  const std::vector<Z> stored = load(type_for<T>(), x, columns, rows, leading);
  std::vector<Z> result(stored.size());
  for (int at = 0; at < rows * columns; ++at) {
    const Z entry = stored[at / rows + at % rows * columns];
    result[at] = op == CUBLAS_OP_C ? std::conj(entry) : entry;
  }
  return result;
}

template <class T>
Z host_scalar(const T& x) {
  if constexpr (std::is_floating_point_v<T>) {
    return x;
  } else {
    return {x.x, x.y};
  }
}

template <class T>
cublasStatus_t gemm(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m,
                    int n, int k, const T* alpha, const T* a, int lda, long long step_a, const T* b,
                    int ldb, long long step_b, const T* beta, T* c, int ldc, long long step_c,
                    int count) {
  if (const int status = begin_call("gemm")) return static_cast<cublasStatus_t>(status);
  REQUIRE(state(handle).stream != nullptr && state(handle).has_workspace)
  REQUIRE(m >= 0 && n >= 0 && k >= 0 && count >= 0)
  REQUIRE(lda >= std::max(1, op_a == CUBLAS_OP_N ? m : k))
  REQUIRE(ldb >= std::max(1, op_b == CUBLAS_OP_N ? k : n))
  REQUIRE(ldc >= std::max(1, m))
  REQUIRE(step_a >= 0 && step_b >= 0 && (count == 1 || step_c > 0))
  const Z scale = host_scalar(*alpha), keep = host_scalar(*beta);
  const auto multiply = [=](const T* left, const T* right, T* out) {
    const std::vector<Z> x = operand(op_a, left, m, k, lda), y = operand(op_b, right, k, n, ldb);
    std::vector<Z> result = load(type_for<T>(), out, m, n, ldc);
    Z* entry = result.data();
    for (int at = 0; at < m * n; ++at, ++entry) {
      const auto* row = reinterpret_cast<const double*>(x.data() + at % m);
      const auto* column = reinterpret_cast<const double*>(y.data() + at / m * k);
      double real = 0, imaginary = 0;
      for (int l = 0; l < k; ++l, row += 2 * m, column += 2) {
        real += row[0] * column[0] - row[1] * column[1];
        imaginary += row[0] * column[1] + row[1] * column[0];
      }
      *entry = scale * Z(real, imaginary) + (keep == 0.0 ? keep : keep * *entry);
    }
    store(result, type_for<T>(), out, m, n, ldc);
  };
  submit(*state(handle).stream, [=] {
    for (int i = 0; i < count; ++i) multiply(a + i * step_a, b + i * step_b, c + i * step_c);
  });
  return kDone;
}

}  // namespace blas

namespace fft {

constexpr cufftResult kInvalid = CUFFT_INVALID_VALUE;
struct Plan {
  bool allocates = true;
  Stream* stream = nullptr;
  long long length = 0, batch = 0;
  cufftType type = CUFFT_C2C;
  std::size_t work_bytes = 0;
  void* work = nullptr;
};
std::map<cufftHandle, Plan> plans;

cufftResult create(cufftHandle* handle) {
  REQUIRE(!is_capturing())
  static cufftHandle last = 0;
  plans[*handle = ++last];
  return CUFFT_SUCCESS;
}

cufftResult destroy(cufftHandle handle) {
  count_call("destroy");
  REQUIRE(plans.erase(handle) == 1)
  return CUFFT_SUCCESS;
}

cufftResult set_auto_allocation(cufftHandle handle, int allocates) {
  REQUIRE(plans.at(handle).length == 0)
  plans.at(handle).allocates = allocates != 0;
  return CUFFT_SUCCESS;
}

// Without the embedding arrays, strides and distances are ignored and the data is dense.
cufftResult make(cufftHandle handle, int rank, long long* n, long long* input_embedding, long long,
                 long long, long long* output_embedding, long long, long long, cufftType type,
                 long long batch, std::size_t* work_bytes) {
  Plan& plan = plans.at(handle);
  REQUIRE(plan.length == 0 && rank == 1 && *n > 0 && batch > 0)
  REQUIRE(input_embedding == nullptr && output_embedding == nullptr)
  plan.length = *n;
  if (const int status = begin_call("plan")) return static_cast<cufftResult>(status);
  plan.batch = batch;
  plan.type = type;
  *work_bytes = plan.work_bytes = *n % 2 == 0 ? 0 : 16 * *n * batch;
  return CUFFT_SUCCESS;
}

cufftResult set_stream(cufftHandle handle, cudaStream_t stream) {
  plans.at(handle).stream = &stream_for(stream);
  return CUFFT_SUCCESS;
}

cufftResult set_work_area(cufftHandle handle, void* work) {
  plans.at(handle).work = work;
  return CUFFT_SUCCESS;
}

std::vector<Z> dft(const std::vector<Z>& x, int64_t n, int direction) {
  std::vector<Z> y(x.size());
  const double angle = direction * 2 * std::numbers::pi / static_cast<double>(n);
  for (int64_t at = 0; at < std::ssize(y); ++at) {
    for (int64_t j = 0; j < n; ++j)
      y[at] += x[at - at % n + j] * std::polar(1.0, angle * static_cast<double>(at * j % n));
  }
  return y;
}

template <class T>
cufftResult execute(cufftHandle handle, T* in, T* out, int direction) {
  if (const int status = begin_call("fft")) return static_cast<cufftResult>(status);
  Plan& plan = plans.at(handle);
  REQUIRE(plan.stream != nullptr && plan.type == (sizeof(T) == 8 ? CUFFT_C2C : CUFFT_Z2Z))
  REQUIRE(plan.allocates || plan.work_bytes == 0 || plan.work != nullptr)
  REQUIRE(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE)
  submit(*plan.stream, [=, used = plan] {
    if (!plans.contains(handle)) throw Error("cuFFT's plan was destroyed before its transform ran");
    scribble(used.work, used.work_bytes);
    const int64_t n = used.length;
    store(dft(load(type_for<T>(), in, n, used.batch, n), n, direction), type_for<T>(), out, n,
          used.batch, n);
  });
  plan.work = nullptr;
  return CUFFT_SUCCESS;
}

}  // namespace fft
}  // namespace

Table blas_table() {
  return {LIBRARY_ENTRY(cublasCreate, blas::create),
          LIBRARY_ENTRY(cublasSetStream, blas::set_stream),
          LIBRARY_ENTRY(cublasSetWorkspace, blas::set_workspace),
          LIBRARY_ENTRY(cublasSgemmStridedBatched, blas::gemm),
          LIBRARY_ENTRY(cublasDgemmStridedBatched, blas::gemm),
          LIBRARY_ENTRY(cublasCgemmStridedBatched, blas::gemm),
          LIBRARY_ENTRY(cublasZgemmStridedBatched, blas::gemm)};
}

Table fft_table() {
  return {LIBRARY_ENTRY(cufftCreate, fft::create),
          LIBRARY_ENTRY(cufftDestroy, fft::destroy),
          LIBRARY_ENTRY(cufftSetAutoAllocation, fft::set_auto_allocation),
          LIBRARY_ENTRY(cufftMakePlanMany64, fft::make),
          LIBRARY_ENTRY(cufftSetStream, fft::set_stream),
          LIBRARY_ENTRY(cufftSetWorkArea, fft::set_work_area),
          LIBRARY_ENTRY(cufftExecC2C, fft::execute),
          LIBRARY_ENTRY(cufftExecZ2Z, fft::execute)};
}

void publish_libraries() {
  stand_in::publish(text("libcublas.so.", CUBLAS_VER_MAJOR), blas_table());
  stand_in::publish(text("libcusolver.so.", CUSOLVER_VER_MAJOR), solver_table());
  stand_in::publish(text("libcufft.so.", CUFFT_VER_MAJOR), fft_table());
}

StandIn::StandIn(Gpu& device)
    : gpu(device),
      replaced_(matrices::exchange_libraries(gpu, matrices::open_cuda_libraries(gpu))) {
  current = this;
}

StandIn::~StandIn() {
  const Gpu::Session session(gpu);
  gpu.driver().synchronize();
  matrices::exchange_libraries(gpu, std::move(replaced_));
  current = nullptr;
}

int run_library_call(const char* name, FunctionRef<int()> body) {
  constexpr int kNotInitialised = 1;  // to cuFFT, an invalid plan
  int status = 0;
  const int injected = stand_in::run_call(name, [&] {
    try {
      stand_in::current_cuda_card().healthy();
      status = body();
    } catch (const stand_in::Refusal&) {
      status = kNotInitialised;
    }
  });
  return injected != 0 ? injected : status;
}

void count_call(const std::string& routine) {
  if (current != nullptr) ++current->calls[routine];
}

int begin_call(const std::string& routine) {
  count_call(routine);
  return current != nullptr ? std::exchange(current->next_status, 0) : 0;
}

int reported_info(int info) {
  return current != nullptr && current->next_info != 0 ? std::exchange(current->next_info, 0)
                                                       : info;
}

Stream& stream_for(const void* handle) { return stand_in::current_cuda_card().stream(handle); }

void submit(Stream& stream, std::function<void()> work) {
  stream.submit([card = stream.card, work = std::move(work)] {
    working = card;
    work();
  });
}

void wait_for(Stream& stream) {
  stream.card->wait(stream);
  working = stream.card;
}

std::size_t size_of(cudaDataType type) {
  return type == CUDA_R_32F ? 4 : type == CUDA_C_64F ? 16 : 8;
}

std::vector<Z> load(cudaDataType type, const void* device, int64_t rows, int64_t columns,
                    int64_t leading) {
  std::vector<Z> values;
  with_type(type, [&]<class T>(T) {
    std::vector<T> column(rows);
    for (int64_t j = 0; j < columns; ++j) {
      working->emulator().download(static_cast<const T*>(device) + j * leading, column.data(),
                                   rows * sizeof(T));
      values.insert(values.end(), column.begin(), column.end());
    }
  });
  return values;
}

void store(const std::vector<Z>& values, cudaDataType type, void* device, int64_t rows,
           int64_t columns, int64_t leading) {
  with_type(type, [&]<class T>(T) {
    std::vector<T> column(rows);
    for (int64_t j = 0; j < columns; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        if constexpr (std::is_floating_point_v<T>) {
          column[i] = static_cast<T>(values[i + j * rows].real());
        } else {
          column[i] = static_cast<T>(values[i + j * rows]);
        }
      }
      write_bytes(column.data(), static_cast<T*>(device) + j * leading, rows * sizeof(T));
    }
  });
}

void write_bytes(const void* host, void* device, std::size_t bytes) {
  working->emulator().upload(host, device, bytes);
}

void scribble(void* device, std::size_t bytes) {
  if (bytes != 0) write_bytes(std::string(bytes, '\xff').data(), device, bytes);
}

}  // namespace cotan::detail::gpu::test
