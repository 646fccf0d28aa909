// Errors that depend on values, on a device that runs behind the host and that threads share.
//
// A check (Backend::require_none) is a kernel. It writes its failure to a record on the device, and
// the host finds it there at a later read. The error then has to reach the right threads:
//
// - The thread that launched the check gets it at its next read from the device.
// - Another thread gets it only if it uses a tensor that the first one computed after the check,
//   and then from the op or the read that uses the tensor.
// - No thread gets the same error twice.
//
// Graphs hold the record's address, so there is one record, and threads take turns with it. A Turn
// is the checks that one thread has launched since the record was last read. Memory is stamped with
// its writer's turn, and with the number of checks launched by then. So a thread waits for the
// device only if it needs the record, or a tensor, while another thread's turn is open.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/node.hpp"

namespace cotan::detail {
struct Failure;
}

namespace cotan::detail::gpu {

class Gpu;

/// Every method needs a Gpu::Session.
class Failures {
  struct Turn;

 public:
  /// The base of what keeps a tensor's memory. With no turn, its values depend on no open check.
  struct Stamp : Shared {
    Ref<Turn> turn;
    int64_t checks = 0;
  };

  explicit Failures(Gpu& gpu) : gpu_(gpu) {}

  /// The record, ready for this thread's kernels. It begins as ir::Status says.
  const Tensor& record();
  /// Launches the check of Backend::require_none. If `suspect` (i64) is defined, only that position
  /// of `bad` is looked at.
  void launch_check(const Tensor& bad, const Tensor& suspect, const Tensor& offender,
                    const Failure& failure);
  /// This thread has replayed a graph with that many checks, after a call of record().
  void note_checks(int64_t count);
  /// Whether a fused kernel has failed since this was last asked. It waits for the device.
  bool take_kernel_failure();

  /// Whether this thread has an error coming. It waits for the device if a turn is open.
  bool has_own();
  /// Raises that error.
  void raise_own();
  /// Raises the error of another thread, if that thread wrote x after its failed check.
  void raise_if_spoiled(const Tensor& x);

  /// This thread writes that memory now. No other thread can see it yet.
  void stamp(Stamp& memory);
  void note_written(const Tensor& x);
  /// For memory whose values come from the host, or are about to be replaced.
  static void clear_stamp(const Tensor& x);
  /// False for an empty tensor, and for another library's memory.
  static bool has_stamp(const Tensor& x);

 private:
  using ThreadNumber = std::uint64_t;

  /// What an error says. Each keeps its number, since graphs hold those.
  struct Wording {
    bool is_about_shape;
    std::string message;
    bool has_offender;
    std::vector<int64_t> batch;
    auto operator<=>(const Wording&) const = default;
  };
  /// The layout of the record.
  struct Record {
    int64_t kernel_failed, wording, position, offender;
    int64_t failed_check, checks;  ///< counted from the device's first check
  };
  struct Turn : Shared {
    ThreadNumber thread = 0;
    std::optional<Record> failure;   ///< known once the turn is closed
    std::vector<ThreadNumber> told;  ///< the other threads that have had the error
  };

  void close_turn();
  void store(int element, int64_t value);
  [[noreturn]] void raise(const Record& failure) const;

  Gpu& gpu_;
  Tensor record_;
  bool record_shows_failure_ = false;  // as far as the host knows
  int64_t checks_ = 0;
  Ref<Turn> open_;
  std::map<ThreadNumber, Ref<Turn>> unreported_;  // failed turns whose own thread has not read yet
  std::map<Wording, int64_t> numbers_;
  std::vector<const Wording*> wordings_;
};

}  // namespace cotan::detail::gpu
