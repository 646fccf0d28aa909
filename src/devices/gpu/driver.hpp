// All that differs between CUDA, HIP and the tests' emulator. The rest of this folder is shared.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace cotan::detail::gpu {

struct Limits {
  int warp_size = 32;  ///< 32 or 64
  int multiprocessors = 1;
  std::int64_t most_blocks = 1;  ///< in one launch
  std::size_t shared_bytes = 0;  ///< for one block, static and dynamic together; 48 KiB or more
  std::size_t memory_bytes = 0;
  /// The pool rounds sizes up, to reuse more. The emulator forbids it, to catch every overrun.
  bool rounds_sizes = true;
};

/// Grids and blocks have one dimension.
struct Grid {
  /// A launch may get fewer (Limits::most_blocks), so kernels loop with FOR_BLOCKS or FOR_GRID.
  std::int64_t blocks = 1;
  /// A multiple of 64, if the kernel uses a warp_ or block_ function.
  int threads = 256;
  std::size_t shared_bytes = 0;  ///< for dynamic_shared<T>()
};

/// The bytes of one of a kernel's parameters.
struct Parameter {
  enum class Kind : std::uint8_t { pointer, integer, real, structure };
  Kind kind;
  const void* bytes;
  std::size_t size;
};

/// From source to machine code for one architecture. It needs no device.
class Compiler {
 public:
  virtual ~Compiler() = default;
  /// Its version, target and options: all but the source that decides the machine code.
  virtual std::string identity() const = 0;
  /// The start of every source, which defines what prelude.cpp asks of a platform.
  virtual std::string platform() const = 0;
  /// Raises an Error that holds the compiler's log.
  virtual std::string compile(const std::string& source) const = 0;
};

/// Launches and copies that were captured, with their addresses.
class Graph {
 public:
  virtual ~Graph() = default;
  virtual void replay() = 0;
};

/// One device and one stream on it. Calls come from one thread at a time, between enter and leave
/// (see Gpu::Session). A failure is an Error that names the call and the vendor's reason.
class Driver {
 public:
  virtual ~Driver() = default;
  virtual const Limits& limits() const = 0;
  virtual const Compiler& compiler() const = 0;

  /// Makes the device this thread's current one; leave restores the one before.
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;
  /// The CUstream or hipStream_t, for a vendor's libraries. Null where those cannot run.
  virtual void* stream() const = 0;

  /// Aligned to 256 bytes. Null if the device is full.
  virtual void* allocate(std::size_t bytes) = 0;
  /// Only after synchronize.
  virtual void release(void* memory) = 0;

  /// The host's memory may change as soon as this returns.
  virtual void upload(const void* host, void* device, std::size_t bytes) = 0;
  /// Waits for the bytes.
  virtual void download(const void* device, void* host, std::size_t bytes) = 0;
  virtual void copy(const void* from, void* to, std::size_t bytes) = 0;
  virtual void synchronize() = 0;
  /// Waits for every stream of the device, also those of other libraries.
  virtual void synchronize_device() = 0;

  /// A kernel in the compiler's output, which stays loaded.
  virtual void* load(const std::string& binary, const std::string& name) = 0;
  virtual void launch(void* kernel, const Grid& grid, std::span<const Parameter> parameters) = 0;

  virtual bool can_capture() const = 0;
  /// Until end_capture, launches and copies on the device are noted and not run.
  virtual void begin_capture() = 0;
  virtual std::unique_ptr<Graph> end_capture() = 0;
};

}  // namespace cotan::detail::gpu
