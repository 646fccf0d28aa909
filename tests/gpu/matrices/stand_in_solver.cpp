// The stand-in's cuSOLVER. Each query asks for a workspace of its own size, and each routine
// overwrites all that the documentation lets it.

#include <cusolverDn.h>

#include <algorithm>
#include <cstring>

#include "gpu/matrices/stand_in_support.hpp"

// NOLINTBEGIN(readability-identifier-naming): lapack.h looks for these names
#define lapack_complex_float std::complex<float>
#define lapack_complex_double std::complex<double>
// NOLINTEND(readability-identifier-naming)
#include <lapack.h>

namespace cotan::detail::gpu::test {
namespace {

using Status = cusolverStatus_t;
using Handle = cusolverDnHandle_t;
using Params = cusolverDnParams_t;
using Type = cudaDataType;
using Mode = cusolverEigMode_t;
using Size = std::size_t;
constexpr Status kInvalid = CUSOLVER_STATUS_INVALID_VALUE, kDone = CUSOLVER_STATUS_SUCCESS;
constexpr Mode kVectors = CUSOLVER_EIG_MODE_VECTOR;

// That of the last handle on each card, since cotan uses one handle for a device.
Stream*& own_stream() {
  return stand_in::lasting<std::map<stand_in::Card*, Stream*>>()[&stand_in::current_cuda_card()];
}

template <class Object>
Status create(Object* object) {
  REQUIRE(!stand_in::current_cuda_card().is_capturing())
  *object = reinterpret_cast<Object>(&own_stream());
  if (!std::is_same_v<Object, Handle>) return kDone;
  own_stream() = nullptr;
  count_call("libcusolver");
  return kDone;
}

Status set_stream(Handle, cudaStream_t stream) {
  own_stream() = &stream_for(stream);
  return kDone;
}

bool is_real(Type type) { return type == CUDA_R_32F || type == CUDA_R_64F; }
bool is_single(Type type) { return type == CUDA_R_32F || type == CUDA_C_32F; }
Type real_type(Type type) { return is_single(type) ? CUDA_R_32F : CUDA_R_64F; }

/// It differs with every argument that may change the size of a real workspace.
Size bytes_for(int64_t m, int64_t n, Type type, int job = 0) {
  return 16 * (3 * m + n + type + 100 * job);
}

Status answer(Size bytes, Size* on_device, Size* on_host) {
  *on_device = bytes;
  *on_host = bytes / 2;
  return kDone;
}

struct Work {
  void* device;
  Size device_bytes;
  void* host;
  Size host_bytes;
};

/// One call on one matrix, with workspace for LAPACK.
struct Job {
  Job(Type matrix_type, void* matrix, int64_t rows, int64_t columns, int64_t lda)
      : type(matrix_type),
        device(matrix),
        leading(lda),
        m(static_cast<int>(rows)),
        n(static_cast<int>(columns)),
        k(std::min(m, n)),
        lwork(128 * (m + n)),
        work(lwork),
        reals(lwork) {}

  Status begin(const char* routine, Type compute, Work given, Size bytes, bool on_host = true) {
    if (const int status = begin_call(routine)) return static_cast<Status>(status);
    REQUIRE(own_stream() != nullptr)
    wait_for(*own_stream());
    REQUIRE(m > 0 && n > 0 && leading >= m && compute == type)
    REQUIRE(given.device_bytes >= bytes && (!on_host || given.host_bytes >= bytes / 2))
    scribble(given.device, given.device_bytes);
    if (on_host) std::memset(given.host, 0xff, given.host_bytes);
    a = load(type, device, m, n, leading);
    return kDone;
  }
  /// The documentation promises nothing for NaN and inf, not even an end.
  bool is_finite() const {
    return std::ranges::all_of(a, [](Z x) { return std::isfinite(std::abs(x)); });
  }
  void destroy_input() { std::ranges::fill(a, std::nan("")); }
  Status finish(int* device_info) {
    store(a, type, device, m, n, leading);
    info = reported_info(info);
    write_bytes(&info, device_info, sizeof info);
    return kDone;
  }
  void store_reals(const std::vector<double>& values, void* to) const {
    store({values.begin(), values.end()}, real_type(type), to, k, 1, k);
  }

  Type type;
  void* device;
  int64_t leading;
  int m, n, k, lwork, info = 0;
  std::vector<Z> a, work;
  std::vector<double> reals;
};

#define BEGIN(...)                                                                  \
  if (const Status status = job.begin(__VA_ARGS__); status != kDone) return status; \
  REQUIRE(job.is_finite())

Status getrf_size(Handle, Params, int64_t m, int64_t n, Type type, const void*, int64_t, Type,
                  Size* device, Size* host) {
  return answer(bytes_for(m, n, type, 1), device, host);
}
Status getrf(Handle, Params, int64_t m, int64_t n, Type type, void* a, int64_t lda, int64_t* swaps,
             Type compute, void* device, Size device_bytes, void* host, Size host_bytes,
             int* info) {
  Job job(type, a, m, n, lda);
  BEGIN("getrf", compute, {device, device_bytes, host, host_bytes}, bytes_for(m, n, type, 1))
  REQUIRE(swaps != nullptr)  // or else it would not pivot
  std::vector<int> pivots(job.k);
  LAPACK_zgetrf(&job.m, &job.n, job.a.data(), &job.m, pivots.data(), &job.info);
  const std::vector<int64_t> wide(pivots.begin(), pivots.end());
  write_bytes(wide.data(), swaps, wide.size() * sizeof(int64_t));
  return job.finish(info);
}

const char* letter(cublasFillMode_t half) { return half == CUBLAS_FILL_MODE_LOWER ? "L" : "U"; }

Status potrf_size(Handle, Params, cublasFillMode_t, int64_t n, Type type, const void*, int64_t,
                  Type, Size* device, Size* host) {
  return answer(bytes_for(n, n, type, 2), device, host);
}
Status potrf(Handle, Params, cublasFillMode_t half, int64_t n, Type type, void* a, int64_t lda,
             Type compute, void* device, Size device_bytes, void* host, Size host_bytes,
             int* info) {
  Job job(type, a, n, n, lda);
  BEGIN("potrf", compute, {device, device_bytes, host, host_bytes}, bytes_for(n, n, type, 2))
  LAPACK_zpotrf(letter(half), &job.n, job.a.data(), &job.n, &job.info);
  // The documentation promises only to find a pivot that is not positive, which NaN is not known
  // to be.
  if (job.info > 0 && std::isnan(job.a[(job.info - 1) * (n + 1)].real())) job.info = 0;
  // The other triangle may serve as workspace.
  for (int64_t at = 0; at < n * n; ++at) {
    if (half == CUBLAS_FILL_MODE_LOWER ? at % n < at / n : at % n > at / n) job.a[at] = 99;
  }
  return job.finish(info);
}

Status geqrf_size(Handle, Params, int64_t m, int64_t n, Type type, const void*, int64_t, Type,
                  const void*, Type, Size* device, Size* host) {
  return answer(bytes_for(m, n, type, 3), device, host);
}
Status geqrf(Handle, Params, int64_t m, int64_t n, Type type, void* a, int64_t lda, Type tau_type,
             void* tau, Type compute, void* device, Size device_bytes, void* host, Size host_bytes,
             int* info) {
  Job job(type, a, m, n, lda);
  BEGIN("geqrf", compute, {device, device_bytes, host, host_bytes}, bytes_for(m, n, type, 3))
  REQUIRE(tau_type == type)
  std::vector<Z> weights(job.k);
  LAPACK_zgeqrf(&job.m, &job.n, job.a.data(), &job.m, weights.data(), job.work.data(), &job.lwork,
                &job.info);
  store(weights, type, tau, job.k, 1, job.k);
  return job.finish(info);
}

template <class T>
Status orgqr_size(Handle, int m, int n, int, const T*, int, const T*, int* entries) {
  *entries = static_cast<int>(bytes_for(m, n, type_for<T>(), 4) / sizeof(T));
  return kDone;
}
template <class T>
Status orgqr(Handle, int m, int n, int k, T* a, int lda, const T* tau, T* work, int entries,
             int* info) {
  Job job(type_for<T>(), a, m, n, lda);
  const Status status = job.begin("orgqr", job.type, {work, entries * sizeof(T), nullptr, 0},
                                  bytes_for(m, n, job.type, 4), false);
  if (status != kDone) return status;
  REQUIRE(m >= n && n >= k && k >= 0)
  LAPACK_zungqr(&m, &n, &k, job.a.data(), &m, load(job.type, tau, k, 1, k).data(), job.work.data(),
                &job.lwork, &job.info);
  return job.finish(info);
}

Status syevd_size(Handle, Params, Mode mode, cublasFillMode_t, int64_t n, Type type, const void*,
                  int64_t, Type, const void*, Type, Size* device, Size* host) {
  return answer(bytes_for(n, n, type, 5 + mode), device, host);
}
Status syevd(Handle, Params, Mode mode, cublasFillMode_t half, int64_t n, Type type, void* a,
             int64_t lda, Type value_type, void* values, Type compute, void* device,
             Size device_bytes, void* host, Size host_bytes, int* info) {
  Job job(type, a, n, n, lda);
  BEGIN("syevd", compute, {device, device_bytes, host, host_bytes}, bytes_for(n, n, type, 5 + mode))
  REQUIRE(value_type == real_type(type))
  std::vector<double> spectrum(n);
  LAPACK_zheev("V", letter(half), &job.n, job.a.data(), &job.n, spectrum.data(), job.work.data(),
               &job.lwork, job.reals.data(), &job.info);
  job.store_reals(spectrum, values);
  if (mode != kVectors) job.destroy_input();
  return job.finish(info);
}

Status geev_size(Handle, Params, Mode, Mode right, int64_t n, Type type, const void*, int64_t, Type,
                 const void*, Type, const void*, int64_t, Type, const void*, int64_t, Type,
                 Size* device, Size* host) {
  return answer(bytes_for(n, n, type, 7 + right), device, host);
}
Status geev(Handle, Params, Mode left, Mode right, int64_t n, Type type, void* a, int64_t lda,
            Type value_type, void* values, Type left_type, void*, int64_t ldvl, Type right_type,
            void* vectors, int64_t ldvr, Type compute, void* device, Size device_bytes, void* host,
            Size host_bytes, int* info) {
  Job job(type, a, n, n, lda);
  BEGIN("geev", compute, {device, device_bytes, host, host_bytes}, bytes_for(n, n, type, 7 + right))
  REQUIRE(left != kVectors && ldvl >= 1 && ldvr >= (right == kVectors ? n : 1))
  REQUIRE(left_type == type && right_type == type)
  REQUIRE(value_type == (is_single(type) ? CUDA_C_32F : CUDA_C_64F))
  std::vector<Z> spectrum(n), basis(n * n);
  if (is_real(type)) {
    std::vector<double> matrix, parts(n * n), real(n), imaginary(n);
    for (const Z entry : job.a) matrix.push_back(entry.real());
    LAPACK_dgeev("N", "V", &job.n, matrix.data(), &job.n, real.data(), imaginary.data(), nullptr,
                 &job.n, parts.data(), &job.n, job.reals.data(), &job.lwork, &job.info);
    for (int64_t j = 0; j < n; ++j) spectrum[j] = {real[j], imaginary[j]};
    basis.assign(parts.begin(), parts.end());
  } else {
    LAPACK_zgeev("N", "V", &job.n, job.a.data(), &job.n, spectrum.data(), nullptr, &job.n,
                 basis.data(), &job.n, job.work.data(), &job.lwork, job.reals.data(), &job.info);
  }
  store(spectrum, value_type, values, n, 1, n);
  if (right == kVectors) store(basis, type, vectors, n, n, ldvr);
  job.destroy_input();
  return job.finish(info);
}

struct Thin {
  explicit Thin(Job& job) : u(job.m * job.k), vh(job.k * job.n), v(vh.size()), s(job.k) {
    LAPACK_zgesvd("S", "S", &job.m, &job.n, job.a.data(), &job.m, s.data(), u.data(), &job.m,
                  vh.data(), &job.k, job.work.data(), &job.lwork, job.reals.data(), &job.info);
    for (int at = 0; at < job.k * job.n; ++at)
      v[at] = std::conj(vh[at / job.n + at % job.n * job.k]);
    job.destroy_input();
  }
  bool vanishes(int j) const { return s[j] < 1e-6 * s[0]; }

  std::vector<Z> u, vh, v;
  std::vector<double> s;
};

Status gesvd_size(Handle, Params, signed char left, signed char, int64_t m, int64_t n, Type type,
                  const void*, int64_t, Type, const void*, Type, const void*, int64_t, Type,
                  const void*, int64_t, Type, Size* device, Size* host) {
  return answer(bytes_for(m, n, type, left), device, host);
}
Status gesvd(Handle, Params, signed char left, signed char right, int64_t m, int64_t n, Type type,
             void* a, int64_t lda, Type s_type, void* s, Type u_type, void* u, int64_t ldu,
             Type vh_type, void* vh, int64_t ldvh, Type compute, void* device, Size device_bytes,
             void* host, Size host_bytes, int* info) {
  Job job(type, a, m, n, lda);
  BEGIN("gesvd", compute, {device, device_bytes, host, host_bytes}, bytes_for(m, n, type, left))
  REQUIRE(m >= n && ldu >= m && ldvh >= n)
  REQUIRE(s_type == real_type(type) && u_type == type && vh_type == type)
  REQUIRE((left == 'S' || left == 'N') && (right == 'S' || right == 'N'))
  const Thin result(job);
  job.store_reals(result.s, s);
  if (left == 'S') store(result.u, type, u, m, n, ldu);
  if (right == 'S') store(result.vh, type, vh, n, n, ldvh);
  return job.finish(info);
}

Status gesvdp_size(Handle, Params, Mode mode, int, int64_t m, int64_t n, Type type, const void*,
                   int64_t, Type, const void*, Type, const void*, int64_t, Type, const void*,
                   int64_t, Type, Size* device, Size* host) {
  return answer(bytes_for(m, n, type, 9 + mode), device, host);
}
Status gesvdp(Handle, Params, Mode mode, int thin, int64_t m, int64_t n, Type type, void* a,
              int64_t lda, Type s_type, void* s, Type u_type, void* u, int64_t ldu, Type v_type,
              void* v, int64_t ldv, Type compute, void* device, Size device_bytes, void* host,
              Size host_bytes, int* info, double* shift) {
  Job job(type, a, m, n, lda);
  BEGIN("gesvdp", compute, {device, device_bytes, host, host_bytes},
        bytes_for(m, n, type, 9 + mode))
  REQUIRE(thin == 1 && ldu >= m && ldv >= n && shift != nullptr)
  REQUIRE(s_type == real_type(type) && u_type == type && v_type == type)
  Thin result(job);
  *shift = result.vanishes(job.k - 1) ? 1e-2 : 0;
  for (double& value : result.s) value += *shift;
  job.store_reals(result.s, s);
  if (mode == kVectors) store(result.u, type, u, m, job.k, ldu);
  if (mode == kVectors) store(result.v, type, v, n, job.k, ldv);
  return job.finish(info);
}

template <class T, class R>
Status gesvdj_size(Handle, Mode mode, int, int m, int n, const T*, int, const R*, const T*, int,
                   const T*, int, int* entries, gesvdjInfo_t) {
  *entries = static_cast<int>(bytes_for(m, n, type_for<T>(), 11 + mode) / sizeof(T));
  return kDone;
}
template <class T, class R>
Status gesvdj(Handle, Mode mode, int thin, int m, int n, T* a, int lda, R* s, T* u, int ldu, T* v,
              int ldv, T* work, int entries, int* info, gesvdjInfo_t params) {
  Job job(type_for<T>(), a, m, n, lda);
  BEGIN("gesvdj", job.type, {work, entries * sizeof(T), nullptr, 0},
        bytes_for(m, n, job.type, 11 + mode), false)
  REQUIRE(thin == 1 && ldu >= m && ldv >= n && params != nullptr)
  Thin result(job);
  // The worst that a Jacobi method might do.
  for (int j = 0; j < job.k; ++j) {
    if (result.vanishes(j)) std::fill_n(&result.u[j * m], m, 0);
  }
  job.store_reals(result.s, s);
  if (mode == kVectors) store(result.u, job.type, u, m, job.k, ldu);
  if (mode == kVectors) store(result.v, job.type, v, n, job.k, ldv);
  return job.finish(info);
}

}  // namespace

#define ROUTINE(name, routine) \
  LIBRARY_ENTRY(name, routine), LIBRARY_ENTRY(name##_bufferSize, routine##_size)

Table solver_table() {
  return {LIBRARY_ENTRY(cusolverDnCreate, create),
          LIBRARY_ENTRY(cusolverDnSetStream, set_stream),
          LIBRARY_ENTRY(cusolverDnCreateParams, create),
          LIBRARY_ENTRY(cusolverDnCreateGesvdjInfo, create),
          ROUTINE(cusolverDnXgetrf, getrf),
          ROUTINE(cusolverDnXpotrf, potrf),
          ROUTINE(cusolverDnXgeqrf, geqrf),
          ROUTINE(cusolverDnXsyevd, syevd),
          ROUTINE(cusolverDnXgeev, geev),
          ROUTINE(cusolverDnXgesvd, gesvd),
          ROUTINE(cusolverDnXgesvdp, gesvdp),
          ROUTINE(cusolverDnSorgqr, orgqr),
          ROUTINE(cusolverDnDorgqr, orgqr),
          ROUTINE(cusolverDnCungqr, orgqr),
          ROUTINE(cusolverDnZungqr, orgqr),
          ROUTINE(cusolverDnSgesvdj, gesvdj),
          ROUTINE(cusolverDnDgesvdj, gesvdj),
          ROUTINE(cusolverDnCgesvdj, gesvdj),
          ROUTINE(cusolverDnZgesvdj, gesvdj)};
}

}  // namespace cotan::detail::gpu::test
