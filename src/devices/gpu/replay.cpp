#include "devices/gpu/replay.hpp"

#include "devices/copies.hpp"

namespace cotan::detail::gpu {
namespace {

constexpr std::uint64_t kFewestSaved = 2, kMostLaunches = 20'000;
// A device copies about this much in the time that the host needs for one launch.
constexpr double kBytesForALaunch = 4 << 20;
// A graph keeps its intermediate results' memory for as long as it lives.
constexpr std::size_t kShareOfMemory = 32;

// In launches.
double cost_of_copying(Inputs tensors) {
  double bytes = 0;
  for (const Tensor& x : tensors)
    bytes += static_cast<double>(node(x).count) * static_cast<double>(item_size(node(x).dtype));
  return 1 + bytes / kBytesForALaunch;
}

}  // namespace

TensorList Replay::run(TensorList& inputs, Program program) {
  if (stage_ == Stage::refused) return program(inputs);
  const Gpu::Session session(backend_.gpu());
  if (stage_ == Stage::unseen) return watch(inputs, program);
  // A graph would keep whatever constants were computed after a failed check.
  if (stage_ == Stage::watched && !backend_.gpu().failures().has_own())
    stage_ = capture(inputs, program) ? Stage::captured : Stage::refused;
  return stage_ == Stage::captured ? replay(inputs, program) : program(inputs);
}

TensorList Replay::watch(TensorList& inputs, Program program) {
  Gpu& gpu = backend_.gpu();
  const Gpu::Counts before = gpu.counts();
  const double copying_in = cost_of_copying(inputs);
  TensorList outputs = program(inputs);
  const std::uint64_t launches = gpu.counts().launches - before.launches;
  may_fail_ = gpu.counts().fallible_launches != before.fallible_launches;
  const bool pays =
      launches <= kMostLaunches &&
      static_cast<double>(launches) >= kFewestSaved + copying_in + cost_of_copying(outputs);
  stage_ = pays && gpu.driver().can_capture() && gpu.counts().host_steps == before.host_steps
               ? Stage::watched
               : Stage::refused;
  return outputs;
}

// Nothing runs meanwhile, so after a failure the program can still run as usual, and raise the
// error again if it was not the capture's.
bool Replay::capture(Inputs inputs, Program program) {
  Gpu& gpu = backend_.gpu();
  std::exception_ptr failure;
  try {
    for (const Tensor& x : inputs) inputs_.push_back(gpu.allocate(dims(x), x.dtype()));
    gpu.failures().record();
    const std::uint64_t checks_before = gpu.counts().checks;
    gpu.driver().begin_capture();
    gpu.pool().begin_capture();
    try {
      TensorList lent = inputs_;
      outputs_ = program(lent);
    } catch (...) {
      failure = std::current_exception();
    }
    blocks_ = gpu.pool().end_capture();
    kept_ = gpu.take_kept_for_graph();
    graph_ = gpu.driver().end_capture();
    if (failure) std::rethrow_exception(failure);
    checks_ = gpu.counts().checks - checks_before;
    std::size_t held = 0;
    for (const Pool::Block& block : blocks_) held += block.bytes;
    if (held <= gpu.limits().memory_bytes / kShareOfMemory) return true;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): see above
  }
  discard();
  return false;
}

TensorList Replay::replay(TensorList& inputs, Program program) {
  Gpu& gpu = backend_.gpu();
  for (const Tensor& place : inputs_) Failures::clear_stamp(place);
  copy_each(inputs, inputs_);
  gpu.failures().record();
  graph_->replay();
  ++gpu.counts().replays;
  gpu.counts().checks += checks_;
  gpu.failures().note_checks(static_cast<int64_t>(checks_));
  TensorList results;
  for (const Tensor& y : outputs_) results.push_back(gpu.allocate(dims(y), y.dtype()));
  copy_each(outputs_, results);
  return may_fail_ && gpu.failures().take_kernel_failure() ? program(inputs) : results;
}

void Replay::discard() {
  graph_.reset();
  inputs_.clear();
  outputs_.clear();
  kept_.clear();
  for (const Pool::Block& block : std::exchange(blocks_, {}))
    backend_.gpu().pool().give_back(block);
}

}  // namespace cotan::detail::gpu
