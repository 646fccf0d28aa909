// All that cotan calls in NVIDIA's libraries, with the types that their headers give.
#pragma once

#include <cublas_v2.h>
#include <cufft.h>
#include <cusolverDn.h>

#include "devices/cuda/libraries.hpp"
#include "devices/gpu/shared_library.hpp"

namespace cotan::detail::gpu::nvidia {

struct CublasEntries {
  explicit CublasEntries(Loader load) : from(load(text("libcublas.so.", CUBLAS_VER_MAJOR))) {}
  Symbols from;
  COTAN_IMPORT(from, cublasCreate);
  COTAN_IMPORT(from, cublasSetStream);
  COTAN_IMPORT(from, cublasSetWorkspace);
  COTAN_IMPORT(from, cublasSgemmStridedBatched);
  COTAN_IMPORT(from, cublasDgemmStridedBatched);
  COTAN_IMPORT(from, cublasCgemmStridedBatched);
  COTAN_IMPORT(from, cublasZgemmStridedBatched);
};

#define COTAN_IMPORT_ROUTINE(routine) \
  COTAN_IMPORT(from, routine);        \
  COTAN_IMPORT(from, routine##_bufferSize)

struct CusolverEntries {
  explicit CusolverEntries(Loader load) : from(load(text("libcusolver.so.", CUSOLVER_VER_MAJOR))) {}
  Symbols from;
  COTAN_IMPORT(from, cusolverDnCreate);
  COTAN_IMPORT(from, cusolverDnSetStream);
  COTAN_IMPORT(from, cusolverDnCreateParams);
  COTAN_IMPORT(from, cusolverDnCreateGesvdjInfo);
  COTAN_IMPORT_ROUTINE(cusolverDnXgetrf);
  COTAN_IMPORT_ROUTINE(cusolverDnXpotrf);
  COTAN_IMPORT_ROUTINE(cusolverDnXgeqrf);
  COTAN_IMPORT_ROUTINE(cusolverDnXsyevd);
  COTAN_IMPORT_ROUTINE(cusolverDnXgeev);
  COTAN_IMPORT_ROUTINE(cusolverDnXgesvd);
  COTAN_IMPORT_ROUTINE(cusolverDnXgesvdp);
  COTAN_IMPORT_ROUTINE(cusolverDnSorgqr);
  COTAN_IMPORT_ROUTINE(cusolverDnDorgqr);
  COTAN_IMPORT_ROUTINE(cusolverDnCungqr);
  COTAN_IMPORT_ROUTINE(cusolverDnZungqr);
  COTAN_IMPORT_ROUTINE(cusolverDnSgesvdj);
  COTAN_IMPORT_ROUTINE(cusolverDnDgesvdj);
  COTAN_IMPORT_ROUTINE(cusolverDnCgesvdj);
  COTAN_IMPORT_ROUTINE(cusolverDnZgesvdj);
};

#undef COTAN_IMPORT_ROUTINE

struct CufftEntries {
  explicit CufftEntries(Loader load) : from(load(text("libcufft.so.", CUFFT_VER_MAJOR))) {}
  Symbols from;
  COTAN_IMPORT(from, cufftCreate);
  COTAN_IMPORT(from, cufftDestroy);
  COTAN_IMPORT(from, cufftSetAutoAllocation);
  COTAN_IMPORT(from, cufftMakePlanMany64);
  COTAN_IMPORT(from, cufftSetStream);
  COTAN_IMPORT(from, cufftSetWorkArea);
  COTAN_IMPORT(from, cufftExecC2C);
  COTAN_IMPORT(from, cufftExecZ2Z);
};

}  // namespace cotan::detail::gpu::nvidia
