#include "transforms/real/paths.hpp"

namespace cotan::detail::scalar {
namespace {

constexpr std::size_t kMostBuilt = 16, kMostCounted = 4096;
constexpr int kStreakForFirst = 8;
// After so many misses, trying the code only adds to the recording, which tells if it would fit.
constexpr int kMostMisses = 4;
// Beyond this the code would not stay in the processor's caches, and is no faster than a sweep.
constexpr double kMostOperations = 1e6;
constexpr double kSecondsToStart = 0.05, kSecondsForOperation = 1e-4;

}  // namespace

bool Paths::run(const Tensor& inputs, const Tensor& outputs) {
  std::unique_lock lock(mutex_);
  if (misses_ >= kMostMisses) return false;
  const std::shared_ptr<const List> list = built_;
  const bool has_missed = misses_ > 0;
  lock.unlock();
  for (const Built& one : *list) {
    if (!one.code->run(inputs, outputs)) continue;
    if (has_missed || &one != list->data()) {
      lock.lock();
      move_to_front(one.path);
    }
    return true;
  }
  return false;
}

bool Paths::move_to_front(std::uint64_t path) {
  const auto place = std::ranges::find(*built_, path, &Built::path) - built_->begin();
  if (place == length(*built_)) return false;
  misses_ = 0;
  if (place == 0) return true;
  List list = *built_;
  std::rotate(list.begin(), list.begin() + place, list.begin() + place + 1);
  built_ = std::make_shared<const List>(std::move(list));
  return true;
}

bool Paths::is_due(const Recorded& function, int order, double seconds) {
  const double operations = static_cast<double>(function.nodes.size()) * std::pow(3.0, order);
  const std::scoped_lock lock(mutex_);
  if (operations > kMostOperations || move_to_front(function.path)) return false;
  misses_ = std::min(misses_ + 1, kMostMisses);
  streak_ = function.path == std::exchange(last_path_, function.path) ? streak_ + 1 : 1;
  if (seconds_by_path_.size() >= kMostCounted) {
    // The paths that have taken the most time stay in the running.
    double total = 0;
    for (const auto& entry : seconds_by_path_) total += entry.second;
    std::erase_if(seconds_by_path_,
                  [&](const auto& entry) { return entry.second <= 2 * total / kMostCounted; });
  }
  double& spent = seconds_by_path_[function.path];
  spent += seconds;
  const bool is_first = !has_built_ && streak_ >= kStreakForFirst;
  if (!is_first && spent < kSecondsToStart + kSecondsForOperation * operations) return false;
  spent = 0;
  streak_ = 0;
  has_built_ = true;
  return true;
}

void Paths::add(std::uint64_t path, const Recorded& derivative) {
  auto code = std::make_shared<const MachineCode>(derivative);
  if (!code->exists()) return;
  std::shared_ptr<const List> old;  // unloaded after the lock
  const std::scoped_lock lock(mutex_);
  List list{{path, std::move(code)}};
  for (const Built& other : *built_) {
    if (list.size() < kMostBuilt && other.path != path) list.push_back(other);
  }
  old = std::exchange(built_, std::make_shared<const List>(std::move(list)));
  misses_ = 0;
}

}  // namespace cotan::detail::scalar
