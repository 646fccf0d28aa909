// docs/ops.md is generated from the registry. With COTAN_WRITE_DOCS set, this test rewrites it.

#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>

#include "ad/op.hpp"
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

std::string table() {
  std::map<std::string_view, std::string> rows;
  for (const detail::Op* op : detail::registry()) {
    rows[op->name] =
        detail::text("| `", op->name, "` | ", op->serves, " | ", dtypes_on(Device::cpu(), op->name),
                     " | ", op->differentiable ? "any order" : "constant", " | yes |\n");
  }
  std::string page = R"(# Ops

Every op of the registry, with the public functions of other names that are built on it. Some ops
appear only inside derivative rules, and so in printed programs. `Device::supports(name, dtype)`
answers the same question at run time. The CPU is the only device; on `cuda` and `hip` every op is
an `UnsupportedError`.

A function that takes only floating-point dtypes converts bool and integer operands to f64. An op
marked "constant" has derivative zero, or integer results. Every op can be traced by `compile`.

This page is generated: `COTAN_WRITE_DOCS=1 ctest --test-dir build -R registry` rewrites it.

| op | also serves | dtypes on the CPU | forward and reverse mode | vmap |
|---|---|---|---|---|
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
