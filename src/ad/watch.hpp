// How compile learns that a captured tensor has changed.
//
// A tensor's values never change, so a trace goes stale only when a *handle* that it read comes to
// hold something else. While a Watcher lives, each handle that its thread reads gets a Watch, to
// which the handle reports every later assignment, move and destruction. Most such handles are the
// function's own variables, and are gone when it returns. Those that survive are its captures,
// whether it used them in a traced op, in eager work such as exp(w), or only for a shape. Other
// handles to the same tensor have no Watch, so copying a capture disturbs nothing.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "ir/program.hpp"

namespace cotan::detail {

struct Watch final : Shared {
  static constexpr std::uint64_t kEnded = ~std::uint64_t{0};

  /// Stands for what the handle holds.
  std::atomic<std::uint64_t> version = 0;
  std::uint64_t latest_version = 0;
  /// The id of the last Watcher that listed it.
  std::atomic<std::uint64_t> listed_by = 0;
  /// What the handle held before a traced function changed it, since that may put it back.
  Tensor original;
  std::uint64_t original_version = 0;
  std::atomic<std::uint64_t> changed_by = 0;
};

/// A handle, and what it held when a trace read it.
struct WatchedHandle {
  Ref<Watch> watch;
  std::uint64_t version;

  bool is_unchanged() const { return watch->version.load(std::memory_order_relaxed) == version; }
};

/// A function of a user's op that a program depends on, and what it computed during the trace.
struct Callback {
  enum class Role : std::uint8_t {
    called,   ///< a primal that the program calls when it runs
    inlined,  ///< a primal that becomes part of the program's machine code
    rule,     ///< a rule, whose instructions are in the program
  };
  Role role;
  /// Which function it is, and what it was traced on.
  const void* function;
  Specs operands;
  Program traced;
  std::function<Program()> trace_again;
};

/// Whether this thread's traces take some constants for captures, since those keep changing.
bool is_lifting();

/// Tells whether a traced function has stored one of the trace's tensors somewhere. A program
/// cannot stand in for such a function.
class EscapeCheck {
 public:
  /// Takes the arguments of the traced function.
  void watch(Inputs traced);
  /// After the trace.
  bool has_escaped() const { return !trace_.expired(); }

 private:
  std::weak_ptr<const void> trace_;
};

/// Collects what one trace on this thread depends on, besides its arguments.
class Watcher {
 public:
  Watcher();
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  ~Watcher();

  /// Null if this thread has none at work.
  static Watcher* current();
  /// Ends the watch for further reads.
  void stop();
  /// After stop(): the handles that were read and still exist, ordered by their watches.
  std::vector<WatchedHandle> survivors() const;

  void note_read(Watch& watch, bool is_overwritten = false);
  void note_change(Watch& watch, Counted* before);

  const std::uint64_t id;
  /// Tensors of this level and later ones were made by the trace.
  const std::uint64_t first_level;
  const std::thread::id thread = std::this_thread::get_id();

  std::vector<Callback> callbacks;
  /// The functions and operands that need no further callback.
  std::multimap<const void*, Specs> callers;
  /// Whether the rules of users' ops get callbacks too.
  bool watches_rules = false;
  /// The function makes a user's op of its own, whose rules only another trace brings up to date.
  bool defines_ops = false;
  /// Some rule has to see all the transforms that differentiate it, if there are several.
  bool rules_need_order = false;
  /// The function depends on something that cannot be watched, so its trace serves one call.
  std::atomic<bool> incomplete = false;
  /// Other processes take part in the function.
  bool communicates = false;
  /// The trace is for export, so the reverse sweeps of its loops keep short logs.
  bool saves_memory = false;
  /// Handles cannot throw, so stop() does.
  bool out_of_memory = false;

 private:
  struct Entry : WatchedHandle {
    /// The function assigned to the handle before it read it, so the earlier value plays no part.
    bool is_overwritten;
  };
  void leave() noexcept;

  std::vector<Entry> entries_;
  Watcher* outer_;
  int outer_pauses_;
  bool active_ = true;
};

}  // namespace cotan::detail
