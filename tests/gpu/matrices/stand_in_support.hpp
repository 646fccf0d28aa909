// What the stand-ins of the three libraries share. They compute in c128, whatever the dtype.
#pragma once

#include <gtest/gtest.h>
#include <library_types.h>

#include <complex>
#include <vector>

#include "gpu/driver/card.hpp"
#include "gpu/matrices/stand_in.hpp"

/// Both cuBLAS and cuSOLVER call it an invalid value, by different numbers.
#define REQUIRE(condition)                                          \
  if (!(condition)) {                                               \
    ADD_FAILURE() << "the documentation requires that " #condition; \
    return kInvalid;                                                \
  }
/// An entry of a Table. Each call needs a current context, and can be made to fail (fail_next).
#define LIBRARY_ENTRY(name, body) LIBRARY_ENTRY_EXPANDED(name, body)
#define LIBRARY_ENTRY_EXPANDED(name, body)                                       \
  ENTRY(name, [](auto... arguments) {                                            \
    using Result = decltype((body)(arguments...));                               \
    return static_cast<Result>(                                                  \
        run_library_call(#name, [&]() -> int { return (body)(arguments...); })); \
  })

namespace cotan::detail::gpu::test {

using Z = std::complex<double>;
using stand_in::Stream, stand_in::Table;
Table blas_table();
Table solver_table();
Table fft_table();

int run_library_call(const char* name, FunctionRef<int()> body);
void count_call(const std::string& routine);
/// Counts the call, and returns the status that the test wants of it.
int begin_call(const std::string& routine);
/// The info that the test wants of this call, or else `info`.
int reported_info(int info);

/// Of the current context.
Stream& stream_for(const void* handle);
/// Queues work that uses the functions below.
void submit(Stream& stream, std::function<void()> work);
/// For a routine that uses them at once, after all that is queued. No capture allows that.
void wait_for(Stream& stream);

/// A dense column-major copy of a matrix on the device.
std::vector<Z> load(cudaDataType type, const void* device, int64_t rows, int64_t columns,
                    int64_t leading);
void store(const std::vector<Z>& values, cudaDataType type, void* device, int64_t rows,
           int64_t columns, int64_t leading);
void write_bytes(const void* host, void* device, std::size_t bytes);
/// For memory that a routine is free to overwrite.
void scribble(void* device, std::size_t bytes);
std::size_t size_of(cudaDataType type);

template <class T>
constexpr cudaDataType type_for() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  return sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F;
}

}  // namespace cotan::detail::gpu::test
