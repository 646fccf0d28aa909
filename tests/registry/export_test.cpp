// Every sample through export_c and a C compiler. Each op has a sample (modes_test.cpp), so a new
// op has to be exported rightly, or be refused by name and listed here.

#include <set>

#include "registry/samples.hpp"
#include "support/c_program.hpp"

namespace cotan::testing {
namespace {

/// The op that export_c names as its reason, or nothing if it gives code.
std::string refused_op(const Case& c) {
  try {
    static_cast<void>(export_c("f", c.sample, c.draw(9)));
  } catch (const UnsupportedError& error) {
    std::istringstream words(error.what());
    std::string caller, op;
    words >> caller >> op;
    return op;
  }
  return {};
}

/// Holds f, on several samples to a function, against eager runs at other operands.
void expect_as_eager(const std::vector<Case>& cases, const std::string& compiler, double tolerance,
                     const std::function<Tensor(const Case&, const Tensors&)>& f,
                     const std::function<Tensors(const Case&, std::uint64_t)>& draw) {
  constexpr std::size_t kTogether = 8;
  CProgram program;
  Tensors wanted;
  for (std::size_t first = 0; first < cases.size(); first += kTogether) {
    const auto group = std::span(cases).subspan(first, std::min(kTogether, cases.size() - first));
    std::vector<Tensors> like, at;
    for (const Case& c : group) {
      like.push_back(draw(c, 9));
      wanted.push_back(f(c, at.emplace_back(draw(c, 10))));
    }
    const auto all = [&](const Tensors& x) {
      Tensors y;
      auto next = x.begin();
      for (const Case& c : group) {
        y.push_back(f(c, {next, next + std::ssize(c.sample.shapes)}));
        next += std::ssize(c.sample.shapes);
      }
      return y;
    };
    program.add(all, leaves(like), {leaves(at)});
  }
  std::size_t k = 0;
  for (const auto& [status, results] : program.run(compiler)) {
    EXPECT_EQ(status, 0) << "from " << cases[k].sample.name << " on";
    for (const Tensor& got : results) {
      EXPECT_TRUE(status != 0 || near(got, wanted[k], tolerance))
          << cases[k].sample.name << " in " << cases[k].dtype << '\n'
          << got << '\n'
          << wanted[k];
      ++k;
    }
  }
  EXPECT_EQ(k, cases.size());
}

class Exported : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    for_each_case([](const Case& c) {
      const std::string op = refused_op(c);
      op.empty() ? cases_.push_back(c) : void(refused_.insert(op));
    });
  }
  /// Each sample once. Those with both domains take turns, unless COTAN_EXPORT_ALL is set.
  static std::vector<Case> half(bool is_first) {
    std::vector<Case> some;
    for (const Case& c : cases_) {
      const bool is_odd = (&c.sample - all_samples().data()) % 2 != 0;
      if (c.sample.domain != Domain::both || (is_odd == is_complex(c.dtype)) == is_first ||
          std::getenv("COTAN_EXPORT_ALL") != nullptr)
        some.push_back(c);
    }
    return some;
  }

  static inline std::vector<Case> cases_;
  static inline std::set<std::string> refused_;
};

TEST_F(Exported, AreAllOpsButThese) {
  EXPECT_EQ(refused_,
            (std::set<std::string>{"eig", "logm", "schur_sylvester", "solve_sylvester", "sqrtm"}));
}

TEST_F(Exported, ValuesAndDerivativesMatchEagerRuns) {
  expect_as_eager(half(true), COTAN_GCC " -O0", 1e-9, &Case::with_derivatives, &Case::draw);
}

TEST_F(Exported, SinglePrecisionMatchesEagerRuns) {
  expect_as_eager(
      half(false), COTAN_GCC " -O0", 1e-4,
      [](const Case& c, const Tensors& x) { return c.sample(x); },
      [](const Case& c, std::uint64_t round) {
        return tree_map(
            [&](In x) { return x.astype(is_complex(c.dtype) ? DType::c64 : DType::f32); },
            c.draw(round));
      });
}

TEST_F(Exported, IntegersAndBoolsMatchEagerRuns) {
  const auto draw = [](const Case& c, std::uint64_t round) {
    return tree_map([&](In x) { return cotan::round(3 * x).astype(c.dtype); },
                    Case{c.sample, DType::f64}.draw(round));
  };
  std::vector<Case> whole;
  for (const Case& real : cases_) {
    for (const DType dtype : {DType::boolean, DType::i32, DType::i64}) {
      const Case c{real.sample, dtype};
      // Most functions convert to f64 first, and whole numbers are no good samples for them.
      try {
        if (real.dtype == DType::f64 && !is_inexact(c.sample(draw(c, 9)).dtype()) &&
            c.sample(draw(c, 10)).defined())
          whole.push_back(c);
      } catch (const Error&) {
        continue;
      }
    }
  }
  EXPECT_GT(whole.size(), 100);
  expect_as_eager(
      whole, kSanitizingGcc, 0, [](const Case& c, const Tensors& x) { return c.sample(x); }, draw);
}

}  // namespace
}  // namespace cotan::testing
