// What goes to cuBLAS, cuSOLVER and cuFFT: to the real ones on CUDA hardware, and to their stand-in
// behind that of the driver.

#include <optional>

#include "cotan/svd_driver.hpp"
#include "devices/cuda/entry_points.hpp"
#include "gpu/matrices/stand_in.hpp"
#include "gpu/matrices/support.hpp"

namespace cotan::detail::gpu::test {
namespace {

using linalg::SvdDriver;

/// The least size that goes to cuSOLVER, which then takes a batch of two.
constexpr int64_t kN = 65;

Call eig_call(In a, bool with_vectors = true) {
  const DType complex = complex_dtype(a.dtype());
  return {[](const Backend& on, Inputs x, Inputs y) { on.eig(x[0], y[0], y[1]); },
          {a},
          {unset(without_last(dims(a), 1), complex),
           with_vectors ? unset(dims(a), complex) : Tensor()}};
}

Call fft_call(In signal, int axis, bool inverse = false) {
  return {[=](const Backend& on, Inputs x, Inputs y) { on.fft(x[0], axis, {inverse}, y[0]); },
          {signal},
          {unset(dims(signal), signal.dtype())}};
}

// Loading them needs no device.
TEST(InstalledLibraries, HaveEveryEntryPoint) {
  if (testing::test_device().kind() != Device::Kind::cuda) GTEST_SKIP() << "they are for CUDA";
  EXPECT_NO_THROW(nvidia::CublasEntries{nvidia::installed_library});
  EXPECT_NO_THROW(nvidia::CusolverEntries{nvidia::installed_library});
  EXPECT_NO_THROW(nvidia::CufftEntries{nvidia::installed_library});
}

TEST(GpuWithoutLibraries, HasNoEig) {
  if (testing::test_device().kind() != Device::Kind::hip) GTEST_SKIP() << "this is about HIP";
  EXPECT_FALSE(testing::test_device().supports("eig", DType::f64));
  EXPECT_THROW((void)linalg::eig(testing::on_gpu(eye(2))), UnsupportedError);
}

class GpuLibraries : public ::testing::Test {
 protected:
  void SetUp() override {
    Gpu& gpu = gpu_backend().gpu();
    if (testing::is_emulated()) stand_in.emplace(gpu);
    if (matrices::libraries_of(gpu) == nullptr) GTEST_SKIP() << "NVIDIA's libraries need CUDA";
  }
  void TearDown() override { linalg::set_svd_driver(SvdDriver::automatic); }

  /// Since this was last asked. Only the stand-in counts.
  void expect_calls(const std::string& routine, int count) {
    if (!stand_in) return;
    EXPECT_EQ(std::exchange(stand_in->calls[routine], 0), count) << routine;
  }

  std::optional<StandIn> stand_in;
};

TEST_F(GpuLibraries, MultiplyEveryLayoutThatCublasTakes) {
  for (const DType dtype : kMachineInexact) {
    for (const Dims& size : {Dims{17, 5, 3}, Dims{1, 20, 4}, Dims{4, 20, 1}, Dims{20, 1, 2}}) {
      const Tensor a = whole({2, size[0], size[1]}, dtype), b = whole({2, size[1], size[2]}, dtype);
      const Tensor padded =
          matrices::corner_from(whole({2, size[0] + 1, size[1] + 1}, dtype), 1, 1);
      for (In left : {a, other_layouts(a)[0], padded, broadcast_to(a(0), dims(a))}) {
        for (In right : {b, other_layouts(b)[0]})
          expect_as_on_cpu(gemm_call(left, right, -2, size[0] % 3), 0);
      }
      expect_calls("gemm", 8);
    }
  }
  expect_calls("libcublas", 1);
  expect_calls("libcusolver", 0);
}

TEST_F(GpuLibraries, CopyOtherLayoutsOnlyIfTheProductIsLarge) {
  for (const int64_t n : {20, 64}) {
    const Tensor a = whole({n, n}, DType::f64);
    expect_as_on_cpu(gemm_call(other_layouts(a)[1], broadcast_to(a(0), {n, n})), 0);
    expect_calls("gemm", n == 64 ? 1 : 0);
  }
  const Tensor tiny = whole({9, 4, 4}, DType::f64), integers = whole({20, 20}, DType::i64);
  expect_as_on_cpu(gemm_call(tiny, tiny), 0);
  expect_as_on_cpu(gemm_call(integers, integers), 0);
  expect_calls("gemm", 0);
}

TEST_F(GpuLibraries, FactoriseLargeMatrices) {
  for (const DType dtype : kMachineInexact) {
    for (const Shape& shape : {Shape{2, kN, 9}, Shape{2, 9, kN}}) {
      const Tensor a = other_layouts(normal(shape, dtype))[1];
      check_lu(a);
      check_qr(a);
      check_qr(a, true);
    }
    check_cholesky(dominant({2, kN, kN}, dtype));
    check_eigh(normal({2, kN, kN}, dtype));
    expect_as_on_cpu(eigh_call(normal({kN, kN}, dtype), false), 8 * kN);
    for (const auto& [routine, count] :
         {std::pair("getrf", 4), {"geqrf", 8}, {"orgqr", 8}, {"potrf", 2}, {"syevd", 3}}) {
      expect_calls(routine, count);
    }
  }
}

TEST_F(GpuLibraries, LeaveALongBatchToOurKernelsAndTheirProductsToCublas) {
  const Tensor a = dominant({3, kN, kN}, DType::c128);
  check_lu(a);
  check_cholesky(a);
  check_qr(a);
  check_svd(normal({39, 39}, DType::c128));
  expect_calls("libcusolver", 0);
  expect_calls("libcublas", 1);
}

TEST_F(GpuLibraries, FindTheSvdByEachDriver) {
  for (const auto& [driver, routine] : {std::pair(SvdDriver::automatic, "gesvd"),
                                        {SvdDriver::qr, "gesvd"},
                                        {SvdDriver::jacobi, "gesvdj"},
                                        {SvdDriver::polar, "gesvdp"}}) {
    SCOPED_TRACE(routine);
    linalg::set_svd_driver(driver);
    EXPECT_EQ(linalg::svd_driver(), driver);
    for (const DType dtype : kMachineInexact) {
      check_svd(normal({2, kN, 5}, dtype));
      check_svd(normal({5, kN}, dtype));
      expect_as_on_cpu(svd_call(normal({5, kN}, dtype), false), 8 * kN);
      expect_calls(routine, 4);
    }
    check_svd(normal({3, kN, 2}, DType::f64));
    expect_calls(routine, driver == SvdDriver::automatic ? 0 : 3);
    check_svd(ones({kN, 4}));
    expect_calls(routine, 1);
    expect_calls("gesvd", driver == SvdDriver::polar ? 1 : 0);
  }
  EXPECT_THROW(linalg::set_svd_driver(static_cast<SvdDriver>(9)), UnsupportedError);
}

TEST_F(GpuLibraries, FindEigenvectorsOfAnyMatrix) {
  for (const DType dtype : kMachineInexact) {
    for (const int64_t n : {1, 2, 7}) {
      const Tensor a = normal({3, n, n}, dtype);
      const Tensors y = eig_call(a).on_gpu();
      expect_near(matmul(a, y[1]), y[1] * matrices::as_rows(y[0]), 100);
      expect_near(sum(square(abs(y[1])), -2), ones({3, n}), 100);
      expect_positive_phases(y[1]);
      expect_near(y[0], eig_call(a).on_cpu()[0], 1000);
      expect_as_on_cpu(eig_call(a, false), 1000);
    }
  }
  const Tensor pair = eig_call(tensor({{1.0, -3.0}, {2.0, 0.5}})).on_gpu()[0];
  expect_near(pair(0), conj(pair(1)), 0);
  expect_as_on_cpu(eig_call(zeros({2, 0, 0})), 0);
}

TEST_F(GpuLibraries, NeverMeetNaNNorExtremeSizes) {
  const Tensor sound = eye(kN) * (1 + arange(kN)) + normal({2, kN, kN}, DType::f64) / 64;
  const Tensor a = with_entry(sound, 1, kInf);
  for (const Call& call :
       {lu_call(a), cholesky_call(a), qr_call(a), eigh_call(a), eig_call(a), svd_call(a)}) {
    expect_as_on_cpu(call, 100 * kN);
  }
  for (const double scale : {1e300, 1e-300}) {
    check_qr(sound(0) * scale);
    check_eigh(sound(0) * scale);
    check_svd(sound(0) * scale);
  }
  expect_as_on_cpu(cholesky_call(with_entry(sound, 40 * (kN + 1), -1)), 100);
  check_lu(ones({kN, kN}));
}

// The first column of the factor overflows in row 40, and infinity times 0 spoils that row's pivot.
TEST_F(GpuLibraries, FindAPivotThatOverflowHasMadeNaN) {
  const Tensor overflowing =
      with_entry(with_entry(with_entry(eye(kN), 0, 1e-300), 40, 1e200), 40 * kN, 1e200);
  const Tensor fails_before = with_entry(overflowing, 7 * (kN + 1), -1);
  for (const DType dtype : {DType::f64, DType::c128}) {
    for (const auto& [other, its_failure] : {std::pair(eye(kN), 0), {fails_before, 8}}) {
      const Call call = cholesky_call(stack({other, overflowing}).astype(dtype));
      EXPECT_EQ(call.on_gpu()[1].to_vector<int64_t>(), (std::vector<int64_t>{its_failure, 41}));
      expect_as_on_cpu(call, 0);
      expect_calls("potrf", 4);
    }
  }
}

TEST_F(GpuLibraries, TransformAlongAnyAxis) {
  for (const DType dtype : {DType::c64, DType::c128}) {
    const Tensor x = normal({4, 7, 1, 6}, dtype);
    for (int axis = 0; axis < 4; ++axis) {
      expect_as_on_cpu(fft_call(x, axis), 32);
      expect_as_on_cpu(fft_call(other_layouts(x)[1], axis, true), 32);
    }
    expect_as_on_cpu(fft_call(zeros({0, 4}).astype(dtype), 1), 0);
    expect_calls("plan", 3);
  }
}

TEST_F(GpuLibraries, ServeOpsAndTheirDerivatives) {
  if (testing::test_device().kind() != Device::Kind::cuda) GTEST_SKIP() << "HIP has neither op";
  const auto slope = grad([](In a) { return sum(abs(fft::fftn(abs(linalg::eig(a).vectors)))); });
  const Tensor a = normal({5, 5}, DType::f64);
  EXPECT_MATCHES(slope(testing::on_gpu(a)), slope(a), 1e-9);
}

class GpuLibraryTrouble : public GpuLibraries {
 protected:
  void SetUp() override {
    GpuLibraries::SetUp();
    if (!stand_in) GTEST_SKIP() << "only the stand-in fails on request";
  }
};

TEST_F(GpuLibraryTrouble, IsATypedErrorThatLeavesTheDeviceUsable) {
  constexpr int kAllocationFailed = 2, kInternalError = 7;
  const Tensor a = normal({kN, 3}, DType::f64);
  stand_in->next_status = kAllocationFailed;
  EXPECT_THROW((void)lu_call(a).on_gpu(), MemoryError);
  stand_in->next_status = kInternalError;
  try {
    qr_call(a).on_gpu();
    ADD_FAILURE() << "no error";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string(error.what()).starts_with("cusolverDnXgeqrf failed with status 7"));
  }
  for (const Call& call : {svd_call(a), eigh_call(eye(kN)), eig_call(eye(2))}) {
    stand_in->next_info = 2;
    EXPECT_THROW((void)call.on_gpu(), NumericError);
  }
  check_svd(a);
}

TEST_F(GpuLibraryTrouble, APlanGetsASecondTryAndFewAreKept) {
  constexpr int kAllocationFailed = 2;
  stand_in->next_status = kAllocationFailed;
  expect_as_on_cpu(fft_call(normal({3}, DType::c128), 0), 32);
  expect_calls("plan", 2);
  expect_calls("destroy", 1);
  for (int64_t batch = 2; batch < 68; ++batch)
    fft_call(normal({batch, 2}, DType::c128), 1).on_gpu();
  expect_calls("destroy", 3);
}

TEST_F(GpuLibraries, KeepOnlyCusolverOutOfGraphs) {
  const auto host_steps_of = [](Call call) {
    std::uint64_t steps = 0;
    call.run = [&, run = call.run](const Backend& on, Inputs x, Inputs y) {
      Gpu& gpu = gpu_backend().gpu();
      const Gpu::Session session(gpu);
      const std::uint64_t before = gpu.counts().host_steps;
      run(on, x, y);
      steps = gpu.counts().host_steps - before;
    };
    call.on_gpu();
    return steps;
  };
  const Tensor a = normal({kN, 3}, DType::c128), small = normal({3, 3}, DType::c128);
  EXPECT_GT(host_steps_of(lu_call(a)), 0);
  EXPECT_EQ(host_steps_of(gemm_call(a, small)), 0);
  EXPECT_EQ(host_steps_of(fft_call(a, 1)), 0);
  for (const Call& call : {lu_call(small), cholesky_call(small), eigh_call(small), svd_call(small)})
    EXPECT_EQ(host_steps_of(call), 0);
}

}  // namespace
}  // namespace cotan::detail::gpu::test
