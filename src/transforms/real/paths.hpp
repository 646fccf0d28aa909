// Which paths of one derivative get machine code.
//
// A path that has none is recorded again at each call, so a new one costs just its recording. The
// C compiler takes as long as some ten thousand recordings. So the first path that is taken many
// times in a row gets code at once, since most functions have only that one. Any other gets it when
// its recordings have taken as long as the compiler would. However the calls fall, the waiting then
// at most doubles their time.
#pragma once

#include <unordered_map>

#include "core/mutex.hpp"
#include "transforms/real/machine_code.hpp"

namespace cotan::detail::scalar {

/// Any number of threads may use it. Its memory is bounded.
class Paths {
 public:
  /// False if no machine code serves this point.
  bool run(const Tensor& inputs, const Tensor& outputs);
  /// Counts a call that was recorded, and says whether the caller should now `add` its path.
  bool is_due(const Recorded& function, int order, double seconds);
  void add(std::uint64_t path, const Recorded& derivative);

 private:
  struct Built {
    std::uint64_t path;
    std::shared_ptr<const MachineCode> code;
  };
  using List = std::vector<Built>;

  /// Under the lock. False if the path has no code.
  bool move_to_front(std::uint64_t path);

  ForkSafeMutex mutex_;
  /// The latest used first. A call works on the list that it found, so a change makes a new one.
  std::shared_ptr<const List> built_ = std::make_shared<const List>();
  std::unordered_map<std::uint64_t, double> seconds_by_path_;
  std::uint64_t last_path_ = 0;
  int streak_ = 0;
  /// Calls in a row that no code has served.
  int misses_ = 0;
  bool has_built_ = false;
};

}  // namespace cotan::detail::scalar
