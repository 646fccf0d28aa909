// Every sample of the registry on the device, in every mode, against the CPU. The registry's own
// tests hold the CPU to fifty-digit differences.

#include "devices/gpu/matrices/libraries.hpp"
#include "gpu/support.hpp"
#include "registry/samples.hpp"

namespace cotan::testing {
namespace {

using Work = std::function<Tensor(const Tensors&)>;

// eig needs NVIDIA's libraries, which HIP and the bare emulator lack.
bool is_known_gap(const std::string& message) {
  if (message.find("sparse factorisations run only on the CPU") != std::string::npos) return true;
  if (message.find("Schur form, which only the CPU computes") != std::string::npos) return true;
  return message.starts_with("eig:") &&
         detail::gpu::matrices::libraries_of(gpu_backend().gpu()) == nullptr;
}

// The tensors that a sample makes for itself go to the device too.
void expect_same(const Work& on_device, const Work& on_cpu, const Tensors& x, double tolerance) {
  const Tensor want = on_cpu(x);
  const Tensors moved = on_gpu(x);
  const DeviceScope scope(test_device());
  try {
    EXPECT_MATCHES(on_device(moved), want, tolerance);
  } catch (const UnsupportedError& error) {
    EXPECT_TRUE(is_known_gap(error.what())) << error.what();
  }
}

Work all_of(const Case& c) {
  return [&c](const Tensors& x) { return c.with_derivatives(x); };
}

TEST(GpuRegistry, ValuesTangentsAndGradientsMatchTheCpu) {
  for_each_case([](const Case& c) { expect_same(all_of(c), all_of(c), c.draw(0), 1e-10); });
}

TEST(GpuRegistry, SinglePrecisionMatchesInAnotherLayout) {
  for_each_case([](const Case& c) {
    const auto narrow = [&](In x) {
      return transpose(
          contiguous(transpose(x.astype(is_complex(c.dtype) ? DType::c64 : DType::f32))));
    };
    expect_same(all_of(c), all_of(c), tree_map(narrow, c.draw(1)), 1e-3);
  });
}

TEST(GpuRegistry, VmapOfSecondDerivativesMatchesTheCpu) {
  for_each_case([](const Case& c) {
    const auto loss = [&](const Tensors& x) { return sum(sin(real(c.sample(x)))); };
    const Work curvatures =
        vmap([&](const Tensors& x) { return ravel(jvp(grad(loss), x, x).tangent); });
    expect_same(curvatures, curvatures,
                tree_map([](In a, In b) { return stack({a, b}); }, c.draw(5), c.draw(6)), 1e-9);
  });
}

// One dtype a sample, since every kernel here is new. The last call is a replay, where that pays.
TEST(GpuRegistry, FusedProgramsMatchTheCpu) {
  for_each_case([](const Case& c) {
    if (c.dtype != DType::f64 && c.sample.domain == Domain::both) return;
    const auto compiled = compile(all_of(c));
    for (const int round : {7, 8}) expect_same(compiled, all_of(c), c.draw(round), 1e-10);
  });
}

}  // namespace
}  // namespace cotan::testing
