// Strided batched products. cuBLAS is column-major, so a row-major product is asked for as its
// transpose. Its default math mode never rounds operands to TF32.

#include <algorithm>

#include "devices/cuda/handles.hpp"
#include "devices/gpu/matrices/transfer.hpp"

namespace cotan::detail::gpu::nvidia {
namespace {

using namespace matrices;

/// What NVIDIA recommends for Hopper. With its own workspace, a handle allocates nothing while a
/// graph is captured.
constexpr int64_t kWorkspaceBytes = int64_t{32} << 20;

struct Operand {
  void* data;
  cublasOperation_t operation;
  int leading;
  long long step;  ///< from one matrix to the next; it may be 0
};

/// Empty unless the matrices are column-major and evenly spaced.
std::optional<Operand> as_stored(In x, cublasOperation_t operation) {
  // The stride along an axis of one entry means nothing, but cuBLAS checks it.
  const int64_t leading = width(x) == 1 ? height(x) : column_stride(x);
  if ((height(x) > 1 && row_stride(x) != 1) || leading < height(x) || !is_32_bit(leading))
    return {};
  const View view = matrices_of(x);
  const int64_t step = view.layout.axes == 0 ? 0 : view.layout.strides[0];
  if (view.layout.axes > 1 || step < 0 || !same_node(view.owner, x)) return {};
  return Operand{view.layout.data, operation, static_cast<int>(leading), step};
}

std::optional<Operand> as_operand(const Factor& x) {
  const bool conjugate = x.conjugate && is_complex(type_of(x.matrices));
  // No operation conjugates without transposing.
  if (const auto stored = as_stored(x.matrices, CUBLAS_OP_N); stored && !conjugate) return stored;
  return as_stored(turned(x.matrices), conjugate ? CUBLAS_OP_C : CUBLAS_OP_T);
}

template <class T>
T scalar(double value) {
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<T>(value);
  } else {
    return {static_cast<decltype(T::x)>(value), 0};
  }
}

}  // namespace

Cublas::Cublas(Gpu& gpu, Loader load)
    : gpu_(gpu), api_(load), workspace_(gpu.allocate({kWorkspaceBytes}, DType::boolean)) {
  const auto check = [&](std::string_view name, FunctionRef<int()> call) {
    check_call(gpu, name, CUBLAS_STATUS_ALLOC_FAILED, call, true);
  };
  auto* const stream = static_cast<cudaStream_t>(gpu.driver().stream());
  check("cublasCreate", [&] { return api_.cublasCreate(&handle_); });
  // In this order, since setting the stream resets the workspace.
  check("cublasSetStream", [&] { return api_.cublasSetStream(handle_, stream); });
  check("cublasSetWorkspace",
        [&] { return api_.cublasSetWorkspace(handle_, node(workspace_).data, kWorkspaceBytes); });
}

bool Cublas::gemm(const Factor& a, const Factor& b, In out, double alpha, double beta) {
  const int64_t m = height(out), n = width(out), k = width(a.matrices), count = count_of(out);
  if (k == 0 || !is_32_bit(std::max({m, n, k, count}))) return false;
  const auto c = as_stored(out, CUBLAS_OP_N);
  if (!c) {
    return as_stored(turned(out), CUBLAS_OP_N) &&
           gemm(b.transposed(), a.transposed(), turned(out), alpha, beta);
  }
  const auto left = as_operand(a), right = as_operand(b);
  if (!left || !right) {
    constexpr int64_t kWorthACopy = 64;
    const auto usable = [&](const Factor& x, bool as_it_is) {
      return as_it_is ? x : Factor{transferred(gpu_, x.matrices, {.conjugate = x.conjugate})};
    };
    return std::min({m, n, k}) >= kWorthACopy &&
           gemm(usable(a, left.has_value()), usable(b, right.has_value()), out, alpha, beta);
  }
  const auto multiply = [&]<class T>(auto routine, T /*zero*/) {
    const T scale = scalar<T>(alpha), keep = scalar<T>(beta);
    return routine(handle_, left->operation, right->operation, static_cast<int>(m),
                   static_cast<int>(n), static_cast<int>(k), &scale, static_cast<T*>(left->data),
                   left->leading, left->step, static_cast<T*>(right->data), right->leading,
                   right->step, &keep, static_cast<T*>(c->data), c->leading, c->step,
                   static_cast<int>(count));
  };
  check_call(gpu_, "cublasGemmStridedBatched", CUBLAS_STATUS_ALLOC_FAILED, [&] {
    switch (type_of(out)) {
      case DType::f32: return multiply(api_.cublasSgemmStridedBatched, float{});
      case DType::f64: return multiply(api_.cublasDgemmStridedBatched, double{});
      case DType::c64: return multiply(api_.cublasCgemmStridedBatched, cuComplex{});
      default: return multiply(api_.cublasZgemmStridedBatched, cuDoubleComplex{});
    }
  });
  return true;
}

}  // namespace cotan::detail::gpu::nvidia
