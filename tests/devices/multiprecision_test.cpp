// The multiprecision functions against mpmath, and against double at the edges and on the cuts.

#include <cmath>

#include "devices/support.hpp"

namespace cotan::detail::test {
namespace {

struct Known {
  MapFn fn;
  Values arguments;
  const char* real;
  const char* imaginary = nullptr;
};

// From mpmath, working with 90 digits.
const Known kKnown[] = {
    {MapFn::sqrt, {2}, "1.41421356237309504880168872420969807856967187537694807"},
    {MapFn::exp, {1}, "2.71828182845904523536028747135266249775724709369995957"},
    {MapFn::exp, {-700.25}, "7.67872381311087221164988744437894445969253446360107274e-305"},
    {MapFn::expm1,
     {8.470329472543003e-22},
     "8.47032947254300339068681233086509115221548177621878173e-22"},
    {MapFn::expm1, {0.75}, "1.11700001661267466854536981983709561013449158470240342"},
    {MapFn::log, {10}, "2.30258509299404568401799145468436420760110148862877298"},
    {MapFn::log,
     {1.0000000000009095},
     "9.09494701772514647608762799434692470904243110457902307e-13"},
    {MapFn::log1p,
     {8.470329472543003e-22},
     "8.47032947254300339067963768272774808881235329361289691e-22"},
    {MapFn::sin,
     {3.141592653589793},
     "1.22464679914735317722606593227499799708305390129979195e-16"},
    {MapFn::sin, {1e+300}, "-0.817881912115908597045885282755426212011428303890384046"},
    {MapFn::cos, {1}, "0.540302305868139717400936607442976603732310420617922228"},
    {MapFn::cos, {1000000000.0}, "0.837887181363902334389775643551572356059576948088117879"},
    {MapFn::tan,
     {1.5707963267948966},
     "1.63312393531953697559677370415289165308640681049103029e+16"},
    {MapFn::asin, {0.9999999999999991}, "1.57079628464804810833728678517734125652142191846654882"},
    {MapFn::acos,
     {0.9999999999999991},
     "4.21468485108940349064624101855771627812210040950542607e-8"},
    {MapFn::atan, {1e-09}, "1.00000000000000006194825812444652302348214390167278521e-9"},
    {MapFn::atan, {7}, "1.42889927219073269641847007453719835909080294095908884"},
    {MapFn::sinh, {1e-09}, "1.00000000000000006244825812444652311671286442167590893e-9"},
    {MapFn::cosh, {3}, "10.0676619957777658419539360351158898368098037153712867"},
    {MapFn::tanh, {0.125}, "0.12435300177159620805464727580589270767591879251533875"},
    {MapFn::asinh, {-1e-09}, "-1.00000000000000006211492479111318972116460629722938199e-9"},
    {MapFn::acosh,
     {1.0000000000009095},
     "1.34869915234850679762189477326035349090539162600881254e-6"},
    {MapFn::atanh, {0.875}, "1.35402510055110503299800228507435667208654595604563359"},
    {MapFn::erf, {0.5}, "0.5204998778130465376827466538919645287364515757579637"},
    {MapFn::erf, {-3}, "-0.99997790950300141455862722387041767962015229291260075"},
    {MapFn::erfc, {1.875}, "8.00994232988002970353694030877559752886434031393207143e-3"},
    {MapFn::erfc, {2}, "4.67773498104726583793074363274707138910820295993992326e-3"},
    {MapFn::erfc, {30}, "2.56465620375611160003339727750144714654888972277861705e-393"},
    {MapFn::lgamma,
     {1.0000000000009095},
     "-5.24974589007601781483781717424147543314141962557615634e-13"},
    {MapFn::lgamma, {0.25}, "1.28802252469807745737061044021971729592537756511286055"},
    {MapFn::lgamma, {7.75}, "8.025458396315983871200245374393132594604270736980113"},
    {MapFn::lgamma, {-3.5}, "-1.30900668499304204636071515208265744568452869777445156"},
    {MapFn::lgamma, {100}, "359.134205369575398776044010460286909612621718085629729"},
    {MapFn::lgamma,
     {-2.4570247382208006},
     "5.61919235895009645091256851694733931081915361373603715e-17"},
    {MapFn::pow, {1e300, 73.3}, "9.9999999999804054646537292951338401919731045431163387e+21989"},
    {MapFn::sigmoid, {-2}, "0.119202922022117555940270858697603204793615701371031724"},
    {MapFn::pow, {2.5, -7.25}, "1.30297156201193580982086479974703633218446771920646317e-3"},
    {MapFn::pow, {-1.5, 2001}, "-2.28354392786067370229985679587615900221621984362721131e+352"},
    {MapFn::atan2, {-1, -3}, "-2.81984209919315104506123876892084156517641410381744963"},
    {MapFn::hypot, {1, 2}, "2.23606797749978969640917366873127623544061835961152572"},
    {MapFn::polygamma, {0, 0.75}, "-1.08586087978647216962688676281718069317007503933313645"},
    {MapFn::polygamma, {1, -2.25}, "19.3794105118691373625951937446146091133180352771849444"},
    {MapFn::polygamma, {4, 60}, "-4.78609354777108516585231509533743328312087523225483745e-7"},
    {MapFn::sqrt,
     {{-1.25, 0.5}},
     "0.219421058451127256215360629019803466744367818266661933",
     "1.13936192708542486381460480559168158733800087908176816"},
    {MapFn::exp,
     {{-1.25, 0.5}},
     "0.251431613622446441350710847854259317753109948723969022",
     "0.137357716547384407486147914008873901669117090992905616"},
    {MapFn::log,
     {{-1.25, 0.5}},
     "0.297353553873346394757171773264602666596256188240861531",
     "2.76108627647742835215905546646906977969976368571700498"},
    {MapFn::sin,
     {{-1.25, 0.5}},
     "-1.07009969736685277400563011341748298446488609848999932",
     "0.164313002761372640271542324868098405629582892905206393"},
    {MapFn::tanh,
     {{-1.25, 0.5}},
     "-0.906724804319430975975073174282573905636106694812518406",
     "0.12610856648423438855773765263407139629468720325118864"},
    {MapFn::asin,
     {{-1.25, 0.5}},
     "-1.06118577246874265847476704459413214656583430314678396",
     "0.89889362936948251438510672622724852419841544785735501"},
    {MapFn::acosh,
     {{-1.25, 0.5}},
     "0.89889362936948251438510672622724852419841544785735501",
     "2.63198209926363927770608873623388358866441900283433687"},
    {MapFn::atan,
     {{-1.25, 0.5}},
     "-0.94251411293961746452250397267036422031220921977833649",
     "0.185894508546709305392029267765925785205292207289629246"},
};

TEST(Multiprecision, FunctionsAreGoodToFiftyDigits) {
  for (const Known& known : kKnown) {
    Tensor exact = multiprecision_from_text(known.real);
    if (known.imaginary != nullptr)
      exact = mapped(MapFn::make_complex, {exact, multiprecision_from_text(known.imaginary)});
    std::vector<Tensor> inputs;
    for (const Value& x : known.arguments)
      inputs.push_back(from_values({}, {x}, node(exact).dtype));
    const Tensor error = mapped(MapFn::subtract, {mapped(known.fn, inputs), exact});
    EXPECT_LE(largest(mapped(MapFn::divide, {error, exact})), 1e-51) << known.real;
  }
}

const std::vector<double> kEdges = {0.0, -0.0, 1e-100, -1e-100, 0.5,   -0.5,   1,    -1,    2,
                                    -2,  2.5,  -3.5,   30,      1e100, -1e100, kInf, -kInf, kNan};

void expect_like_double(MapFn fn, const std::vector<Tensor>& inputs) {
  const bool complex = is_complex(node(inputs[0]).dtype);
  std::vector<Tensor> wide;
  for (const Tensor& x : inputs) wide.push_back(cast(x, complex ? DType::cmp : DType::mp));
  const Values got = values_of(mapped(fn, wide)), expected = values_of(mapped(fn, inputs));
  const auto agree = [](double a, double b) {
    if (!std::isfinite(b)) return std::isnan(b) ? std::isnan(a) : a == b;
    return std::abs(a - b) <= 1e-13 * std::abs(b);
  };
  for (std::size_t i = 0; i < got.size(); ++i) {
    // Beside a NaN, C leaves the sign of the other part open.
    const auto matches = [&](Value z) {
      return agree(z.real(), expected[i].real()) && agree(z.imag(), expected[i].imag());
    };
    ASSERT_TRUE(
        matches(got[i]) ||
        (complex && (std::isnan(got[i].real()) || std::isnan(got[i].imag())) && matches(-got[i])))
        << "function " << static_cast<int>(fn) << " of " << values_of(inputs[0])[i] << " and "
        << values_of(inputs.back())[i] << " gave " << got[i] << " for " << expected[i];
  }
}

TEST(Multiprecision, SpecialValuesAndBranchCutsAreThoseOfDouble) {
  using enum MapFn;
  const Tensor edges = from_vector(kEdges);
  const Shape square = {kEdges.size(), kEdges.size()};
  const Tensor x = strided_view(edges, square, {1, 0}), y = strided_view(edges, square, {0, 1});
  for (const MapFn fn : {negate, abs,  sign, sqrt, exp,  log,   sin,   cos,   tan,      asin,
                         acos,   atan, sinh, cosh, tanh, asinh, acosh, atanh, isfinite, isnan}) {
    expect_like_double(fn, {edges});
    expect_like_double(fn, {mapped(make_complex, {x, y})});
  }
  for (const MapFn fn : {expm1, log1p, floor, ceil, round, erf, erfc, lgamma, sigmoid})
    expect_like_double(fn, {edges});
  for (const MapFn fn : {add, subtract, multiply, divide, strong_multiply, propagate, pow, atan2,
                         hypot, logaddexp, mod, equal, less, less_equal, maximum})
    expect_like_double(fn, {x, y});
}

TEST(Multiprecision, HasTheStatedEpsilonAndRoundsOnceToDouble) {
  const auto sum = [](const Tensor& a, double b) {
    return mapped(MapFn::add, {a, cast(Tensor(b), DType::mp)});
  };
  const Tensor one = cast(Tensor(1), DType::mp);
  EXPECT_EQ(largest(sum(sum(one, epsilon(DType::mp)), -1)), epsilon(DType::mp));
  EXPECT_EQ(largest(sum(sum(one, epsilon(DType::mp) / 2), -1)), 0);
  EXPECT_EQ(largest(sum(sum(one, 0x1p-53), 0x1p-150)), 1 + 0x1p-52);
  EXPECT_EQ(*data_of<int64_t>(cast(cast(Tensor(INT64_MAX - 1), DType::mp), DType::i64)),
            INT64_MAX - 1);
  EXPECT_EQ(largest(cast(Tensor(5e-324), DType::mp)), 5e-324);
}

TEST(Multiprecision, TextGoesBothWays) {
  const auto echo = [](const std::string& text, int digits) {
    return multiprecision_to_text(multiprecision_from_text(text), 0, digits);
  };
  const std::string digits = "1.2345678901234567890123456789012345678901234567891";
  EXPECT_EQ(echo(digits, 50), digits);
  EXPECT_EQ(echo("-.1", 50), "-0.1");
  EXPECT_EQ(echo("+0012.", 6), "12");
  EXPECT_EQ(echo("1234567", 3), "1.23e+06");
  EXPECT_EQ(echo("2.5E-5000", 6), "2.5e-5000");
  EXPECT_EQ(echo("1e99999999999999999999", 6), "inf");
  EXPECT_EQ(echo("-1e-99999999999999999999", 6), "-0");
  for (const char* bad : {"", ".", "-", "1e", "1.2.3", "0x10", "1 ", "--1", "pi"})
    EXPECT_THROW((void)multiprecision_from_text(bad), NumericError) << bad;
}

}  // namespace
}  // namespace cotan::detail::test
