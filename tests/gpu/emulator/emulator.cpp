#include "gpu/emulator/emulator.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "core/fail.hpp"
#include "devices/jit/files.hpp"
#include "gpu/emulator/block.hpp"
#include "gpu/emulator/compiler.hpp"

namespace cotan::emulator {
namespace {

using detail::fail;
using namespace detail::gpu;
using Word = std::uint64_t;
using Steps = std::vector<std::function<void()>>;

// A device address is a host address with these high bits, which no processor maps.
constexpr Word kMark = Word{0x5A5A} << 48;
constexpr std::size_t kGuardBytes = 256;
constexpr std::align_val_t kAlignment{256};

// NOLINTBEGIN(performance-no-int-to-ptr)
char* marked(const void* host) {
  return reinterpret_cast<char*>(reinterpret_cast<Word>(host) ^ kMark);
}
char* unmarked(Word device) { return reinterpret_cast<char*>(device ^ kMark); }
// NOLINTEND(performance-no-int-to-ptr)

class Recording final : public Graph {
 public:
  explicit Recording(Steps steps) : steps_(std::move(steps)) {}
  void replay() override {
    for (const auto& step : steps_) step();
  }

 private:
  Steps steps_;
};

class EmulatedDriver final : public Driver {
 public:
  // A small device with short grids, so that small tensors already fill it.
  explicit EmulatedDriver(const Options& options)
      : options_(options),
        limits_{.warp_size = options.warp_size,
                .multiprocessors = 2,
                .most_blocks = 5,
                .shared_bytes = std::size_t{48} << 10,
                .memory_bytes = options.memory_bytes,
                .rounds_sizes = false} {}

  const Limits& limits() const override { return limits_; }
  const Compiler& compiler() const override { return compiler_; }
  void enter() override { is_entered_ = true; }
  void leave() noexcept override { is_entered_ = false; }
  void* stream() const override { return nullptr; }

  void* allocate(std::size_t bytes) override {
    require_session();
    if (used_bytes_ + bytes > limits_.memory_bytes) return nullptr;
    auto* start = static_cast<char*>(operator new(bytes + 2 * kGuardBytes, kAlignment));
    std::memset(start, 0xff, bytes + 2 * kGuardBytes);
    blocks_[start + kGuardBytes] = bytes;
    used_bytes_ += bytes;
    return marked(start + kGuardBytes);
  }
  void release(void* memory) override {
    require_running();
    used_bytes_ -= blocks_.at(marked(memory));
    blocks_.erase(marked(memory));
    operator delete(marked(memory) - kGuardBytes, kAlignment);
  }

  void upload(const void* host, void* device, std::size_t bytes) override {
    require_running();
    std::memcpy(inside_a_block(device, bytes), host, bytes);
  }
  void download(const void* device, void* host, std::size_t bytes) override {
    require_running();
    std::memcpy(host, inside_a_block(device, bytes), bytes);
  }
  void copy(const void* from, void* to, std::size_t bytes) override {
    submit(
        [=, this] { std::memcpy(inside_a_block(to, bytes), inside_a_block(from, bytes), bytes); });
  }
  void synchronize() override { require_running(); }
  void synchronize_device() override {
    require_running();
    for (const auto& step : std::exchange(other_stream_, {})) step();
  }
  void download_on_other_stream(const void* device, void* host, std::size_t bytes) {
    other_stream_.emplace_back(
        [=, this] { std::memcpy(host, inside_a_block(device, bytes), bytes); });
  }

  void* load(const std::string& binary, const std::string& name) override {
    const detail::jit::PrivateFolder folder(std::filesystem::temp_directory_path());
    const std::string path = folder / "kernel.so";
    detail::jit::write_file(path, binary);
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* entry = library != nullptr ? dlsym(library, name.c_str()) : nullptr;
    if (entry == nullptr) fail<Error>("the emulator could not load ", name, ": ", dlerror());
    return &kernels_.emplace_back(name, static_cast<const EmulatedKernel*>(entry));
  }

  void launch(void* loaded, const Grid& grid, std::span<const Parameter> parameters) override {
    const Kernel& kernel = *static_cast<const Kernel*>(loaded);
    const EmulatedKernel& code = *kernel.second;
    const auto fixed_bytes = static_cast<std::size_t>(code.shared_end - code.shared_begin);
    constexpr std::size_t kPreludeBytes = 2048, kMostParameterBytes = 4096;
    if (grid.threads < 1 || grid.threads > code.most_threads || grid.blocks < 1 ||
        grid.blocks > limits_.most_blocks ||
        fixed_bytes + grid.shared_bytes > limits_.shared_bytes + kPreludeBytes)
      fail<Error>(kernel.first, ": the grid is beyond the device's limits");
    if (std::ssize(parameters) != code.parameters)
      fail<Error>(kernel.first, " takes ", code.parameters, " parameters, not ", parameters.size());
    std::vector<Word> words;
    for (int i = 0; i < code.parameters; ++i) {
      const auto [kind, bytes, size] = parameters[i];
      if (static_cast<int>(kind) != code.wanted[i].kind ||
          std::cmp_not_equal(size, code.wanted[i].size))
        fail<Error>(kernel.first, ": parameter ", i, " has another type");
      words.resize(words.size() + size / sizeof(Word));
      std::memcpy(&words[words.size() - size / sizeof(Word)], bytes, size);
    }
    if (words.size() * sizeof(Word) > kMostParameterBytes)
      fail<Error>(kernel.first, ": the parameters are too large");
    submit([this, &kernel, grid, words] { run(kernel, grid, words); });
  }

  bool can_capture() const override { return true; }
  void begin_capture() override {
    require_running();
    captured_.emplace();
  }
  std::unique_ptr<Graph> end_capture() override {
    return std::make_unique<Recording>(std::exchange(captured_, std::nullopt).value());
  }

 private:
  using Kernel = std::pair<std::string, const EmulatedKernel*>;
  using Blocks = std::map<char*, std::size_t>;

  void require_session() const {
    if (!is_entered_) fail<Error>("the driver was called outside a session");
  }
  void require_running() const {
    require_session();
    if (captured_) fail<Error>("a call that waits for the stream came during a capture");
  }
  template <class Step>
  void submit(const Step& step) {
    require_session();
    if (!captured_) return step();
    captured_->emplace_back(step);
  }

  // The last block that starts at or before the address, or else the first.
  Blocks::const_iterator block_near(char* host) const {
    const auto after = blocks_.upper_bound(host);
    return after == blocks_.begin() ? after : std::prev(after);
  }
  char* inside_a_block(const void* device, std::size_t bytes) const {
    char* host = marked(device);
    const auto block = block_near(host);
    if (block == blocks_.end() || host < block->first ||
        host + bytes > block->first + block->second)
      fail<Error>("a copy is outside the device's memory");
    return host;
  }

  // An address may lie outside its tensor, if the kernel adds an offset.
  void run(const Kernel& kernel, const Grid& grid, std::vector<Word> words) const {
    constexpr std::ptrdiff_t kFarthest = std::ptrdiff_t{1} << 32;
    std::vector<Blocks::const_iterator> touched;
    for (Word& word : words) {
      if ((word ^ kMark) >> 48 != 0) continue;
      const auto block = block_near(unmarked(word));
      if (block == blocks_.end() || std::abs(unmarked(word) - block->first) > kFarthest) continue;
      touched.push_back(block);
      word ^= kMark;
    }
    void* parameters[std::size(EmulatedKernel().wanted)];
    for (std::size_t i = 0, at = 0; at < words.size(); ++i) {
      parameters[i] = &words[at];
      at += kernel.second->wanted[i].size / sizeof(Word);
    }
    try {
      static std::mutex mutex;
      const std::scoped_lock lock(mutex);
      run_grid(*kernel.second, grid, parameters, options_);
    } catch (const Error& error) {
      fail<Error>(kernel.first, ": ", error.what());
    }
    static const std::string intact(kGuardBytes, '\xff');
    for (const auto block : touched) {
      for (char* guard : {block->first - kGuardBytes, block->first + block->second}) {
        if (std::memcmp(guard, intact.data(), kGuardBytes) == 0) continue;
        std::memset(guard, 0xff, kGuardBytes);
        fail<Error>(kernel.first, ": it wrote beyond the end of a tensor");
      }
    }
  }

  Options options_;
  Limits limits_;
  HostCompiler compiler_;
  bool is_entered_ = false;
  Blocks blocks_;
  std::size_t used_bytes_ = 0;
  std::list<Kernel> kernels_;
  std::optional<Steps> captured_;
  Steps other_stream_;
};

}  // namespace

std::unique_ptr<Driver> make_driver(const Options& options) {
  return std::make_unique<EmulatedDriver>(options);
}

void download_on_other_stream(Driver& driver, const void* device, void* host, std::size_t bytes) {
  dynamic_cast<EmulatedDriver&>(driver).download_on_other_stream(device, host, bytes);
}

}  // namespace cotan::emulator
