// cotan in the constructors and destructors of globals. It is a program of its own, so that the
// other tests still meet a library that has not been used.

#include "concurrency/workload.hpp"

namespace cotan::testing {
namespace {

Tensor result() {
  return Workload().with_everything(2) + (Device::cpu().supports("svd", DType::f64) ? 1 : 0);
}

// It is made before all that the library makes, and so is destroyed after that.
struct LastToGo {
  ~LastToGo() {
    if (!allclose(result(), want)) std::abort();
  }
  Tensor want;
} last_to_go;

const Tensor kBeforeMain = last_to_go.want = result();

TEST(Globals, MayUseCotan) { EXPECT_CLOSE(kBeforeMain, result()); }

}  // namespace
}  // namespace cotan::testing
