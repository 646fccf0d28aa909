// Which threads get an error that depends on values (see devices/gpu/failures.hpp).

#include <future>
#include <latch>
#include <thread>

#include "cotan/dlpack.hpp"
#include "devices/gpu/replay.hpp"
#include "gpu/support.hpp"

namespace cotan::testing {
namespace {

// On a new thread, which has ended when this returns.
template <class Work>
auto elsewhere(const Work& work) {
  return std::async(std::launch::async, work).get();
}

class GpuErrorsAcrossThreads : public ::testing::Test {
 protected:
  Tensor at(std::int64_t index) const { return take(x, on_gpu(arange(1) + index), 0); }

  const Tensor x = on_gpu(counting({5}));
};

TEST_F(GpuErrorsAcrossThreads, ReachTheirOwnThreadAndNoBystander) {
  const Tensor earlier = at(2) + 1, bad = at(77), from_host = on_gpu(counting({50}));
  elsewhere([&] {
    EXPECT_EQ(sum(x).item(), 10);
    EXPECT_EQ(at(3).item(), 3);
    EXPECT_EQ(earlier.item(), 3);
    EXPECT_EQ(sum(from_host).item(), 1225);
  });
  EXPECT_REFUSED(ShapeError, (at(1) + bad).item(), "77");
  EXPECT_EQ(at(1).item(), 1);
}

TEST_F(GpuErrorsAcrossThreads, OfTwoThreadsStayApart) {
  const Tensor bad = at(77);
  elsewhere([&] { EXPECT_REFUSED(ShapeError, at(88).item(), "88"); });
  elsewhere([&] { (void)at(99); });
  // The system may give this thread the id of the last one.
  elsewhere([&] { EXPECT_EQ(at(4).item(), 4); });
  EXPECT_REFUSED(ShapeError, bad.item(), "77");
  EXPECT_EQ(at(1).item(), 1);
}

TEST_F(GpuErrorsAcrossThreads, FollowAResultThatIsHandedOver) {
  const std::function<void(In)> uses[] = {
      [](In y) { (void)y.to_vector(); },
      [](In y) { (void)flip(y, 0)(0).to_vector(); },
      [](In y) { (void)sum(y * 2).item(); },
      [](In y) { (void)matmul(y, y).to_vector(); },
      [](In y) { (void)fft::fft(y).to(Device::cpu()); },
      [](In y) { (void)compile([](In z) { return sin(z) * z; })(y).to_vector(); },
      [](In y) { (void)from_dlpack(to_dlpack(y)); }};
  for (const auto& use : uses) {
    const Tensor handed = elsewhere([&] { return at(77) * on_gpu(ones({20, 20})); });
    EXPECT_EQ(sum(x).item(), 10);
    EXPECT_REFUSED(ShapeError, use(handed), "77");
    EXPECT_NO_THROW(use(handed));
  }
}

TEST_F(GpuErrorsAcrossThreads, FollowItEvenIfItsMakerHasHadThem) {
  const Tensor bad = at(77);
  EXPECT_REFUSED(ShapeError, sum(x).item(), "77");
  const Tensor later = at(2);
  elsewhere([&] {
    EXPECT_EQ(later.item(), 2);
    EXPECT_REFUSED(ShapeError, bad.item(), "77");
  });
}

TEST_F(GpuErrorsAcrossThreads, FollowAResultThatWasCheckedAfterItWasComputed) {
  const Tensor factor = elsewhere([] { return linalg::cholesky(on_gpu(-eye(3))); });
  EXPECT_REFUSED(NumericError, factor.to_vector(), "positive definite");
}

TEST_F(GpuErrorsAcrossThreads, FollowAnOlderTensorThatWasOverwritten) {
  const auto& backend = gpu_backend();
  const std::function<void(In bad, In target)> writes[] = {
      [&](In bad, In target) { backend.copy(bad, target); },
      [&](In bad, In target) { backend.map(detail::MapFn::add, Tensors{target, bad}, target); },
      [&](In bad, In target) { backend.gemm(bad, bad, target, 1, 1); },
      [&](In bad, In target) {
        backend.scatter(ScatterMode::add, target, on_gpu(zeros({1, 1}, DType::i64)), bad, 0);
      }};
  for (const auto& write : writes) {
    const Tensor target = on_gpu(ones({1, 1}));
    elsewhere([&] { write(reshape(at(77), {1, 1}), target); });
    EXPECT_REFUSED(ShapeError, target.item(), "77");
  }
}

TEST_F(GpuErrorsAcrossThreads, DoNotStopTheFusedLoopsOfABystander) {
  const auto halved = compile([](In start) {
    return while_loop([](In y) { return y > 1; }, [](In y) { return y / 2; }, start);
  });
  const Tensor bad = at(77);
  elsewhere([&] { EXPECT_EQ(halved(on_gpu(full({}, 48.0))).item(), 0.75); });
  EXPECT_REFUSED(ShapeError, bad.item(), "77");
}

TEST_F(GpuErrorsAcrossThreads, OfAGraphReachTheThreadThatReplaysIt) {
  using detail::TensorList;
  detail::gpu::Replay replay(gpu_backend());
  const auto f = [&](In values, In indices) {
    TensorList inputs{values, indices};
    const auto program = [](TensorList& y) {
      return TensorList{sin(cos(sin(take(y[0], y[1], 0))))};
    };
    return replay.run(inputs, program)[0];
  };
  const Tensor good = on_gpu(arange(5)), bad = good + 70, want = sin(cos(sin(counting({5}))));
  for (int i = 0; i < 3; ++i) EXPECT_MATCHES(f(x, good), want, 1e-14);
  detail::gpu::Gpu& gpu = gpu_backend().gpu();
  const std::uint64_t replays = gpu.counts().replays;
  const auto [before, after] = elsewhere([&] { return std::pair{f(x, good), f(x, bad)}; });
  EXPECT_EQ(gpu.counts().replays - replays, gpu.driver().can_capture() ? 2U : 0U);
  EXPECT_MATCHES(f(x, good), want, 1e-14);
  EXPECT_MATCHES(before, want, 1e-14);
  EXPECT_REFUSED(ShapeError, after.to_vector(), "70");
  elsewhere([&] { EXPECT_REFUSED(ShapeError, f(x, bad).to_vector(), "70"); });
}

TEST_F(GpuErrorsAcrossThreads, AreNeverLostNorMisdirectedInARace) {
  constexpr int kThreads = 4;
  std::latch start(kThreads);
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int t = 0; t < kThreads; ++t) {
    threads.emplace_back([&, t] {
      start.arrive_and_wait();
      for (int i = 0; i < 60; ++i) {
        const int index = (i + t) % 3 == 0 ? 1000 * (t + 1) + i : t;
        const Tensor y = at(index);
        std::this_thread::yield();
        if (index == t) {
          EXPECT_EQ(y.item(), t);
        } else {
          EXPECT_REFUSED(ShapeError, y.item(), std::to_string(index).c_str());
        }
      }
    });
  }
}

}  // namespace
}  // namespace cotan::testing
