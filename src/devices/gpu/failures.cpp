#include "devices/gpu/failures.hpp"

#include <algorithm>

#include "devices/failure.hpp"
#include "devices/gpu/devices.hpp"
#include "devices/gpu/families.hpp"

namespace cotan::detail {
namespace gpu {

// One block. The record keeps the first failure. While a fused kernel's flag is up, the values mean
// nothing, so the check is only counted.
constexpr Family kRecordFailure{.name = "record_failure", .dtypes = kBoolean, .text = R"(
struct Record { i64 kernel_failed, wording, position, offender, failed_check, checks; };
KERNEL(i64 count, View<bool> bad, const i64* suspect, View<i64> offenders, i64 wording, Record* record) {
  i64 first = count;
  FOR_THREADS(k, suspect != nullptr ? 1 : count) {
    const i64 i = suspect != nullptr ? *suspect : k;
    if (bad[i](0)) first = min(first, i);
  }
  first = block_reduce(first, [](i64 a, i64 b) { return min(a, b); });
  if (thread_index() != 0) return;
  const i64 check = ++record->checks;
  if (first == count || record->kernel_failed != 0 || record->wording != 0) return;
  record->wording = wording, record->position = first, record->failed_check = check;
  record->offender = offenders.data != nullptr ? offenders[first](0) : 0;
})"};

namespace {

constexpr int kKernelFailed = 0, kCheckFailed = 1;  // elements of the record

// A std::thread::id may be given to a new thread, which would inherit the old one's error.
std::uint64_t this_thread() {
  static std::atomic<std::uint64_t> last = 0;
  thread_local const std::uint64_t number = ++last;
  return number;
}

// Null for an empty tensor, and for another library's memory.
Failures::Stamp* stamp_of(const Tensor& x) {
  const Node& owner = Access::pointer(node(x).inner) != nullptr ? node(node(x).inner) : node(x);
  return dynamic_cast<Failures::Stamp*>(owner.keeper.get());
}

}  // namespace

const Tensor& Failures::record() {
  if (!record_.defined()) {
    constexpr Record kEmpty{};
    const Tensor made = gpu_.allocate({sizeof kEmpty / sizeof(int64_t)}, DType::i64);
    GpuBackend(gpu_).upload(&kEmpty, made);
    record_ = made;
  }
  if (open_ && open_->thread != this_thread()) close_turn();
  // Fused loops stop once a check has failed, since they might never end on meaningless values.
  const bool has_failed = unreported_.contains(this_thread());
  if (has_failed != record_shows_failure_) store(kCheckFailed, has_failed ? 1 : 0);
  record_shows_failure_ = has_failed;
  return record_;
}

void Failures::launch_check(const Tensor& bad, const Tensor& suspect, const Tensor& offender,
                            const Failure& failure) {
  Wording wording{
      failure.kind == Failure::Kind::shape, std::string(failure.message), offender.defined(), {}};
  if (failure.names_matrix) wording.batch = dims(bad);
  const auto [entry, is_new] = numbers_.try_emplace(std::move(wording), length(wordings_) + 1);
  if (is_new) wordings_.push_back(&entry->first);
  const int64_t count = node(bad).count;
  gpu_.launch({kRecordFailure, DType::boolean}, grid_for(std::min<int64_t>(count, Grid().threads)),
              count, entries_of(bad), suspect, entries_of(offender), entry->second, record());
  ++gpu_.counts().checks;
  if (!gpu_.pool().is_capturing()) note_checks(1);
}

void Failures::note_checks(int64_t count) {
  checks_ += count;
  if (count == 0 || open_ || record_shows_failure_) return;
  open_ = make_ref<Turn>();
  open_->thread = this_thread();
}

bool Failures::take_kernel_failure() {
  int64_t is_up = 0;
  gpu_.driver().download(node(record()).data, &is_up, sizeof is_up);
  if (is_up != 0) store(kKernelFailed, 0);
  return is_up != 0;
}

bool Failures::has_own() {
  close_turn();
  return unreported_.contains(this_thread());
}

void Failures::raise_own() {
  if (open_ && open_->thread == this_thread()) close_turn();
  if (unreported_.empty()) return;
  const auto own = unreported_.extract(this_thread());
  if (!own.empty()) raise(own.mapped()->failure.value_or(Record()));
}

void Failures::raise_if_spoiled(const Tensor& x) {
  const Stamp* memory = checks_ != 0 ? stamp_of(x) : nullptr;
  if (memory == nullptr || !memory->turn || memory->turn->thread == this_thread()) return;
  if (memory->turn == open_) close_turn();
  Turn& turn = *memory->turn;
  if (!turn.failure || memory->checks < turn.failure->failed_check ||
      std::ranges::count(turn.told, this_thread()) != 0)
    return;
  // A capture swallows the error, and the program then runs again.
  if (!gpu_.pool().is_capturing()) turn.told.push_back(this_thread());
  raise(*turn.failure);
}

void Failures::stamp(Stamp& memory) {
  memory.checks = checks_;
  if (open_ && open_->thread == this_thread()) {
    memory.turn = open_;
  } else {
    const auto own = unreported_.find(this_thread());
    memory.turn = own != unreported_.end() ? own->second : nullptr;
  }
}

void Failures::note_written(const Tensor& x) {
  if (Stamp* memory = checks_ != 0 ? stamp_of(x) : nullptr) stamp(*memory);
}

void Failures::clear_stamp(const Tensor& x) {
  if (Stamp* memory = stamp_of(x)) memory->turn = nullptr;
}

bool Failures::has_stamp(const Tensor& x) { return stamp_of(x) != nullptr; }

void Failures::close_turn() {
  if (!open_) return;
  Record found{};
  gpu_.driver().download(node(record_).data, &found, sizeof found);
  const Ref<Turn> turn = std::exchange(open_, nullptr);
  if (found.wording == 0) return;
  record_shows_failure_ = true;
  turn->failure = found;
  unreported_[turn->thread] = turn;
}

void Failures::store(int element, int64_t value) {
  GpuBackend(gpu_).upload(&value, strided_view(record_, {}, {}, element));
}

void Failures::raise(const Record& failure) const {
  const Wording& wording = *wordings_[failure.wording - 1];
  raise_failure({wording.is_about_shape ? Failure::Kind::shape : Failure::Kind::numeric,
                 wording.message, !wording.batch.empty()},
                unravel(failure.position, wording.batch),
                wording.has_offender ? &failure.offender : nullptr);
}

}  // namespace gpu

void note_checked_results(Inputs results) {
  gpu::Gpu& gpu = gpu::find_gpu(results[0].device())->gpu();
  const gpu::Gpu::Session session(gpu);
  for (const Tensor& y : results) gpu.failures().note_written(y);
}

}  // namespace cotan::detail
