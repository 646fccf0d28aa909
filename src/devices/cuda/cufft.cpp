// Complex transforms, which cuFFT leaves unscaled in both directions, as the back end wants them.

#include "devices/cuda/handles.hpp"
#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu::nvidia {

struct Cufft::Plan {
  Plan(const CufftEntries& entries, cufftHandle made) : api(entries), handle(made) {}
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { api.cufftDestroy(handle); }

  const CufftEntries& api;
  cufftHandle handle;
  std::size_t work_bytes = 0;
};

void Cufft::check(std::string_view name, FunctionRef<int()> call, bool may_repeat) {
  check_call(gpu_, name, CUFFT_ALLOC_FAILED, call, may_repeat);
}

std::shared_ptr<const Cufft::Plan> Cufft::make_plan(const Key& key) {
  if (gpu_.pool().is_capturing()) gpu_.note_host_step();
  // The plan that this one evicts may still be running.
  gpu_.driver().synchronize();
  std::shared_ptr<Plan> plan;
  // A handle takes one plan only, so a second try starts anew.
  const auto make = [&]() -> int {
    cufftHandle handle = 0;
    if (const int status = api_.cufftCreate(&handle); status != 0) return status;
    plan = std::make_shared<Plan>(api_, handle);
    // The work area comes from the pool, for the time of one transform.
    if (const int status = api_.cufftSetAutoAllocation(handle, 0); status != 0) return status;
    long long length = key.length;
    return api_.cufftMakePlanMany64(handle, 1, &length, nullptr, 1, length, nullptr, 1, length,
                                    key.dtype == DType::c64 ? CUFFT_C2C : CUFFT_Z2Z, key.batch,
                                    &plan->work_bytes);
  };
  check("cufftMakePlanMany64", make, true);
  auto* const stream = static_cast<cudaStream_t>(gpu_.driver().stream());
  check("cufftSetStream", [&] { return api_.cufftSetStream(plan->handle, stream); });
  return plan;
}

// Both are dense, and may be the same. A complex transform leaves a separate input as it is.
void Cufft::transform_rows(In x, int64_t length, bool inverse, In out) {
  const Key key{length, node(x).count / length, node(x).dtype};
  const std::shared_ptr<const Plan> plan = *plans_.get(key, [&] { return make_plan(key); });
  if (gpu_.pool().is_capturing()) captured_.insert(plan);
  const Tensor work = gpu_.allocate({plan->work_bytes}, DType::boolean);
  if (plan->work_bytes != 0)
    check("cufftSetWorkArea", [&] { return api_.cufftSetWorkArea(plan->handle, node(work).data); });
  const int direction = inverse ? CUFFT_INVERSE : CUFFT_FORWARD;
  check("cufftExec", [&] {
    return key.dtype == DType::c64 ? api_.cufftExecC2C(plan->handle, data_of<cufftComplex>(x),
                                                       data_of<cufftComplex>(out), direction)
                                   : api_.cufftExecZ2Z(plan->handle, data_of<cufftDoubleComplex>(x),
                                                       data_of<cufftDoubleComplex>(out), direction);
  });
}

void Cufft::transform(In x, int axis, bool inverse, In out) {
  if (node(out).count == 0) return;
  const GpuBackend backend(gpu_);
  const int64_t length = dims(x)[axis];
  if (length == 1) return backend.copy(x, out);
  if (node(out).strides[axis] == 1) return transform_rows(backend.dense(x), length, inverse, out);
  const Dims order = joined(other_axes({axis}, rank(x)), {axis});
  const auto axis_last = [&](In y) {
    return strided_view(y, picked(dims(y), order), picked(node(y).strides, order));
  };
  const Tensor rows = gpu_.allocate(picked(dims(x), order), node(x).dtype);
  backend.copy(axis_last(x), rows);
  transform_rows(rows, length, inverse, rows);
  backend.copy(rows, axis_last(out));
}

}  // namespace cotan::detail::gpu::nvidia
