#include "gpu/driver/card.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <limits>

#include "core/fail.hpp"

namespace cotan::stand_in {
namespace {

using Cards = std::map<std::pair<Device::Kind, int>, std::unique_ptr<Card>>;

constexpr std::int64_t kMostBlocks = std::numeric_limits<std::int32_t>::max();
constexpr unsigned kMostThreads = 1024;
constexpr std::size_t kMostParameterBytes = 4096;

}  // namespace

// The vendors' limits are enforced here, so the emulator's own are out of the way.
Card::Card(int warp_size)
    : emulator_(emulator::make_driver(
          {.warp_size = warp_size, .most_blocks = kMostBlocks, .shared_bytes = 1 << 20})) {
  emulator_->enter();
}

Card& Card::at(Device device) {
  require(device.index() >= 0 && device.index() < kDevices, kInvalidDevice, "the device exists");
  std::unique_ptr<Card>& card = lasting<Cards>()[{device.kind(), device.index()}];
  if (!card) card.reset(new Card(device.kind() == Device::Kind::hip ? 64 : 32));
  return *card;
}

void Card::finish_everywhere() {
  for (const auto& [device, card] : lasting<Cards>()) {
    for (Stream& stream : card->streams_) card->run_queued(stream);
  }
}

void Card::abandon_captures() {
  for (const auto& [device, card] : lasting<Cards>()) {
    for (Stream& stream : card->streams_) stream.capture.reset();
  }
}

Card& Card::healthy() {
  if (has_faulted_) throw Refusal{kLaunchFailed};
  return *this;
}

void* Card::allocate(std::size_t bytes) {
  require_no_strict_capture();
  void* memory = emulator_->allocate(bytes);
  if (memory == nullptr) throw Refusal{kOutOfMemory};
  blocks_[static_cast<const char*>(memory)] = bytes;
  return memory;
}

void Card::release(void* memory) {
  require_no_strict_capture();
  require(blocks_.erase(static_cast<const char*>(memory)) == 1, kInvalidValue,
          "the memory was allocated on this device, and is freed once");
  emulator_->release(memory);
}

bool Card::is_idle() const {
  return std::ranges::all_of(streams_, [](const Stream& stream) { return stream.queued.empty(); });
}

bool Card::is_capturing() const {
  return std::ranges::any_of(streams_, [](const Stream& stream) { return bool(stream.capture); });
}

void Card::require_no_strict_capture() {
  for (Stream& stream : streams_) {
    if (!stream.capture || stream.capture->is_relaxed) continue;
    stream.capture->is_invalid = true;
    require(false, kCaptureUnsupported, "any capture is in the relaxed mode");
  }
}

Stream& Card::add_stream() { return streams_.emplace_back(Stream{this}); }

Stream& Card::stream(const void* handle) {
  const auto is_it = [&](const Stream& stream) { return handle == nullptr || &stream == handle; };
  const auto found = std::ranges::find_if(streams_, is_it);
  require(found != streams_.end(), kInvalidHandle, "the stream belongs to the current device");
  return *found;
}

void Card::wait(Stream& stream) {
  if (stream.capture) stream.capture->is_invalid = true;
  require(!stream.capture, kCaptureUnsupported, "no stream that it waits for is being captured");
  run_queued(stream);
  healthy();
}

void Card::wait_for_all() {
  for (Stream& stream : streams_) wait(stream);
}

void Card::run_queued(Stream& stream) {
  try {
    for (const auto& step : std::exchange(stream.queued, {})) {
      if (!has_faulted_) step();
    }
  } catch (const Error& error) {
    has_faulted_ = true;
    ADD_FAILURE() << "the device faulted: " << error.what();
  }
}

void Card::require_own(const void* memory, std::size_t bytes) const {
  const auto* first = static_cast<const char*>(memory);
  const auto after = blocks_.upper_bound(first);
  require(after != blocks_.begin() &&
              first + bytes <= std::prev(after)->first + std::prev(after)->second,
          kInvalidValue, "the bytes lie within one allocation of this device");
}

void Card::copy(Direction direction, const void* from, void* to, std::size_t bytes,
                Stream& stream) {
  if (direction != Direction::upload) require_own(from, bytes);
  if (direction != Direction::download) require_own(to, bytes);
  require(direction == Direction::within || !stream.capture, kCaptureUnsupported,
          "a graph holds no address of pageable memory");
  stream.submit([=, this] {
    if (direction == Direction::upload) return emulator_->upload(from, to, bytes);
    if (direction == Direction::download) return emulator_->download(from, to, bytes);
    emulator_->copy(from, to, bytes);
  });
}

Function Card::find_function(const Module& module, const char* name, std::size_t shared_bytes) {
  require(module.card == this, kInvalidContext, "the module was loaded on the current device");
  void* loaded = nullptr;
  try {
    loaded = emulator_->load(module.code, name);
  } catch (const Error&) {
    throw Refusal{kNotFound};
  }
  const emulator::KernelFacts facts = emulator::facts_of(loaded);
  require(facts.shared_bytes <= shared_bytes, kInvalidImage, "static shared memory fits a block");
  return {this, loaded, facts, shared_bytes - facts.shared_bytes};
}

int Card::resident_blocks(const Function& function, int threads, std::size_t dynamic_bytes) const {
  constexpr std::size_t kBlocks = 32, kThreads = 2048, kSharedBytes = 100 << 10;
  require(function.card == this, kInvalidHandle, "the kernel was loaded on the current device");
  require(threads >= 1, kInvalidValue, "a block has threads");
  if (threads > function.facts.most_threads || dynamic_bytes > function.most_dynamic_bytes)
    return 0;
  const std::size_t bytes = std::max<std::size_t>(1, function.facts.shared_bytes + dynamic_bytes);
  return static_cast<int>(std::min({kBlocks, kThreads / threads, kSharedBytes / bytes}));
}

void Card::launch(const Function& function, const Launch& launch, std::string parameters,
                  Stream& stream) {
  const auto& [grid, block, shared_bytes] = launch;
  require(function.card == this, kInvalidHandle, "the kernel was loaded on the current device");
  require(grid[1] == 1 && grid[2] == 1 && block[1] == 1 && block[2] == 1, kInvalidValue,
          "grids and blocks have one dimension, which is all that the emulator has");
  require(grid[0] >= 1 && grid[0] <= kMostBlocks, kInvalidValue, "a grid has 1 to 2^31 - 1 blocks");
  require(
      block[0] >= 1 && block[0] <= std::min<unsigned>(kMostThreads, function.facts.most_threads),
      kInvalidValue, "a block is within the bounds of the kernel and of the device");
  require(shared_bytes <= function.most_dynamic_bytes, kInvalidValue,
          "shared memory is within the kernel's limit");
  require(parameters.size() == function.facts.parameter_bytes(), kInvalidValue,
          "the parameters have the size that the kernel takes");
  require(parameters.size() <= kMostParameterBytes, kInvalidValue, "parameters fit in 4 KiB");
  const detail::gpu::Grid shape{grid[0], static_cast<int>(block[0]), shared_bytes};
  stream.submit([this, &function, shape, bytes = std::move(parameters)] {
    std::vector<detail::gpu::Parameter> typed = function.facts.parameters;
    const char* next = bytes.data();
    for (detail::gpu::Parameter& parameter : typed)
      parameter.bytes = std::exchange(next, next + parameter.size);
    emulator_->launch(function.loaded, shape, typed);
  });
}

}  // namespace cotan::stand_in
