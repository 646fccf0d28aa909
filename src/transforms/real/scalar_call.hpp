// One call of a function on Reals, which all ops for its value and its derivatives share.
//
// An eager call is recorded once, and its rules sweep that recording. A traced call becomes part of
// a program, and meets a new point at each run. It then calls the function again, unless a path
// with machine code fits. So a program needs no guard, and no new trace, for the branches.
#pragma once

#include <atomic>
#include <optional>

#include "ir/attrs.hpp"
#include "transforms/real/derivative.hpp"
#include "transforms/real/paths.hpp"

namespace cotan::detail::scalar {

/// What on_reals keeps.
struct UserFunction {
  explicit UserFunction(ScalarFunction given) : f(std::move(given)) {}

  /// ShapeError if it gives another number of results than was promised.
  Recorded record(std::span<const double> x) const;
  /// What it does at any point. Nothing if that depends on the point.
  std::optional<Recorded> record_without_values(int64_t inputs) const;

  /// The number of results: the promised one, or else that of the last call with so many inputs.
  /// It is -1 if there is neither.
  int64_t expected_results(int64_t inputs) const;

  const ScalarFunction f;
  /// The last recording's numbers of inputs and of results, in 32 bits each.
  mutable std::atomic<int64_t> last_lengths = -1;
  /// The length of the last recording, for which the next makes room.
  mutable std::atomic<std::size_t> expected_nodes = 0;
};

class ScalarCall final : public AttrObject {
 public:
  enum class Kind : std::uint8_t {
    eager,
    /// An eager batch, which keeps each example's recording: by the time of the way back, what the
    /// function captures may have changed or gone.
    taped,
    traced,
    straight,  ///< traced, and without a branch, so the first recording serves at every point
  };

  /// `first` is its first recording, if there is one yet.
  ScalarCall(std::shared_ptr<const UserFunction> function, int64_t result_count, Kind kind,
             std::optional<Recorded> first);

  std::string describe() const override { return {}; }
  /// Across traces: whether the function still does what it did, with the numbers that it captures.
  bool equals(const AttrObject& other) const override;

  /// On plain operands of f64 or mp, whose leading axes are one batch.
  Tensor evaluate(const Dims& steps, Inputs operands, bool may_build) const;

  /// Null unless it is of that kind.
  const Recorded* straight() const { return straight_.get(); }

  const int64_t results;

 private:
  class Evaluation;
  using SharedRecording = std::shared_ptr<const Recorded>;
  struct Witness {
    std::vector<double> point;
    std::uint64_t fingerprint;
  };

  SharedRecording recorded_at(std::span<const double> x) const;
  Recorded record_anew(std::span<const double> x) const;
  SharedRecording keep(Recorded recorded) const;
  Paths& paths_of(const Dims& steps) const;

  const std::shared_ptr<const UserFunction> function_;
  const Kind kind_;
  const std::uint64_t serial_;

  SharedRecording straight_;

  mutable ForkSafeMutex mutex_;
  mutable SharedRecording latest_;
  /// Those of a taped call, by the hash of their points.
  mutable std::unordered_map<std::uint64_t, SharedRecording> examples_;
  mutable double example_bytes_ = 0;
  /// The first recording of a traced call.
  mutable std::shared_ptr<const Witness> witness_;
  mutable std::vector<std::pair<Dims, std::unique_ptr<Paths>>> paths_;
};

}  // namespace cotan::detail::scalar
