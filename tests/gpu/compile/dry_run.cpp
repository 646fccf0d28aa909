#include "gpu/compile/dry_run.hpp"

#include <cstring>
#include <list>

#include "devices/gpu/devices.hpp"
#include "devices/gpu/generated.hpp"

namespace cotan::detail::gpu {
namespace {

// Its "machine code" is the kernel's own text, as translation_unit wraps it.
class Echo final : public Compiler {
 public:
  std::string identity() const override { return "dry run"; }
  std::string platform() const override { return {}; }
  std::string compile(const std::string& source) const override {
    const std::size_t start = source.rfind("__VA_ARGS__)\n") + std::strlen("__VA_ARGS__)\n");
    return source.substr(start, source.rfind("\n#undef KERNEL") - start);
  }
};

class DryDriver final : public Driver {
 public:
  // Those of an H100.
  explicit DryDriver(int warp_size)
      : limits_{.warp_size = warp_size,
                .multiprocessors = 132,
                .most_blocks = INT32_MAX,
                .shared_bytes = std::size_t{48} << 10,
                .memory_bytes = std::size_t{80} << 30} {}

  const Limits& limits() const override { return limits_; }
  const Compiler& compiler() const override { return compiler_; }
  void enter() override {}
  void leave() noexcept override {}
  void* stream() const override { return nullptr; }

  void* allocate(std::size_t bytes) override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads it
    return reinterpret_cast<void*>(std::exchange(end_, end_ + (bytes + 255) / 256 * 256));
  }
  void release(void* /*memory*/) override {}
  void upload(const void* /*host*/, void* /*device*/, std::size_t /*bytes*/) override {}
  void download(const void* /*device*/, void* host, std::size_t bytes) override {
    std::memset(host, 0, bytes);
  }
  void copy(const void* /*from*/, void* /*to*/, std::size_t /*bytes*/) override {}
  void synchronize() override {}
  void synchronize_device() override {}

  void* load(const std::string& binary, const std::string& name) override {
    const Source fused{"fused", binary, ir::kBlockThreads, true};
    auto& list = name == entry_name(fused, 0) ? fresh_ : others_;
    return &list.emplace_back(Launched{fused, {.threads = 0}});
  }
  void launch(void* kernel, const Grid& grid, std::span<const Parameter> /*parameters*/) override {
    Grid& largest = static_cast<Launched*>(kernel)->grid;
    largest.threads = std::max(largest.threads, grid.threads);
    largest.shared_bytes = std::max(largest.shared_bytes, grid.shared_bytes);
  }

  bool can_capture() const override { return false; }
  void begin_capture() override {}
  std::unique_ptr<Graph> end_capture() override { return nullptr; }

  std::vector<Launched> take_fresh() {
    std::vector<Launched> kernels(fresh_.begin(), fresh_.end());
    others_.splice(others_.end(), fresh_);
    return kernels;
  }

 private:
  Limits limits_;
  Echo compiler_;
  std::uintptr_t end_ = std::uintptr_t{1} << 56;  // no processor maps it
  std::list<Launched> fresh_, others_;
};

}  // namespace

std::vector<Launched> fused_kernels_of(const std::function<void()>& program, int warp_size) {
  const Device device = Device::cuda();
  static DryDriver& driver = [&]() -> DryDriver& {
    install_driver(device, std::make_unique<DryDriver>(warp_size));
    return static_cast<DryDriver&>(find_gpu(device)->gpu().driver());
  }();
  const DeviceScope scope(device);
  program();
  return driver.take_fresh();
}

}  // namespace cotan::detail::gpu
