// Functions on Reals, exported.

#include "cotan/real.hpp"
#include "export/support.hpp"
#include "support/expect.hpp"

namespace cotan::testing {
namespace {

using Reals = std::span<const Real>;

const Function smooth = on_reals([](Reals x) {
  return std::vector{cbrt(x[0]) * max(x[0], x[1]), fmod(x[1], 0.7) + tgamma(x[0]) + log10(x[1])};
});
const Function branchy = on_reals([](Reals x) {
  Real y = x[0] * exp(x[1]);
  while (y > 1) y *= y > 4 ? 0.25 : 0.5;
  return y;
});

TEST(ExportedReals, AgreeWithEagerOnes) {
  const Tensors points{tensor({1.5, 0.3}), tensor({-0.4, 2})};
  const auto looped = [](In x) {
    return sum(
        scan([](In y, In u) { return std::pair{1 + abs(smooth(y)) * u, y}; }, x, noise(1, {3}))
            .first);
  };
  Comparison all;
  all.add_one("a Jacobian", jacfwd(smooth), points);
  all.add_one("a batch", vmap(smooth), {2 + noise(2, {3, 2}), 2 + noise(3, {3, 2})});
  all.add_one("a loop", grad(looped), points);
  all.add_one("one path", hessian(compile(branchy)), {tensor({1.5, 0.1}), tensor({1.2, 0.3})});
  all.check();
}

TEST(ExportedReals, GiveAStatusOnAnotherPath) {
  CProgram program;
  const Tensors at{tensor({1.5, 0.1})};
  program.add([](const Tensors& x) { return Tensors{grad(branchy)(x[0])}; }, at,
              {at, {tensor({0.5, 0.1})}, {tensor({9, 0.1})}});
  const auto got = program.run(kSanitizingGcc);
  ASSERT_EQ(got.size(), 3);
  EXPECT_EQ(got[0].status, 0);
  EXPECT_NE(got[1].status, 0);
  EXPECT_NE(got[2].status, 0);
  EXPECT_REFUSED(UnsupportedError, export_c("f", vmap(branchy), ones({3, 2})), "on_reals",
                 "branches");
}

}  // namespace
}  // namespace cotan::testing
