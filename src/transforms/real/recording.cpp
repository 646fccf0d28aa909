// Real's arithmetic, comparisons and conversions, which write the recording.

#include "transforms/real/recording.hpp"

#include <atomic>
#include <bit>
#include <istream>

#include "core/fail.hpp"
#include "core/quota.hpp"
#include "cotan/elementwise.hpp"

namespace cotan {
namespace detail::scalar {
namespace {

constexpr std::uint64_t kIndexMask = (std::uint64_t{1} << Operation::kIndexBits) - 1;
constexpr double kLeast = std::numeric_limits<double>::min();

constinit thread_local Recorder* current = nullptr;
constinit std::atomic<std::uint64_t> recordings = 0;

std::uint64_t bits(double x) { return std::bit_cast<std::uint64_t>(x); }
std::uint64_t mixed(std::uint64_t hash, std::uint64_t more) {
  return (std::rotl(hash, 23) ^ more) * 0x9E3779B97F4A7C15;
}

[[noreturn, gnu::cold, gnu::noinline]] void refuse_stranger() {
  fail<TraceError>(
      "a Real that depends on the argument of on_reals was used outside that call: in a later "
      "call, as a static or a cache would do, in a nested one, or on another thread. Compute it "
      "again in each call, on the calling thread, or keep its value() if it is meant as a "
      "constant");
}

// A loop that never ends must not take the machine's memory with it.
[[gnu::cold, gnu::noinline]] void grow(std::vector<Operation>& nodes) {
  constexpr double kBytesForEach = 8 * sizeof(Operation);  // with its copies and sweeps
  static const auto most =
      static_cast<std::size_t>(std::min<double>(kIndexMask, usable_memory() / kBytesForEach));
  if (nodes.size() >= most) {
    fail<MemoryError>("on_reals: a recording holds at most ", most,
                      " operations on this machine; if a long loop is meant, make its step the "
                      "function, and run that in a scan");
  }
  nodes.reserve(std::clamp<std::size_t>(2 * nodes.size(), 256, most));
}

[[gnu::always_inline]] inline Index append(Recorder& to, Fn fn, Index a, Index b, double value) {
  std::vector<Operation>& nodes = to.recorded.nodes;
  if (nodes.size() == nodes.capacity()) [[unlikely]]
    grow(nodes);
  nodes.push_back(Operation::of(fn, a, b, value));
  return static_cast<Index>(nodes.size() - 1);
}

[[gnu::always_inline]] inline Index index_of(Recorder& in, Real x) {
  if (x.is_constant()) return append(in, Fn::constant, 0, 0, RealAccess::value(x));
  const std::uint64_t index = RealAccess::place(x) ^ in.tag;
  if (index > kIndexMask) [[unlikely]]
    refuse_stranger();
  return static_cast<Index>(index);
}

[[gnu::always_inline]] inline Real record(Fn fn, Real a, Real b, double value) {
  if (a.is_constant() && b.is_constant()) return value;
  Recorder* to = current;
  if (to == nullptr) [[unlikely]]
    refuse_stranger();
  const Index first = index_of(*to, a), second = index_of(*to, b);
  return RealAccess::make(value, to->tag | append(*to, fn, first, second, value));
}

bool guard(Fn fn, Real a, Real b, bool outcome) {
  if (record(fn, a, b, outcome ? 1 : 0).is_constant()) return outcome;
  current->has_met_guard = true;
  if (!current->has_values) throw NeedsValues();  // NOLINT(bugprone-std-exception-baseclass)
  // The constant counts, since a conversion to an integer compares with its own result.
  std::uint64_t& path = current->recorded.path;
  const std::uint64_t against = b.is_constant() ? bits(RealAccess::value(b)) : 0;
  path = mixed(path, against ^ (outcome ? 1 : 2));
  return outcome;
}

double v(Real x) { return RealAccess::value(x); }

}  // namespace

double value_of(Fn fn, double a, double b) {
  switch (fn) {
    case Fn::input:
    case Fn::constant:
    case Fn::limited:
    case Fn::held: return a;
    case Fn::less: return a < b ? 1 : 0;
    case Fn::less_equal: return a <= b ? 1 : 0;
    case Fn::equal: return a == b ? 1 : 0;
    case Fn::add: return a + b;
    case Fn::subtract: return a - b;
    case Fn::multiply: return a * b;
    case Fn::divide: return a / b;
    case Fn::pow: return std::pow(a, b);
    case Fn::atan2: return std::atan2(a, b);
    case Fn::hypot: return std::hypot(a, b);
    case Fn::fmod: return std::fmod(a, b);
    case Fn::max: return std::max(a, b);
    case Fn::min: return std::min(a, b);
    case Fn::fmax: return std::fmax(a, b);
    case Fn::fmin: return std::fmin(a, b);
    case Fn::polygamma: return polygamma(static_cast<int>(a), b).item();
    case Fn::negate: return -a;
    case Fn::cbrt: return std::cbrt(a);
    case Fn::log2: return std::log2(a);
    case Fn::log10: return std::log10(a);
    case Fn::lgamma: {
      int sign = 0;  // std::lgamma would write it to a global
      return lgamma_r(a, &sign);
    }
    case Fn::tgamma: return std::tgamma(a);
    case Fn::rint: return std::nearbyint(a);
    case Fn::sign: return a > 0 ? 1 : a < 0 ? -1 : a;
    case Fn::polarity: return std::copysign(1.0, a);
#define COTAN_CASE(name) \
  case Fn::name: return std::name(a);
      COTAN_COMMON_FUNCTIONS(COTAN_CASE)
#undef COTAN_CASE
  }
  return a;
}

Real apply(Fn fn, Real a, Real b) { return record(fn, a, b, value_of(fn, v(a), v(b))); }

Real stored(double value) {
  if (current == nullptr) refuse_stranger();
  return RealAccess::make(value, current->tag | append(*current, Fn::constant, 0, 0, value));
}

Real limited(Real x, int order) {
  const Real y = apply(Fn::limited, x, stored(order));
  current->recorded.lowest_limit = std::min(current->recorded.lowest_limit, order);
  return y;
}

Recorder::Recorder(Recorded& target, bool knows_values)
    : recorded(target),
      tag(recordings.fetch_add(1, std::memory_order_relaxed) << Operation::kIndexBits |
          std::uint64_t{1} << 63),
      has_values(knows_values),
      outer_(std::exchange(current, this)) {}

Recorder::~Recorder() { current = outer_; }

Real Recorder::input(double value) {
  recorded.inputs.push_back(append(*this, Fn::input, 0, 0, value));
  return at(recorded.inputs.back());
}

void Recorder::output(Real y) { recorded.outputs.push_back(index_of(*this, y)); }

Real Recorder::at(Index node) const {
  const Operation& made = recorded.nodes[node];
  return RealAccess::make(made.value, made.fn() == Fn::constant ? 0 : tag | node);
}

bool Recorded::is_at(std::span<const double> x) const {
  for (std::size_t i = 0; i < x.size(); ++i) {
    if (bits(nodes[inputs[i]].value) != bits(x[i])) return false;
  }
  return true;
}

void Recorded::replay(std::span<const double> x) {
  for (std::size_t i = 0; i < x.size(); ++i) nodes[inputs[i]].value = x[i];
  for (Operation& at : nodes) {
    if (!is_leaf(at.fn()) && !is_guard(at.fn()))
      at.value = value_of(at.fn(), nodes[at.a()].value, nodes[at.b()].value);
  }
}

int Recorded::highest_order() const {
  int order = kNoLimit;
  std::vector<bool> reaches(nodes.size());
  for (const Index output : outputs) reaches[output] = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Operation& at = nodes[i];
    if (!reaches[i] || is_flat(at.fn())) continue;
    reaches[at.a()] = reaches[at.b()] = true;
    if (at.fn() == Fn::limited) order = std::min(order, static_cast<int>(nodes[at.b()].value));
  }
  return order;
}

void Recorded::prune() {
  std::vector<bool> stays(nodes.size());
  for (const Index output : outputs) stays[output] = true;
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const Operation& at = nodes[i];
    if (at.fn() == Fn::input || is_guard(at.fn())) stays[i] = true;
    if (stays[i] && !is_leaf(at.fn())) stays[at.a()] = stays[at.b()] = true;
  }
  std::vector<Index> moved(nodes.size());
  Index next = 0;
  for (std::size_t i = 0; i < nodes.size(); ++i) {
    if (!stays[i]) continue;
    const Operation at = nodes[i];
    nodes[next] = Operation::of(at.fn(), moved[at.a()], moved[at.b()], at.value);
    moved[i] = next++;
  }
  nodes.resize(next);
  for (std::vector<Index>* ends : {&inputs, &outputs}) {
    for (Index& end : *ends) end = moved[end];
  }
}

std::uint64_t Recorded::fingerprint() const {
  std::uint64_t hash = path;
  for (const Operation& at : nodes)
    hash = mixed(mixed(hash, at.code), at.fn() == Fn::constant ? bits(at.value) : 0);
  for (const Index output : outputs) hash = mixed(hash, output);
  return hash;
}

}  // namespace detail::scalar

using namespace detail::scalar;

COTAN_EXPORT Real operator+(Real a, Real b) { return record(Fn::add, a, b, v(a) + v(b)); }
COTAN_EXPORT Real operator-(Real a, Real b) {
  const Real y = record(Fn::subtract, a, b, v(a) - v(b));
  // The diagonal of a distance matrix is then no singular point, and needs no tensor ops.
  const bool cancels =
      !a.is_constant() && detail::RealAccess::place(a) == detail::RealAccess::place(b);
  return cancels ? apply(Fn::held, y) : y;
}
COTAN_EXPORT Real operator*(Real a, Real b) { return record(Fn::multiply, a, b, v(a) * v(b)); }
COTAN_EXPORT Real operator/(Real a, Real b) { return record(Fn::divide, a, b, v(a) / v(b)); }
COTAN_EXPORT Real operator-(Real x) { return record(Fn::negate, x, x, -v(x)); }

COTAN_EXPORT bool operator<(Real a, Real b) { return guard(Fn::less, a, b, v(a) < v(b)); }
COTAN_EXPORT bool operator<=(Real a, Real b) {
  const bool outcome = guard(Fn::less_equal, a, b, v(a) <= v(b));
  if (v(b) == kLeast && outcome && b.is_constant() && current != nullptr) {
    current->found_zero_at = current->recorded.nodes.size();
    current->zero_was_constant = a.is_constant();
  }
  return outcome;
}
COTAN_EXPORT bool operator==(Real a, Real b) { return guard(Fn::equal, a, b, v(a) == v(b)); }

bool detail::needs_reflection(Real real_part, Real imaginary_part) {
  if (current == nullptr || current->recorded.nodes.empty()) return false;
  if (std::exchange(current->found_zero_at, 0) != current->recorded.nodes.size()) return false;
  if (current->zero_was_constant && imaginary_part.is_constant()) return false;
  // A column that is all zero has no reflection.
  return kLeast < real_part * real_part;
}

// Whatever follows may depend on the number, so the path holds only where it is the same.
double Real::value() const {
  if (current != nullptr && (place_ ^ current->tag) <= kIndexMask) {
    const bool is_number = !std::isnan(value_);
    guard(Fn::equal, *this, is_number ? Real(value_) : *this, is_number);
  }
  return value_;
}

double Real::constant() const {
  if (current != nullptr && !is_constant()) {
    detail::fail<TraceError>(
        "on_reals: converting a Real to a C++ number would cut its derivative; keep it a Real, or "
        "call value() if that is what you mean");
  }
  return value_;
}

double Real::whole_part(double low, double end) const {
  const double whole = trunc(*this).value();
  if (!(whole >= low && whole < end))
    detail::fail<NumericError>("a Real of ", value_, " does not fit the integer type");
  return whole;
}

COTAN_EXPORT std::ostream& operator<<(std::ostream& out, const Real& x) { return out << x.value_; }
COTAN_EXPORT std::istream& operator>>(std::istream& in, Real& x) {
  double number = 0;
  if (in >> number) x = number;
  return in;
}

}  // namespace cotan
