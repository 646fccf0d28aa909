// One handle of each library for one device. Like the device, handles last as long as the process.
// Every method needs a Gpu::Session; gpu/matrices/libraries.hpp says what each does.
#pragma once

#include <limits>
#include <optional>
#include <set>

#include "devices/cuda/entry_points.hpp"
#include "devices/plan_cache.hpp"

namespace cotan::detail::gpu::nvidia {

using In = const Tensor&;

/// Raises a MemoryError or an Error unless the call's status is 0. A call that may be repeated gets
/// a second try, with the memory that the pool was keeping.
void check_call(Gpu& gpu, std::string_view name, int out_of_memory, FunctionRef<int()> call,
                bool may_repeat = false);

constexpr bool is_32_bit(int64_t value) { return value <= std::numeric_limits<int>::max(); }
/// Whether a routine that counts in int can index the matrix, and a workspace several times as
/// large.
inline bool has_32_bit_size(In a) {
  return is_32_bit(8 * matrices::height(a) * matrices::width(a));
}

class Cublas {
 public:
  Cublas(Gpu& gpu, Loader load);
  bool gemm(const matrices::Factor& a, const matrices::Factor& b, In out, double alpha,
            double beta);

 private:
  Gpu& gpu_;
  CublasEntries api_;
  Tensor workspace_;
  cublasHandle_t handle_ = nullptr;
};

class Cusolver {
 public:
  Cusolver(Gpu& gpu, Loader load);
  void lu(In a, In swaps);
  void cholesky(In a, In failures);
  void qr(In a, In tau);
  void form_q(In q, In tau);
  void eigh(In a, In values, bool with_vectors, In failures);
  void eig(In a, In values, In vectors, In failures);
  void svd(In a, In u, In s, In v, In failures);

 private:
  struct Workspace;
  void check(std::string_view name, FunctionRef<int()> call, bool may_repeat = false);
  /// Asks `query` for the sizes of a workspace, and then calls `run` for each matrix of a.
  void for_each(std::string_view name, In a, FunctionRef<int(Workspace&)> query,
                FunctionRef<int(int64_t, const Workspace&)> run);
  /// For the routines whose info only repeats their status, or tells of a zero pivot.
  Tensor unread_infos(In a);
  void svd_by_qr(In a, In u, In s, In v, In failures);
  void svd_by_jacobi(In a, In u, In s, In v, In failures);
  bool svd_by_polar(In a, In u, In s, In v, In failures);

  Gpu& gpu_;
  CusolverEntries api_;
  cusolverDnHandle_t handle_ = nullptr;
  cusolverDnParams_t params_ = nullptr;
  gesvdjInfo_t jacobi_params_ = nullptr;
};

class Cufft {
 public:
  Cufft(Gpu& gpu, Loader load) : gpu_(gpu), api_(load) {}
  void transform(In x, int axis, bool inverse, In out);

 private:
  struct Plan;
  struct Key {
    int64_t length, batch;
    DType dtype;
    bool operator==(const Key&) const = default;
  };
  struct Hash {
    std::size_t operator()(const Key& key) const { return key.length * 1'000'003 + key.batch; }
  };
  void check(std::string_view name, FunctionRef<int()> call, bool may_repeat = false);
  std::shared_ptr<const Plan> make_plan(const Key& key);
  void transform_rows(In x, int64_t length, bool inverse, In out);

  Gpu& gpu_;
  CufftEntries api_;
  PlanCache<Key, std::shared_ptr<const Plan>, Hash> plans_{64};
  /// A graph reads its plan's tables at every replay.
  std::set<std::shared_ptr<const Plan>> captured_;
};

}  // namespace cotan::detail::gpu::nvidia
