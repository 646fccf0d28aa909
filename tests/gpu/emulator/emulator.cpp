#include "gpu/emulator/emulator.hpp"

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "core/fail.hpp"
#include "gpu/emulator/block.hpp"
#include "gpu/emulator/compiler.hpp"

namespace cotan::emulator {
namespace {

using detail::fail;
using namespace detail::gpu;
using Word = std::uint64_t;
using Kernel = std::pair<std::string, const EmulatedKernel*>;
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

// From this size on, which only a hollow device has room for, the system lends pages on first use.
constexpr std::size_t kLazyBytes = std::size_t{1} << 29;

// Between two guards of NaN. Unless it is lazy, it holds NaN too.
char* new_block(std::size_t bytes) {
  const std::size_t all = bytes + 2 * kGuardBytes;
  if (bytes < kLazyBytes)
    return static_cast<char*>(std::memset(operator new(all, kAlignment), 0xff, all)) + kGuardBytes;
  void* start = mmap(nullptr, all, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) fail<Error>("the system would not map ", all, " bytes for the emulator");
  madvise(start, all, MADV_NOHUGEPAGE);
  char* block = static_cast<char*>(std::memset(start, 0xff, kGuardBytes)) + kGuardBytes;
  std::memset(block + bytes, 0xff, kGuardBytes);
  return block;
}

void delete_block(char* block, std::size_t bytes) {
  if (bytes < kLazyBytes) return operator delete(block - kGuardBytes, kAlignment);
  munmap(block - kGuardBytes, bytes + 2 * kGuardBytes);
}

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
  explicit EmulatedDriver(const Options& options)
      : options_(options),
        limits_{.warp_size = options.warp_size,
                .multiprocessors = options.multiprocessors,
                .most_blocks = options.most_blocks,
                .shared_bytes = options.shared_bytes,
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
    char* block = new_block(bytes);
    blocks_[block] = bytes;
    used_bytes_ += bytes;
    return marked(block);
  }
  void release(void* memory) override {
    require_running();
    const std::size_t bytes = blocks_.at(marked(memory));
    used_bytes_ -= bytes;
    blocks_.erase(marked(memory));
    delete_block(marked(memory), bytes);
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
    void* entry = dlsym(load_library(binary), name.c_str());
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
    constexpr std::size_t kFarthest = std::size_t{1} << 32;
    std::vector<Blocks::const_iterator> touched;
    for (Word& word : words) {
      if ((word ^ kMark) >> 48 != 0) continue;
      const auto block = block_near(unmarked(word));
      if (block == blocks_.end() ||
          std::cmp_greater(std::abs(unmarked(word) - block->first), kFarthest + block->second))
        continue;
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

std::size_t KernelFacts::parameter_bytes() const {
  std::size_t total = 0;
  for (const Parameter& parameter : parameters) total += parameter.size;
  return total;
}

KernelFacts facts_of(const void* kernel) {
  const EmulatedKernel& code = *static_cast<const Kernel*>(kernel)->second;
  KernelFacts facts{
      code.most_threads, static_cast<std::size_t>(code.shared_end - code.shared_begin), {}};
  for (const auto [kind, size] : std::span(code.wanted, code.parameters)) {
    facts.parameters.push_back(
        {static_cast<Parameter::Kind>(kind), nullptr, static_cast<std::size_t>(size)});
  }
  return facts;
}

void download_on_other_stream(Driver& driver, const void* device, void* host, std::size_t bytes) {
  dynamic_cast<EmulatedDriver&>(driver).download_on_other_stream(device, host, bytes);
}

}  // namespace cotan::emulator
