// Exported functions beside their eager runs.
#pragma once

#include "support/c_program.hpp"

namespace cotan::testing {

class Comparison {
 public:
  /// Exports f at the first point, and will call it at all. Where it throws, C must give a status.
  void add(const std::string& label, const CProgram::Flat& f, const std::vector<Tensors>& points,
           double tolerance = 1e-10) {
    program.add(f, points[0], points);
    for (const Tensors& x : points) {
      Wanted& own = wanted_.emplace_back(Wanted{label, tolerance});
      try {
        own.results = f(x);
      } catch (const Error&) {
        own.fails = true;
      }
    }
  }
  /// For a function from one tensor to another.
  void add_one(const std::string& label, const std::function<Tensor(const Tensor&)>& f,
               const Tensors& points, double tolerance = 1e-10) {
    std::vector<Tensors> lists;
    for (const Tensor& x : points) lists.push_back({x});
    add(label, [&](const Tensors& x) { return Tensors{f(x[0])}; }, lists, tolerance);
  }

  void check(const std::string& compiler = kSanitizingGcc) const {
    const std::vector<CProgram::Outcome> got = program.run(compiler);
    ASSERT_EQ(got.size(), wanted_.size());
    for (std::size_t k = 0; k < got.size(); ++k) {
      const auto& [label, tolerance, results, fails] = wanted_[k];
      SCOPED_TRACE(detail::text(label, ", call ", k, ", by ", compiler));
      EXPECT_EQ(got[k].status, fails ? 1 : 0);
      for (std::size_t i = 0; i < results.size() && got[k].status == 0; ++i)
        EXPECT_TRUE(agrees(got[k].results[i], results[i], tolerance)) << "result " << i;
    }
  }

  CProgram program;
  double least_scale = 0;

 private:
  struct Wanted {
    std::string label;
    double tolerance;
    Tensors results = {};
    bool fails = false;
  };

  /// The same NaNs and infinities, and the rest within `tolerance` of the largest finite entry,
  /// or of `least_scale` if that is more.
  ::testing::AssertionResult agrees(const Tensor& got, const Tensor& want, double tolerance) const {
    if (want.size() == 0 || all(got == want)) return ::testing::AssertionSuccess();
    if (is_complex(want.dtype()))
      return agrees(stack({real(got), imag(got)}), stack({real(want), imag(want)}), tolerance);
    if (is_inexact(want.dtype())) {
      const Tensor scale = maximum(max(where(isfinite(want), abs(want), 0.0)), least_scale);
      if (all((got == want) | (isnan(got) & isnan(want)) | (abs(got - want) <= tolerance * scale)))
        return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "got\n" << got << "\nwant\n" << want;
  }

  std::vector<Wanted> wanted_;
};

inline bool is_installed(std::string_view compiler) { return !compiler.ends_with("NOTFOUND"); }

}  // namespace cotan::testing
