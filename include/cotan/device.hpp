// The devices that hold tensors, and the settings for the CPU's threads and memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>

#include "cotan/detail/whole.hpp"
#include "cotan/dtype.hpp"

#pragma GCC visibility push(default)

namespace cotan {

/// Names the CPU or one GPU. An op runs on the device that holds its operands, and raises
/// UnsupportedError if they are on different ones. Tensor::to moves a tensor.
class Device {
 public:
  enum class Kind : std::uint8_t { cpu, cuda, hip };

  constexpr Device() = default;
  /// Returns the CPU, which is also what the default constructor gives.
  static constexpr Device cpu() { return {}; }
  /// Returns the NVIDIA GPU with that index. It need not exist: ask available().
  static constexpr Device cuda(detail::Whole<int> index = 0) { return {Kind::cuda, index}; }
  /// Returns the AMD GPU with that index. It need not exist: ask available().
  static constexpr Device hip(detail::Whole<int> index = 0) { return {Kind::hip, index}; }
  /// Returns the device on which this thread creates new tensors. That is the CPU, unless a
  /// DeviceScope has chosen another.
  static Device current();

  /// Returns whether this is the CPU, a CUDA device or a HIP device.
  constexpr Kind kind() const { return kind_; }
  /// Returns the number of the GPU among those of its kind, or 0 for the CPU.
  constexpr int index() const { return index_; }
  /// Returns whether this build of cotan can use the device on this machine.
  bool available() const;
  /// Returns whether the function of that name, such as "exp" or "svd", runs on this device in that
  /// dtype.
  bool supports(std::string_view op, DType dtype) const;
  constexpr bool operator==(const Device&) const = default;

 private:
  constexpr Device(Kind kind, int index) : kind_(kind), index_(index) {}
  Kind kind_ = Kind::cpu;
  int index_ = 0;
};

/// Returns the device's name, such as "cpu" or "cuda:0".
std::string to_string(Device device);
/// Prints the device's name.
std::ostream& operator<<(std::ostream& out, Device device);

/// While this object lives, the functions that create tensors on this thread, such as zeros() and
/// tensor(), put them on the given device. Scopes may nest.
class DeviceScope {
 public:
  [[nodiscard]] explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  Device outer_;
};

/// Returns how many threads share the work on a large tensor. At first that is the value of the
/// environment variable COTAN_NUM_THREADS. Without it, it is the number of cores that the process
/// may use, within its cgroup's quota.
int thread_count();
/// Sets that number for the whole process. Raises NumericError unless it is from 1 to 1,024.
void set_thread_count(detail::Whole<int> count);

/// The state of the pool in which cotan keeps freed CPU memory for reuse.
struct MemoryStats {
  /// The bytes now kept for reuse: all the large blocks, and this thread's small ones.
  std::size_t cached_bytes = 0;
  /// How many blocks have been taken from the system so far.
  std::uint64_t system_allocations = 0;
};
/// Returns the present state of the memory pool.
MemoryStats memory_stats();
/// Limits the total size of the large freed blocks that are kept for reuse, and frees any excess.
/// At first the limit is 1 GiB, or an eighth of the memory that the process may use if that is
/// less.
void set_memory_cache_limit(detail::Whole<std::size_t> bytes);

}  // namespace cotan

#pragma GCC visibility pop
