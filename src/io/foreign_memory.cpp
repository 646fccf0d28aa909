#include "cotan/detail/foreign_memory.hpp"

#include <algorithm>

#include "ad/level.hpp"
#include "devices/gpu/backend.hpp"
#include "devices/gpu/devices.hpp"
#include "ops/conversion.hpp"
#include "ops/support.hpp"

namespace cotan::detail {
namespace {

/// Until the device has done all that it was given. Only a download waits.
void wait_for(Device device) {
  if (device != Device::cpu()) zeros({}, DType::f32, device).item();
}

class ForeignOwner final : public Shared {
 public:
  ~ForeignOwner() override {
    if (give_back != nullptr) give_back(owner);
  }
  void* owner = nullptr;
  void (*give_back)(void*) = nullptr;
};

}  // namespace

Tensor borrow_memory(const char* caller, const StridedMemory& memory, void* owner,
                     void (*release)(void*)) {
  const auto& [data, shape, strides, dtype, device] = memory;
  backend_for(caller, Primitive::copy, device, dtype);
  const bool empty = element_count(shape) == 0;
  if (!empty && data == nullptr) fail<Error>(caller, ": the data pointer is null");
  // A GPU loads a complex number whole.
  const std::size_t alignment = item_size(device == Device::cpu() ? real_dtype(dtype) : dtype);
  if (!empty && reinterpret_cast<std::uintptr_t>(data) % alignment != 0) {
    fail<UnsupportedError>(caller, ": ", dtype, " entries must be aligned to ", alignment,
                           " bytes; copy them first");
  }
  const Ref<ForeignOwner> keeper = make_ref<ForeignOwner>();
  const Tensor whole = empty
                           ? allocate({shape, dtype, device})
                           : adopt_memory({shape, dtype, device}, const_cast<void*>(data), keeper);
  Tensor x = strided_view(whole, shape, strides.empty() ? row_major_strides(shape) : strides);
  // The owner could reuse a GPU's memory while our kernels on it are still queued.
  if (device != Device::cpu()) x = dense_copy(x);
  wait_for(device);
  keeper->owner = owner;
  keeper->give_back = release;
  return x;
}

Loan lend_memory(const char* caller, const Tensor& x, bool forward_strides) {
  Tensor plain = readable(caller, x);
  if (forward_strides && std::ranges::any_of(node(plain).strides, [](int64_t s) { return s < 0; }))
    plain = dense_copy(plain);
  const Node& n = node(plain);
  wait_for(n.device);
  // A read of no entries raises the error of another thread that computed them.
  if (n.device != Device::cpu())
    find_backend(n.device, n.dtype)->download(strided_view(plain, {0}, {1}), nullptr);
  return {{n.data, n.shape, n.dense ? row_major_strides(n.shape) : n.strides, n.dtype, n.device},
          plain};
}

void wait_for_borrower(const Loan& loan) noexcept {
  if (loan.device == Device::cpu()) return;
  // The pool hands a block out again at once, which is safe only for work on our own stream.
  try {
    gpu::Gpu& gpu = gpu::find_gpu(loan.device)->gpu();
    const gpu::Gpu::Session session(gpu);
    gpu.driver().synchronize_device();
  } catch (const std::exception&) {
    return;  // A device that has failed or shut down runs nothing more, and a deleter cannot throw.
  }
}

Tensor filled_by(const Shape& shape, DType dtype, FunctionRef<void(void*)> fill) {
  const Tensor x = allocate_on_host(shape, dtype);
  fill(node(x).data);
  return x.to(Device::current());
}

void copy_entries(const char* caller, const Tensor& x, DType dtype, IntegerRange range,
                  void* entries) {
  read_entries(caller, readable(caller, x), dtype, range, entries);
}

Tensor as_matrix(const char* caller, const Tensor& x, MatrixLimits limits) {
  const Tensor& plain = readable(caller, x);
  const auto fits = [&](int64_t rows, int64_t columns) {
    const auto admits = [](int64_t extent, int64_t exact, int64_t most) {
      return (exact < 0 || extent == exact) && (most < 0 || extent <= most);
    };
    return admits(rows, limits.rows, limits.most_rows) &&
           admits(columns, limits.columns, limits.most_columns);
  };
  if (rank(plain) == 2 && fits(dims(plain)[0], dims(plain)[1])) return plain;
  if (rank(plain) < 2) {
    const Tensor vector = rank(plain) == 0 ? expand_dims(plain, 0) : plain;
    if (fits(vector.size(), 1)) return expand_dims(vector, 1);
    if (fits(1, vector.size())) return expand_dims(vector, 0);
  }
  const auto size = [](int64_t exact, int64_t most) {
    return exact >= 0 ? text(exact) : most >= 0 ? text("at most ", most) : "any number of";
  };
  fail<ShapeError>(caller, ": a tensor of shape ", dims(plain), " does not fit a matrix of ",
                   size(limits.rows, limits.most_rows), " rows and ",
                   size(limits.columns, limits.most_columns), " columns; index or reshape it");
}

void require_mappable(const char* caller, const StridedMemory& memory, DType dtype) {
  constexpr const char* kWayOut = "; to_eigen makes a copy";
  if (memory.dtype != dtype)
    fail<DTypeError>(caller, ": the tensor is ", memory.dtype, ", not ", dtype, kWayOut);
  if (memory.device != Device::cpu())
    fail<UnsupportedError>(caller, ": the tensor is on ", memory.device, kWayOut);
  for (int axis = 0; axis < length(memory.shape); ++axis) {
    // Eigen::Ref takes a stride of 0 for 1, and would read beyond the memory.
    if (memory.strides[axis] == 0 && memory.shape[axis] > 1 && !contains(memory.shape, 0))
      fail<ShapeError>(caller, ": the tensor is a broadcast", kWayOut);
  }
}

}  // namespace cotan::detail
