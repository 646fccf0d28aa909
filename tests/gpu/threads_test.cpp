// bind_threads with every kind of team, against the interpreter on the scalar code.

#include "devices/gpu/generated.hpp"
#include "devices/jit/interpreter.hpp"
#include "gpu/sample_kernels.hpp"
#include "gpu/support.hpp"

namespace cotan::testing {
namespace {

namespace ir = detail::ir;
using detail::gpu::GeneratedKernel;
using Space = ir::Home::Space;

std::vector<ir::ThreadTarget> every_team() {
  const ir::ThreadTarget device = detail::gpu::target_of(gpu_backend().gpu().limits());
  std::vector<ir::ThreadTarget> targets;
  for (const int team : {1, device.warp_size, ir::kBlockThreads})
    targets.emplace_back(device).team = team;
  return targets;
}

Tensors tensors_for(const ir::Kernel& code, std::int64_t n) {
  const Shape shape{code.buffers[0].size};
  const Tensor positions = (abs(noise(2, shape)) * 1e6).astype(DType::i64);
  return {round(4 * noise(1, shape)), mod(positions, n), round(noise(3, {code.buffers[2].size})),
          round(noise(4, {code.buffers[3].size}))};
}

// A joined output starts from its own values.
bool launch(const ir::Kernel& code, const GeneratedKernel& kernel, const Tensors& x) {
  const Tensor* const tensors[] = {x.data(), &x[1], &x[2], &x[3]};
  std::vector<const Tensor*> starts;
  for (int k = 0; k < std::ssize(tensors); ++k) {
    if (code.buffers[k].joined) starts.push_back(tensors[k]);
  }
  return kernel.launch(gpu_backend(), tensors, starts);
}

TEST(GpuThreads, EveryTeamGivesWhatTheInterpreterDoes) {
  std::set<Space> spaces;
  for (const std::int64_t n : {70, 4400}) {
    for (const auto& [name, code] : SampleWriter::all(n)) {
      const Tensors want = tensors_for(code, n);
      std::vector<std::byte*> buffers;
      for (const Tensor& x : want) buffers.push_back(detail::node(x).data);
      const std::int64_t points = code.grid() == nullptr ? 0 : code.trips(*code.grid()).value();
      ASSERT_TRUE(detail::jit::interpret(code, buffers.data(), 0, points));

      for (const ir::ThreadTarget& target : every_team()) {
        const GeneratedKernel kernel("sample", code, target);
        SCOPED_TRACE(name + " of " + std::to_string(n) + '\n' + kernel.source.text);
        EXPECT_EQ(ir::verify(ir::bind_threads(code, target).kernel), "");
        const Tensors got = on_gpu(tensors_for(code, n));
        EXPECT_TRUE(launch(code, kernel, got));
        EXPECT_MATCHES(got[2], want[2]);
        EXPECT_MATCHES(got[3], want[3]);
        for (const ir::Home& home : kernel.plan().homes) spaces.insert(home.space);
      }
    }
  }
  for (const Space space : {Space::partials, Space::stack, Space::shared, Space::scratch})
    EXPECT_TRUE(spaces.contains(space));
}

// With the bad position, the relaxation's sum never grows.
TEST(GpuThreads, AFailedKernelStaysInsideItsBuffersAndEnds) {
  constexpr std::int64_t kLength = 70;
  for (const auto& [name, code] : SampleWriter::all(kLength)) {
    if (!code.contains(ir::Node::Kind::fail_if)) continue;
    const Tensors good = tensors_for(code, kLength);
    Tensors bad = good;
    bad[1] = where(arange(good[1].size()) == 41, std::int64_t{1} << 40, good[1]);
    for (const ir::ThreadTarget& target : every_team()) {
      const GeneratedKernel kernel("sample", code, target);
      EXPECT_FALSE(launch(code, kernel, on_gpu(bad))) << name;
      EXPECT_TRUE(launch(code, kernel, on_gpu(good))) << name;
    }
  }
}

// The emulator runs one thread after another, so it could not show this race.
TEST(GpuThreads, ShareALoopOnlyIfNoTwoIterationsMeet) {
  const auto is_shared = [](std::int64_t outer, std::int64_t inner) {
    ir::Builder b;
    const int out = b.add_buffer({ir::Buffer::Role::output, DType::f64, 100'000});
    ir::Id loop = -1;
    b.loop(b.integer(0), b.integer(100), ir::Order::parallel, [&](ir::Value i) {
      loop = i.id;
      b.loop(b.integer(0), b.integer(10), ir::Order::serial, [&](ir::Value j) {
        b.combine(detail::MapFn::add, out, i * outer + j * inner, b.number(DType::f64, 1));
      });
    });
    const ir::Kernel code = std::move(b).finish();
    return ir::ParallelNests(code, -1).nest_at(loop).has_value();
  };
  for (const std::int64_t outer : {0, 1, 9, 10, 11}) {
    for (const std::int64_t inner : {1, 2, 99, 100, 1000}) {
      std::set<std::int64_t> places;
      for (int k = 0; k < 1000; ++k) places.insert(k / 10 * outer + k % 10 * inner);
      EXPECT_TRUE(places.size() == 1000 || !is_shared(outer, inner)) << outer << ", " << inner;
    }
  }
  EXPECT_TRUE(is_shared(10, 1));
  EXPECT_TRUE(is_shared(1, 100));
}

TEST(GpuThreads, IndexArithmeticPasses32Bits) {
  constexpr std::int64_t kFar = (std::int64_t{1} << 31) + 8;
  ir::Builder b;
  b.add_buffer({ir::Buffer::Role::output, DType::i64, 8});
  b.loop(b.integer(0), b.integer(8), ir::Order::grid,
         [&](ir::Value i) { b.store(0, i, b.quotient(i * kFar + 5, 3)); });
  const GeneratedKernel kernel("far", std::move(b).finish(), every_team()[0]);
  const Tensor out = on_gpu(zeros({8}, DType::i64));
  const Tensor* const tensors[] = {&out};
  kernel.launch(gpu_backend(), tensors);
  std::vector<std::int64_t> want;
  for (std::int64_t i = 0; i < 8; ++i) want.push_back((i * kFar + 5) / 3);
  EXPECT_EQ(out.to_vector<std::int64_t>(), want);
}

}  // namespace
}  // namespace cotan::testing
