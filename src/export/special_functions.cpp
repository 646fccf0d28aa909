#include "export/special_functions.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "devices/gpu/special_text.hpp"
#include "export/transcriber.hpp"

namespace cotan::detail {
namespace {

#define DEVICE constexpr
#include "ir/special_request.inc"
#undef DEVICE

// The two classes of devices/host/special/jet.inc.
constexpr std::string_view kTypes = R"text(typedef struct {
  int request, count, degree, stride[Cotan_kMostArguments];
  uint64_t divisors[Cotan_kCapacity];
} Cotan_Monomials;
typedef struct { const Cotan_Monomials* monomials; double terms[Cotan_kCapacity]; } Cotan_Jet;
)text";

constexpr std::string_view kMethods =
    R"text(static int cotan_monomials_power(const Cotan_Monomials* all, int n, int argument) {
  return n / all->stride[argument] % (cotan_special_order_of(all->request, argument) + 1);
}

static Cotan_Monomials cotan_monomials_1(int request) {
  Cotan_Monomials all = {.request = request, .count = 1};
  for (int k = 0; k < Cotan_kMostArguments; ++k) {
    all.stride[k] = all.count;
    all.count *= cotan_special_order_of(request, k) + 1;
    all.degree += cotan_special_order_of(request, k);
  }
  for (int n = 0; n < all.count && n < Cotan_kCapacity; ++n) {
    all.divisors[n] = (uint64_t)1 << n;
    for (int k = 0; k < Cotan_kMostArguments; ++k) {
      if (cotan_monomials_power(&all, n, k) > 0) all.divisors[n] |= all.divisors[n - all.stride[k]];
    }
  }
  return all;
}

static Cotan_Jet cotan_jet_1(double value) { return (Cotan_Jet){0, {value}}; }

static Cotan_Jet cotan_jet_2(Cotan_Jet a, Cotan_Jet b) {
  return (Cotan_Jet){a.monomials ? a.monomials : b.monomials, {0}};
}

static Cotan_Jet cotan_jet_3(const Cotan_Monomials* all, int argument, double value) {
  Cotan_Jet x = {cotan_special_order_of(all->request, argument) > 0 ? all : 0, {value}};
  for (int n = 1; x.monomials && n < Cotan_kCapacity; ++n) x.terms[n] = n == all->stride[argument];
  return x;
}

#define cotan_jet_value(x) ((x).terms[0])

#define cotan_jet_at(x, n) ((x).terms[n])

#define cotan_jet_set(x, n, term) ((x).terms[n] = (term))

#define cotan_jet_size(x) ((x).monomials ? (x).monomials->count : 1)

#define cotan_jet_degree(x) ((x).monomials ? (x).monomials->degree : 0)

#define cotan_jet_divides(x, m, n) (((x).monomials->divisors[n] >> (m)) % 2 != 0)

)text";

// Near 1 and 2, lgamma is a small difference from its zeros there.
constexpr std::string_view kEntries = R"text(static double cotan_lgamma(double x) {
  if (x - x != 0) return fabs(x);
  if (x <= 0 && x == floor(x)) return INFINITY;
  if (x < 0.5 || x > 3) return cotan_special_log_gamma(cotan_jet_1(x)).terms[0];
  const double zero = x < 1.5 ? 1 : 2;
  return cotan_special_log_pochhammer(cotan_jet_1(zero), cotan_jet_1(x - zero)).terms[0];
}

#define cotan_erfcx(order, x) cotan_special_erfcx((int)(order), x)

#define cotan_lbeta(request, a, b) cotan_special_lbeta((int)(request), a, b)

#define cotan_gammainc(request, a, x) cotan_special_gammainc((int)(request), a, x)

#define cotan_bessel(request, order, x) cotan_special_bessel((int)(request), order, x)

#define cotan_complex_betainc(shapes, rest) \
  cotan_special_betainc((int)cimag(rest), creal(shapes), cimag(shapes), creal(rest))

)text";

}  // namespace

int terms_of_special_functions(const ir::Kernel& kernel) {
  int most = 0;
  kernel.walk(kernel.body, [&](ir::Id id) {
    using enum MapFn;
    const ir::Node& node = kernel[id];
    if (node.is_map(lgamma) || node.is_map(erfcx)) most = std::max(most, 1);
    if (!node.is_map(lbeta) && !node.is_map(gammainc) && !node.is_map(bessel) &&
        !node.is_map(betainc))
      return;
    const ir::Node& request =
        kernel[node.fn == betainc ? kernel[node.operands[1]].operands.back() : node.operands[0]];
    most = std::max(most, request.kind == ir::Node::Kind::literal
                              ? terms_of(static_cast<int>(std::bit_cast<double>(request.number)))
                              : kMostTerms);
  });
  return most;
}

void add_special_functions(int terms, std::vector<ir::C99Definition>& definitions) {
  constexpr int kLeastGeneral = 3;  // smaller jets leave some of their results to larger ones
  const Transcription own = transcribe(text(gpu::kRequestText, gpu::kScalarText, gpu::kJetText));
  definitions.push_back({"", text("#define Cotan_kCapacity ", std::max(terms, kLeastGeneral), '\n',
                                  own.constants, kTypes, own.structs)});
  for (const ir::C99Definition& function : own.functions) {
    definitions.push_back(function);
    if (function.name == "cotan_special_order_of") ir::add_c99_definitions(kMethods, definitions);
  }
  ir::add_c99_definitions(kEntries, definitions);
}

}  // namespace cotan::detail
