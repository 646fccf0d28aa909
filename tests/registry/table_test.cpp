// docs/ops.md is generated from the registry. With COTAN_WRITE_DOCS set, this test rewrites it.

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "ad/op.hpp"
#include "devices/gpu/devices.hpp"
#include "ops/host_only.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

std::string dtypes_on(Device device, std::string_view op) {
  std::string names;
  int count = 0;
  for (int i = 0; i < detail::kDTypeCount; ++i) {
    if (!device.supports(op, static_cast<DType>(i))) continue;
    names += detail::text(count++ == 0 ? "" : " ", static_cast<DType>(i));
  }
  return count == detail::kDTypeCount ? "all" : names;
}

// Whether or not this machine has such a device. No GPU has mp or cmp.
std::string gaps_on(Device::Kind kind, const detail::Op& op) {
  std::string missing;
  bool has_any = false;
  for (int i = 0; i < static_cast<int>(DType::mp); ++i) {
    const auto dtype = static_cast<DType>(i);
    if (!Device::cpu().supports(op.name, dtype) || !op.dtypes.contains(dtype)) continue;
    const bool has =
        detail::gpu::kind_supports(kind, op.family, dtype) && !detail::is_host_only(op);
    if (!has) missing += detail::text(' ', dtype);
    has_any |= has;
  }
  return missing.empty() ? "yes" : has_any ? "not" + missing : "no";
}

std::string table() {
  std::map<std::string_view, std::string> rows;
  for (const detail::Op* op : detail::registry()) {
    rows[op->name] = detail::text(
        "| `", op->name, "` | ", op->serves, " | ", dtypes_on(Device::cpu(), op->name), " | ",
        gaps_on(Device::Kind::cuda, *op), " | ", gaps_on(Device::Kind::hip, *op), " | ",
        op->differentiable ? "any order" : "constant", " | yes |\n");
  }
  std::string page = R"(# Ops

Every op of the registry, with the public functions of other names that are built on it. Some ops
appear only inside derivative rules, and so in printed programs. `Device::supports(name, dtype)`
answers the same question at run time. "Yes" under CUDA or HIP means the CPU's dtypes without `mp`
and `cmp`; anything else is an `UnsupportedError`. [gpu.md](gpu.md) says how far those back ends have
been tested.

A function that takes only floating-point dtypes converts bool and integer operands to f64. An op
marked "constant" has derivative zero, or integer results. Every op can be traced by `compile`.
Derivatives of `lbeta` and the gamma, beta and Bessel functions have a
[highest order](special-functions.md#limits): 9 on the CPU, and 4 on a GPU.

This page is generated: `COTAN_WRITE_DOCS=1 ctest --test-dir build -R registry` rewrites it.

| op | also serves | dtypes on the CPU | CUDA | HIP | forward and reverse mode | vmap |
|---|---|---|---|---|---|---|
)";
  for (const auto& entry : rows) page += entry.second;
  return page;
}

TEST(Registry, TheTableInTheDocsIsCurrent) {
  const char* path = COTAN_SOURCE_DIR "/docs/ops.md";
  if (std::getenv("COTAN_WRITE_DOCS") != nullptr) std::ofstream(path) << table();
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  EXPECT_EQ(stored.str(), table()) << "run this test with COTAN_WRITE_DOCS=1";
}

TEST(Registry, DevicesSayWhatTheySupport) {
  EXPECT_TRUE(Device::cpu().supports("svd", DType::cmp));
  EXPECT_TRUE(Device::cpu().supports("transpose", DType::boolean));
  EXPECT_FALSE(Device::cpu().supports("erf", DType::c128));
  EXPECT_FALSE(Device::cpu().supports("no_such_op", DType::f64));
  EXPECT_FALSE(Device::cuda(99).supports("exp", DType::f64));
  EXPECT_REFUSED(UnsupportedError, ones({2}).to(Device::hip(99)), "hip", "f64");
}

}  // namespace
}  // namespace cotan::testing
