// Levels. Every Tape and every transform call is one, with an id that is never reused. A tensor
// carries its level, and dispatch follows the operands: the newest live level goes first, unwraps
// only its own tensors, and runs the op on what is inside. So a second thread inside grad cannot
// lose a derivative. One exception is thread-local: while a thread traces the body of a loop or a
// branch, that trace also takes the thread's ops on older levels' tensors (enclosing_trace in
// trace.hpp).
//
// Reading order: op.hpp, this file, dispatch.cpp, forward.cpp, tape.cpp, sweep.cpp,
// vmap.cpp, trace.cpp, singular.hpp.
#pragma once

#include <atomic>

#include "ad/op.hpp"

namespace cotan::detail {

class COTAN_FOR_COMPANIONS Level : public Shared {
 public:
  enum class Kind : std::uint8_t {
    user_tape,   ///< can be read; a plain value once it has ended
    derivative,  ///< cannot be read; a plain value once it has ended
    batch,       ///< cannot be read; an error once it has ended
    trace,       ///< has no values; an error once it has ended
  };

  /// `caller` names the transform in messages.
  Level(Kind level_kind, const char* caller_name);

  /// At least one operand is this level's, and none is a newer level's.
  virtual TensorList process(const Op& op, Inputs x, const Attrs& attrs) = 0;
  /// The value of one of this level's bool or integer scalars, for a C++ branch or size.
  virtual int64_t decide(const Tensor& scalar);

  bool owns(const Tensor& x) const { return node(x).level.get() == this; }
  bool differentiates() const { return kind == Kind::user_tape || kind == Kind::derivative; }
  bool live() const { return live_.load(std::memory_order_relaxed); }
  void end() { live_.store(false, std::memory_order_relaxed); }

  const std::uint64_t id;
  const Kind kind;
  const char* const caller;

 private:
  std::atomic<bool> live_ = true;
};

/// Every level that exists has a smaller id than this.
std::uint64_t upcoming_level_id();

/// While one lives, this thread runs the primal of a user's op, whose rules know only its operands.
/// To read a tensor of an older Tape would lose a derivative, so that is a TraceError.
class InsidePrimal {
 public:
  explicit InsidePrimal(const std::string& op_name);
  InsidePrimal(const InsidePrimal&) = delete;
  InsidePrimal& operator=(const InsidePrimal&) = delete;
  ~InsidePrimal();

  [[noreturn]] void refuse_capture(const Level& level) const;
  const std::uint64_t first_level = upcoming_level_id();

 private:
  const std::string& op_name_;
  const InsidePrimal* outer_;
};

/// Ends a level when its transform returns or throws.
template <class L>
class LevelScope : public Ref<L> {
 public:
  template <class... Args>
  explicit LevelScope(Args&&... args) : Ref<L>(new L(std::forward<Args>(args)...)) {}
  LevelScope(const LevelScope&) = delete;
  LevelScope& operator=(const LevelScope&) = delete;
  ~LevelScope() { this->get()->end(); }
};

inline Level* level_of(const Tensor& x) {
  Access::note_read(x);
  return static_cast<Level*>(node(x).level.get());
}

/// x without the levels that have ended. TraceError if it escaped from vmap or a trace.
COTAN_FOR_COMPANIONS const Tensor& settled(const Tensor& x);
/// The same, for what a transform's function returned: TraceError if a newer level still owns it.
const Tensor& result_for(const Level& level, const Tensor& y);
/// The plain tensor inside x, for `reader`. TraceError where reading would cut a derivative, or
/// where x has no single value.
const Tensor& readable(const char* reader, const Tensor& x);
/// The value of a bool or integer tensor of one element. Under compile this records a guard.
int64_t decide(const Tensor& scalar);

/// A level's operands with its own wrappers taken off. It borrows them, and counts no references.
class Unwrapped {
 public:
  Unwrapped(const Level& level, Inputs x) {
    items_.reserve(x.size());
    for (const Tensor& operand : x) {
      items_.emplace_back(
          Access::adopt(Access::pointer(level.owns(operand) ? node(operand).inner : operand)));
    }
  }
  Unwrapped(const Unwrapped&) = delete;
  Unwrapped& operator=(const Unwrapped&) = delete;
  ~Unwrapped() {
    for (Tensor& item : items_) Access::detach(std::move(item));
  }
  operator Inputs() const { return {items_.data(), items_.size()}; }

 private:
  TensorList items_;
};

}  // namespace cotan::detail
