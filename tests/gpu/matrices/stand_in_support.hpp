// What the stand-ins of the three libraries share. They compute in c128, whatever the dtype.
#pragma once

#include <gtest/gtest.h>
#include <library_types.h>

#include <complex>
#include <vector>

#include "gpu/matrices/stand_in.hpp"

/// Both cuBLAS and cuSOLVER call it an invalid value, by different numbers.
#define REQUIRE(condition)                                          \
  if (!(condition)) {                                               \
    ADD_FAILURE() << "the documentation requires that " #condition; \
    return kInvalid;                                                \
  }
/// An entry of a Table, which compiles only if the function has the header's type.
#define ENTRY(name, ...) ENTRY_EXPANDED(name, __VA_ARGS__)
#define ENTRY_EXPANDED(name, ...) \
  {#name, reinterpret_cast<void*>(static_cast<decltype(&::name)>(__VA_ARGS__))}

namespace cotan::detail::gpu::test {

using Z = std::complex<double>;
using Table = std::map<std::string, void*>;
Table blas_table();
Table solver_table();
Table fft_table();

StandIn& stand_in();
/// Counts the call, and returns the status that the test wants of it.
int begin_call(const std::string& routine);

/// A dense column-major copy of a matrix on the device.
std::vector<Z> load(cudaDataType type, const void* device, int64_t rows, int64_t columns,
                    int64_t leading);
void store(const std::vector<Z>& values, cudaDataType type, void* device, int64_t rows,
           int64_t columns, int64_t leading);
/// For memory that a routine is free to overwrite.
void scribble(void* device, std::size_t bytes);
std::size_t size_of(cudaDataType type);

template <class T>
constexpr cudaDataType type_for() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
  return sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F;
}

}  // namespace cotan::detail::gpu::test
