// What every optimiser shares: the tests for stopping, the callback, the progress line, the
// history, the result.
#pragma once

#include <chrono>
#include <optional>

#include "cotan/optim.hpp"
#include "optim/objective.hpp"

namespace cotan::detail {

void require_valid_limits(const char* caller, const optim::MinimizeOptions& options);

class Monitor {
 public:
  Monitor(const SearchSpace& space, const optim::MinimizeOptions& options,
          const SearchPoint& start);

  /// Only steps that were judged by the value can show that it has stopped falling.
  enum class Judged : std::uint8_t { by_value, otherwise };
  /// Takes the point that an iteration reached.
  void advance(const SearchPoint& point, Judged judged = Judged::by_value);
  const SearchPoint& current() const { return current_; }
  /// A gain that rounding can hide however small f has become: 1 - fidelity keeps the error of 1.
  double hidden_gain() const { return hidden_gain_; }
  /// Why the search should end at the current point, if it should.
  std::optional<optim::Status> verdict() const;
  optim::Result<TensorList> finish(optim::Status status);

 private:
  void record();
  void write_line();

  const SearchSpace& space_;
  const optim::MinimizeOptions& options_;
  SearchPoint current_;
  double gradient_goal_, hidden_gain_;
  int iterations_ = 0;
  int small_decreases_ = 0;  ///< in a row
  int last_written_ = -1;
  bool stopped_ = false;
  std::chrono::steady_clock::time_point next_line_;
};

}  // namespace cotan::detail
