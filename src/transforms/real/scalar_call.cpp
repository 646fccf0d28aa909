#include "transforms/real/scalar_call.hpp"

#include <xxhash.h>

#include <chrono>
#include <numeric>

#include "core/quota.hpp"
#include "ops/support.hpp"
#include "transforms/real/spectra.hpp"
#include "transforms/real/sweeps.hpp"
#include "transforms/real/tensor_replay.hpp"

namespace cotan::detail::scalar {
namespace {

constinit std::atomic<std::uint64_t> calls = 0;

void run_on(const ScalarFunction& f, Recorder& recorder, std::span<const double> point) {
  std::vector<Real> x, y;
  x.reserve(point.size());
  recorder.recorded.inputs.reserve(point.size());
  for (const double entry : point) x.push_back(recorder.input(entry));
  f.call(x, y);
  for (const Real result : y) recorder.output(result);
  if (f.results.value_or(-1) >= 0 && length(y) != *f.results)
    fail<ShapeError>("on_reals: the function gave ", y.size(), " results, and not ", *f.results);
}

std::uint64_t hash_of(std::span<const double> x) { return XXH3_64bits(x.data(), x.size_bytes()); }

std::vector<double> point_of(const Recorded& recorded) {
  std::vector<double> point;
  for (const Index input : recorded.inputs) point.push_back(recorded.nodes[input].value);
  return point;
}

bool all_finite(std::span<const double> x) {
  return std::ranges::all_of(x, [](double entry) { return std::isfinite(entry); });
}

// The entries of one example of a plain f64 tensor.
void copy_row(In x, int64_t example, double* to) {
  const Node& n = node(x);
  const double* from = data_of<double>(x);
  for (int axis = length(n.shape) - 1; axis-- > 0; example /= n.shape[axis])
    from += example % n.shape[axis] * n.strides[axis];
  for (int64_t i = 0, stride = n.strides.back(); i < n.shape.back(); ++i) to[i] = from[i * stride];
}

}  // namespace

Recorded UserFunction::record(std::span<const double> x) const {
  Recorded recorded;
  recorded.nodes.reserve(expected_nodes.load(std::memory_order_relaxed));
  Recorder recorder(recorded);
  run_on(f, recorder, x);
  constexpr std::size_t kMostExpected = std::size_t{1} << 25;
  expected_nodes.store(std::min(recorded.nodes.size() / 8 * 9 + 8, kMostExpected),
                       std::memory_order_relaxed);
  last_lengths.store(static_cast<int64_t>(x.size() << 32 | recorded.outputs.size()),
                     std::memory_order_relaxed);
  return recorded;
}

int64_t UserFunction::expected_results(int64_t inputs) const {
  const int64_t promised = f.results.value_or(1),
                last = last_lengths.load(std::memory_order_relaxed);
  return promised < 0 && last >> 32 == inputs ? last & 0xFFFFFFFF : promised;
}

std::optional<Recorded> UserFunction::record_without_values(int64_t inputs) const {
  Recorded recorded;
  Recorder recorder(recorded, false);
  try {
    run_on(f, recorder, std::vector<double>(inputs, NAN));
  } catch (...) {
    // The function may have caught NeedsValues, and thrown something else or gone on.
    if (!recorder.has_met_guard) throw;
  }
  if (recorder.has_met_guard) return std::nullopt;
  return recorded;
}

ScalarCall::ScalarCall(std::shared_ptr<const UserFunction> function, int64_t result_count,
                       Kind kind, std::optional<Recorded> first)
    : results(result_count),
      function_(std::move(function)),
      kind_(kind),
      serial_(kind >= Kind::traced ? ++calls : 0) {
  if (!first) return;
  if (kind == Kind::straight) {
    straight_ = std::make_shared<const Recorded>(*first);
  }
  keep(std::move(*first));
}

bool ScalarCall::equals(const AttrObject& other) const {
  if (this == &other) return true;
  if (!are_counterparts(*this, other)) return false;
  const auto* old = this;
  const auto* fresh = static_cast<const ScalarCall*>(&other);
  if (old->serial_ > fresh->serial_) std::swap(old, fresh);
  std::unique_lock lock(old->mutex_);
  const std::shared_ptr<const Witness> witness = old->witness_;
  lock.unlock();
  return !witness || fresh->record_anew(witness->point).fingerprint() == witness->fingerprint;
}

ScalarCall::SharedRecording ScalarCall::keep(Recorded recorded) const {
  if (length(recorded.outputs) != results) {
    fail<ShapeError>("on_reals: the function gave ", recorded.outputs.size(), " results where ",
                     results,
                     " were expected. Under vmap, compile or a solver their number must be the "
                     "same at every point; if it is, state it as on_reals(f, number)");
  }
  const auto kept = std::make_shared<const Recorded>(std::move(recorded));
  SharedRecording old;  // freed after the lock
  const std::scoped_lock lock(mutex_);
  old = std::exchange(latest_, kept);
  if (kind_ >= Kind::traced && !witness_)
    witness_ = std::make_shared<const Witness>(Witness{point_of(*kept), kept->fingerprint()});
  if (kind_ == Kind::taped && example_bytes_ < usable_memory() / 4) {
    example_bytes_ += static_cast<double>(kept->nodes.capacity() * sizeof(Operation));
    examples_[hash_of(point_of(*kept))] = kept;
  }
  return kept;
}

ScalarCall::SharedRecording ScalarCall::recorded_at(std::span<const double> x) const {
  std::unique_lock lock(mutex_);
  SharedRecording latest = latest_;
  if (kind_ == Kind::taped) {
    if (const auto found = examples_.find(hash_of(x)); found != examples_.end())
      latest = found->second;
  }
  lock.unlock();
  if (latest && latest->is_at(x)) return latest;
  latest.reset();
  return keep(record_anew(x));
}

Recorded ScalarCall::record_anew(std::span<const double> x) const {
  if (!straight_) return function_->record(x);
  Recorded copy = *straight_;
  copy.replay(x);
  return copy;
}

Paths& ScalarCall::paths_of(const Dims& steps) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [known, paths] : paths_) {
    if (known == steps) return *paths;
  }
  return *paths_.emplace_back(steps, std::make_unique<Paths>()).second;
}

/// One op, example by example. Those of a Jacobian or a Hessian share their point, and so their
/// recordings.
class ScalarCall::Evaluation {
 public:
  Evaluation(const ScalarCall& call, const Request& request, Paths* paths)
      : call_(call),
        request_(request),
        order_(length(request.steps)),
        paths_(paths),
        joined_(allocate_on_host(
            {std::accumulate(request.lengths.begin(), request.lengths.end(), int64_t{0})},
            DType::f64)),
        operands_(data_of<double>(joined_), joined_.size()) {}

  /// `result` is a dense vector.
  void on_doubles(Inputs x, int64_t example, In result) {
    load(x, example);
    const std::span<double> y(data_of<double>(result), result.size());
    const auto is_right = [&] { return order_ == 0 || all_finite(y); };
    if (paths_ == nullptr || !paths_->run(joined_, result)) {
      by_sweeps(y);
    } else if (!is_right()) {
      record();
    }
    if (is_right() || !fits_as_tensors(*function_, order_)) return;
    const Tensor by_rules = contiguous(as_tensors(x, example));
    std::ranges::copy(by_rules.span<double>(), y.begin());
  }

  /// The path is that of the nearest doubles.
  Tensor in_multiprecision(Inputs x, In nearest, int64_t example) {
    load(Borrowed(nearest), example);
    record();
    return as_tensors(x, example);
  }

 private:
  void load(Inputs x, int64_t example) {
    double* next = operands_.data();
    for (In operand : x) {
      copy_row(operand, example, next);
      next += dims(operand).back();
    }
  }

  void record() {
    const auto point = operands_.first(request_.lengths[0]);
    if (function_ && function_->is_at(point)) return;
    function_.reset();
    before_last_.reset();
    function_ = call_.recorded_at(point);
    require_derivative(*function_, request_);
  }

  void by_sweeps(std::span<double> y) {
    using Clock = std::chrono::steady_clock;
    const auto began = paths_ != nullptr ? Clock::now() : Clock::time_point();
    record();
    if (order_ == 0) {
      for (std::size_t k = 0; k < y.size(); ++k)
        y[k] = function_->nodes[function_->outputs[k]].value;
    } else {
      sweep_last(order_ == 1 ? *function_ : before_last(), request_, operands_, y);
    }
    if (paths_ == nullptr) return;
    const std::chrono::duration<double> taken = Clock::now() - began;
    if (!paths_->is_due(*function_, order_, taken.count())) return;
    Recorded whole = derived(*function_, request_, order_, operands_);
    whole.prune();
    paths_->add(function_->path, whole);
  }

  const Recorded& before_last() {
    if (!before_last_) before_last_ = derived(*function_, request_, order_ - 1, operands_);
    const auto inputs = operands_.first(before_last_->inputs.size());
    if (!before_last_->is_at(inputs)) before_last_->replay(inputs);
    return *before_last_;
  }

  Tensor as_tensors(Inputs x, int64_t example) const {
    TensorList rows(x.begin(), x.end());
    const Shape batch = without_last(dims(x[0]), 1);
    int64_t inner = element_count(batch);
    for (const int64_t extent : batch) {
      inner /= extent;
      for (Tensor& row : rows) row = row(example / inner % extent);
    }
    return differentiated_as_tensors(*function_, request_, rows);
  }

  const ScalarCall& call_;
  const Request& request_;
  const int order_;
  Paths* const paths_;
  const Tensor joined_;
  const std::span<double> operands_;
  SharedRecording function_;
  std::optional<Recorded> before_last_;
};

Tensor ScalarCall::evaluate(const Dims& steps, Inputs operands, bool may_build) const {
  Request request{steps, {}};
  for (In operand : operands) request.lengths.push_back(dims(operand).back());
  Shape shape = dims(operands[0]);
  const int64_t count = shape.back() = request.result_length(results);
  const int64_t examples = element_count(without_last(shape, 1));
  if (examples == 0 || (count == 0 && !steps.empty()))
    return zeros_for({shape, operands[0].dtype()});

  Evaluation evaluation(*this, request, may_build ? &paths_of(steps) : nullptr);
  if (operands[0].dtype() == DType::mp) {
    const Tensor nearest = operands[0].astype(DType::f64);
    Tensors rows;
    for (int64_t example = 0; example < examples; ++example)
      rows.push_back(evaluation.in_multiprecision(operands, nearest, example));
    return reshape(stack(rows), shape);
  }
  Tensor all = allocate_on_host(shape, DType::f64);
  for (int64_t example = 0; example < examples; ++example) {
    evaluation.on_doubles(operands, example,
                          examples == 1 ? all : strided_view(all, {count}, {1}, example * count));
  }
  return all;
}

}  // namespace cotan::detail::scalar
