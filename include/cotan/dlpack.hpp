// Exchanging tensors with NumPy, PyTorch, JAX and other libraries through DLPack, on the CPU
// without a copy.
//
// It needs only DLPack's header, version 0.6 or later. With version 1.x, it also offers the
// versioned tensors, which can be marked as read-only.
#pragma once

#include <dlpack/dlpack.h>

#include <concepts>
#include <string>

#include "cotan/detail/foreign_memory.hpp"

namespace cotan {

namespace detail {

/// kDLBool, which older headers lack.
inline constexpr std::uint8_t kDlpackBool = 6;
/// In the order of DType.
inline constexpr DLDataType kDlpackTypes[] = {
    {kDlpackBool, 8, 1}, {kDLInt, 32, 1},     {kDLInt, 64, 1},     {kDLFloat, 32, 1},
    {kDLFloat, 64, 1},   {kDLComplex, 64, 1}, {kDLComplex, 128, 1}};
/// In the order of Device::Kind.
inline constexpr DLDeviceType kDlpackDevices[] = {kDLCPU, kDLCUDA, kDLROCM};

inline DType dtype_from_dlpack(DLDataType type) {
  for (const DLDataType& known : kDlpackTypes) {
    if (type.code == known.code && type.bits == known.bits && type.lanes == known.lanes)
      return static_cast<DType>(&known - kDlpackTypes);
  }
  throw DTypeError("from_dlpack: no dtype has the type code " + std::to_string(type.code) +
                   " with " + std::to_string(type.lanes) + " x " + std::to_string(type.bits) +
                   " bits; convert it to bool, or to integers, reals or complex numbers with "
                   "parts of 32 or 64 bits");
}

inline Device device_from_dlpack(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return Device::cpu();
    case kDLCUDA:
    case kDLCUDAManaged: return Device::cuda(device.device_id);
    case kDLROCM: return Device::hip(device.device_id);
    default:
      throw UnsupportedError("from_dlpack: the device type " + std::to_string(device.device_type) +
                             " is none of CPU, CUDA and ROCm");
  }
}

/// Managed is either kind of managed tensor.
template <class Managed>
Managed* export_dlpack(const Tensor& x) {
  if (x.dtype() > DType::c128)
    throw DTypeError("to_dlpack: DLPack has no type for mp or cmp; convert it with astype");
  struct Export {
    Loan loan;
    Managed managed = {};
  };
  auto* both = new Export{lend_memory("to_dlpack", x, true)};
  auto& [loan, managed] = *both;
  managed.dl_tensor = {const_cast<void*>(loan.data),
                       {kDlpackDevices[static_cast<int>(loan.device.kind())], loan.device.index()},
                       static_cast<int>(loan.shape.size()),
                       kDlpackTypes[static_cast<int>(loan.dtype)],
                       loan.shape.data(),
                       loan.strides.data(),
                       0};
  managed.manager_ctx = both;
  managed.deleter = [](Managed* self) {
    const auto* ended = static_cast<Export*>(self->manager_ctx);
    wait_for_borrower(ended->loan);
    delete ended;
  };
  return &managed;
}

template <class Managed>
Tensor import_dlpack(Managed* managed) {
  if (managed == nullptr) throw Error("from_dlpack: the pointer is null");
  const DLTensor& from = managed->dl_tensor;
  if (from.ndim < 0 || (from.ndim > 0 && from.shape == nullptr))
    throw ShapeError("from_dlpack: the tensor has a negative ndim, or no shape");
  return borrow_memory(
      "from_dlpack",
      {from.data == nullptr ? nullptr : static_cast<const char*>(from.data) + from.byte_offset,
       Shape(from.shape, from.shape + from.ndim),
       from.strides == nullptr ? Shape() : Shape(from.strides, from.strides + from.ndim),
       dtype_from_dlpack(from.dtype), device_from_dlpack(from.device)},
      managed, [](void* owner) {
        auto* self = static_cast<Managed*>(owner);
        if (self->deleter != nullptr) self->deleter(self);
      });
}

}  // namespace detail

/// Returns a DLPack tensor that shares the memory of x. The receiver must not write to it, and must
/// call its deleter when it has finished.
///
/// The strides are never negative, so a flipped view is copied first. For a tensor on a GPU, this
/// function waits until the values are ready. The deleter then waits for every stream of the
/// device, so the receiver may call it while its own work is still queued.
///
/// Raises DTypeError for mp and cmp, and TraceError for a tensor that belongs to a transform.
[[nodiscard]] inline DLManagedTensor* to_dlpack(const Tensor& x) {
  return detail::export_dlpack<DLManagedTensor>(x);
}

/// Makes a tensor from a DLPack tensor, and takes ownership of it. cotan calls the deleter once
/// nothing refers to the memory any more. The values must be complete, and must not change until
/// then. A tensor on a GPU is copied on that device.
///
/// Raises DTypeError for an element type that cotan lacks, and UnsupportedError for a device other
/// than a CPU, CUDA or ROCm. After an error, the caller still owns the DLPack tensor.
inline Tensor from_dlpack(DLManagedTensor* managed) { return detail::import_dlpack(managed); }

#if defined(DLPACK_MAJOR_VERSION) && DLPACK_MAJOR_VERSION == 1

/// Works as to_dlpack does, but returns a versioned tensor whose flags mark the memory as
/// read-only.
[[nodiscard]] inline DLManagedTensorVersioned* to_dlpack_versioned(const Tensor& x) {
  auto* managed = detail::export_dlpack<DLManagedTensorVersioned>(x);
  managed->version = {DLPACK_MAJOR_VERSION, DLPACK_MINOR_VERSION};
  managed->flags = DLPACK_FLAG_BITMASK_READ_ONLY;
  return managed;
}

/// Makes a tensor from any versioned tensor of DLPack 1.x, read-only or not. Another major version
/// raises UnsupportedError. This is a template only so that a null pointer still selects the other
/// overload.
template <std::same_as<DLManagedTensorVersioned> Versioned>
Tensor from_dlpack(Versioned* managed) {
  if (managed != nullptr && managed->version.major != DLPACK_MAJOR_VERSION) {
    throw UnsupportedError("from_dlpack: the tensor is of DLPack " +
                           std::to_string(managed->version.major) + ".x; ask its producer for 1.x");
  }
  return detail::import_dlpack(managed);
}

#endif

}  // namespace cotan
