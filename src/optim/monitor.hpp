// What every optimiser shares: the tests for stopping, the callback, the progress line, the result.
#pragma once

#include <chrono>
#include <optional>

#include "cotan/optim.hpp"
#include "optim/objective.hpp"

namespace cotan::detail {

class Monitor {
 public:
  Monitor(const Objective& objective, const optim::MinimizeOptions& options,
          const SearchPoint& start);

  /// Takes the point that an iteration reached.
  void advance(const SearchPoint& point);
  const SearchPoint& current() const { return current_; }
  /// Why the search should end at the current point, if it should.
  std::optional<optim::Status> verdict() const;
  optim::Result<TensorList> finish(optim::Status status);

 private:
  void write_line();

  const Objective& objective_;
  const optim::MinimizeOptions& options_;
  SearchPoint current_;
  double gradient_goal_;
  int iterations_ = 0;
  int small_decreases_ = 0;  ///< in a row
  int last_written_ = -1;
  bool stopped_ = false;
  std::chrono::steady_clock::time_point next_line_;
};

}  // namespace cotan::detail
