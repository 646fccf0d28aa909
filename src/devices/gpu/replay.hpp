// Replaying a program's launches as one graph, which saves the host's work for each of them.
#pragma once

#include "devices/gpu/backend.hpp"

namespace cotan::detail::gpu {

/// The first run is watched, the second is captured, and from then on a run copies the inputs to
/// where the graph reads them, replays it, and copies the outputs out. A program is left alone if
/// it has a host step, or if the copies would cost more than the launches. If a fused kernel
/// fails in a replay, the program runs again without the graph.
class Replay {
 public:
  /// It must ask the same of the device for all inputs, unless it reads a value.
  using Program = FunctionRef<TensorList(TensorList& inputs)>;

  explicit Replay(const GpuBackend& backend) : backend_(backend) {}
  Replay(const Replay&) = delete;
  Replay& operator=(const Replay&) = delete;
  ~Replay() { discard(); }

  /// The inputs have the same specs each time.
  TensorList run(TensorList& inputs, Program program);

 private:
  enum class Stage : std::uint8_t { unseen, watched, captured, refused };

  TensorList watch(TensorList& inputs, Program program);
  bool capture(Inputs inputs, Program program);
  TensorList replay(TensorList& inputs, Program program);
  void discard();

  const GpuBackend& backend_;
  std::atomic<Stage> stage_ = Stage::unseen;
  std::unique_ptr<Graph> graph_;
  TensorList inputs_, outputs_;
  Tensors kept_;
  std::vector<Pool::Block> blocks_;
  std::uint64_t checks_ = 0;
  bool may_fail_ = false;
};

}  // namespace cotan::detail::gpu
