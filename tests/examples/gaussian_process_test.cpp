#include <gtest/gtest.h>

#include <fstream>
#include <numbers>

#include "cotan/cotan.hpp"
#include "gaussian_process/plot.hpp"
#include "scratch_folder.hpp"

namespace gp {
namespace {

using ct::Tensor;

Series through_file(const Tensor& table) {
  const ScratchFolder folder;
  ct::save_npy(folder / "table.npy", table);
  return load_series(folder / "table.npy");
}

TEST(GaussianProcess, MaunaLoaAgreesWithScikitLearn) {
  const Series data = load_series(MAUNA_LOA_FILE);
  EXPECT_NEAR(log_marginal_likelihood(published_parameters(), data).item(), -117.022637, 1e-6);
  const auto found = fit(data, nullptr);
  EXPECT_TRUE(found.converged) << found.message;
  EXPECT_NEAR(log_marginal_likelihood(found.x, data).item(), -115.0503, 1e-3);
}

TEST(GaussianProcess, ForecastsAKnownSignalOnAnyScale) {
  const auto signal = [](const Tensor& t) { return t / 2 + sin(2 * std::numbers::pi * t); };
  const Tensor t = ct::linspace(0, 6, 80);
  const Tensor future = ct::linspace(6, 7, 10);
  const Tensor noise = 0.05 * ct::random::normal(ct::random::key(1), t.shape());
  for (const double unit : {1e-6, 1.0, 1e9}) {
    const Series data{t, unit * (signal(t) + noise)};
    const Forecast ahead = forecast(fit(data, nullptr).x, data, future);
    EXPECT_TRUE(all(abs(ahead.mean / unit - signal(future)) < 3 * ahead.deviation / unit)) << unit;
    EXPECT_LT(ct::max(ahead.deviation).item() / unit, 0.15) << unit;
  }
}

Series seasons(const Tensor& t, double period) {
  const Tensor noise = 0.1 * ct::random::normal(ct::random::key(2), t.shape());
  return {t, t / 20 + sin(2 * std::numbers::pi * t / period) + noise};
}

TEST(GaussianProcess, TheFitIsTheSameInAnyUnitsAndOrder) {
  const Series data = seasons(ct::arange(72.0), 12);
  const Tensor future = ct::linspace(72, 84, 5),
               order = ct::random::permutation(ct::random::key(3), 72);
  const Forecast usual = forecast(fit(data, nullptr).x, data, future);
  for (const auto& [unit, origin] :
       {std::pair{2629800.0, 1.7e9}, {2.6298e9, 1.7e12}, {3.7e-7, 0.0}}) {
    const Tensor t = origin + unit * data.t, y = 5 / unit * (data.y + 300);
    const Series other{ct::concatenate({t(order), t}), ct::concatenate({y(order), y})};
    const Tensor p = fit(other, nullptr).x;
    EXPECT_NEAR(p(11).item() / unit, 12, 1e-6);
    const Forecast ahead = forecast(p, other, origin + unit * future);
    EXPECT_TRUE(allclose(ahead.mean * unit / 5 - 300, usual.mean, 0, 1e-3)) << unit;
    EXPECT_TRUE(allclose(ahead.deviation * unit / 5, usual.deviation, 1e-2)) << unit;
  }
}

TEST(GaussianProcess, FindsThePeriodAndTheNoiseAtUnevenAndRepeatedTimes) {
  const Tensor t = 60 * ct::random::uniform(ct::random::key(4), {45});
  const Tensor p = fit(seasons(ct::concatenate({t, t}), 7.3), nullptr).x;
  EXPECT_NEAR(p(11).item(), 7.3, 0.05);
  EXPECT_NEAR(p(10).item(), 0.1, 0.03);
}

TEST(GaussianProcess, ReadsAnySaneTable) {
  const Tensor rows = ct::tensor({{3, 30}, {1, 10}, {2, 20}});
  const Tensor holes = ct::concatenate({ct::tensor({{NAN, 1.0}, {4.0, INFINITY}}), rows});
  for (const Tensor& table :
       {rows, transpose(rows), rows.astype(ct::DType::f32), rows.astype(ct::DType::i32), holes}) {
    const Series data = through_file(table);
    EXPECT_EQ(data.t.to_vector(), (std::vector<double>{1, 2, 3}));
    EXPECT_EQ(data.y.to_vector(), (std::vector<double>{10, 20, 30}));
    EXPECT_EQ(data.y.dtype(), ct::DType::f64);
  }
  EXPECT_EQ(through_file(holes).dropped, 2);
  EXPECT_EQ(through_file(ct::concatenate({rows, rows})).repeats, 3);
}

TEST(GaussianProcess, RefusesWhatCannotBeFitted) {
  EXPECT_THROW((void)through_file(ct::ones({5})), ct::ShapeError);
  EXPECT_THROW((void)through_file(ct::ones({5, 3})), ct::ShapeError);
  EXPECT_THROW((void)through_file(ct::ones({0, 2})), ct::ShapeError);
  EXPECT_THROW((void)through_file(ct::ones({100000, 2})), ct::ShapeError);
  EXPECT_THROW((void)through_file(ct::full({5, 2}, NAN)), ct::ShapeError);
  EXPECT_THROW((void)through_file(ct::ones({5, 2})), ct::NumericError);
  EXPECT_THROW((void)through_file(ct::ones({5, 2}, ct::DType::c128)), ct::DTypeError);
}

Columns through_csv(const std::string& text, const CsvChoice& choice = {}) {
  const ScratchFolder folder;
  std::ofstream(folder / "table.csv") << text;
  return load_columns(folder / "table.csv", choice);
}

TEST(GaussianProcess, TheRecordAsCsvIsTheSameWithYearsOrDates) {
  const Series record = load_series(MAUNA_LOA_FILE);
  for (const bool dates : {false, true}) {
    std::ostringstream text;
    text.precision(17);
    text << "Mauna Loa\nrow,site,co2,when\n";
    for (std::int64_t i = record.t.size() - 1, row = 1; i >= 0; --i) {
      const long month = std::lround(12 * record.t(i).item());
      text << row++ << ",MLO," << record.y(i).item() << ',';
      if (dates) {
        text << month / 12 << '-' << month % 12 + 1 << "-15\n";
      } else {
        text << record.t(i).item() << '\n';
      }
    }
    const Columns columns = through_csv(text.str(), {dates ? "" : "when", "", {}});
    const Series data = series_of(columns.t, columns.y, "table.csv");
    EXPECT_NEAR(log_marginal_likelihood(published_parameters(), data).item(), -117.022637, 1e-6);
  }
}

TEST(GaussianProcess, DatesThatAreNotMonthlyKeepTheirTrueSpacing) {
  const Columns days = through_csv("date,y\n2024-02-28,1\n2024-02-29 12:00,2\n2024-03-01,4\n");
  EXPECT_EQ(days.t.to_vector(), (std::vector<double>{0, 1.5, 2}));
  EXPECT_EQ(days.t_unit, "days since 2024-02-28");
}

TEST(GaussianProcess, DatesMayBeWrittenAsNumbers) {
  const auto times = [](const std::string& header, std::initializer_list<const char*> cells) {
    std::string text = header + ",y\n";
    for (const char* cell : cells) (text += cell) += ",1\n";
    return through_csv(text).t;
  };
  const Tensor months = 2000 + ct::arange(-2.0, 4.0) / 12;
  for (const Tensor& t :
       {times("t", {"199911", "199912", "200001", "200002", "200003", "200004"}),
        times("t", {"19991101", "19991201", "20000101", "20000201", "20000301", "20000401"}),
        times("t", {"36465", "36495", "36526", "36557", "36586", "36617"}),
        times("t", {"941414400", "944006400", "946684800", "949363200", "951868800", "954547200"}),
        times("Year,Month", {"1999,11", "1999,12", "2000,1", "2000,2", "2000,3", "2000,4"})}) {
    EXPECT_TRUE(allclose(t, months, 0, 1e-9)) << t;
  }
  EXPECT_EQ(times("t", {"36465", "36495", "36525", "36555", "36585", "36615"})(1).item(), 36495);
}

TEST(GaussianProcess, ChoosesColumnsOnlyWhereThatIsClear) {
  EXPECT_EQ(through_csv("level,Time (s)\n5,1\n7,3\n6,4\n").t_name, "Time (s)");
  EXPECT_EQ(through_csv(",a,b\n0,1,5\n1,3,7\n2,4,6\n").t_name, "a");
  const std::string three = "year,a,b\n1,2,5\n2,1,7\n3,4,6\n";
  EXPECT_THROW(through_csv(three), ct::ShapeError);
  EXPECT_EQ(through_csv(three, {"", "b", {}}).y.to_vector(), (std::vector<double>{5, 7, 6}));
  EXPECT_THROW(through_csv("5,1\n7,3\n6,4\n"), ct::ShapeError);
  EXPECT_THROW(through_csv("t,y\n1,5 kg\n2,7 kg\n3,6 kg\n"), ct::FileError);
  const std::string gap = "t,y\n1,315\n2,-99.99\n3,316\n";
  EXPECT_THROW(through_csv(gap), ct::NumericError);
  EXPECT_TRUE(isnan(through_csv(gap, {"", "", {.missing = {"-99.99"}}}).y(1)));
}

TEST(GaussianProcess, TheTitleStaysTextInThePlot) {
  const Series data{ct::tensor({1, 2, 3}), ct::tensor({5, 4, 6})};
  const Forecast ahead = forecast(published_parameters(), data, ct::linspace(1, 4, 5));
  const std::string svg = plot_svg(data, ahead, {"<b>R&D</b> é\x01\xff.npy", "t", "y"});
  EXPECT_NE(svg.find(">&lt;b&gt;R&amp;D&lt;/b&gt; é\uFFFD\uFFFD.npy</text>"), std::string::npos);
  EXPECT_NE(svg.find("<polygon"), std::string::npos);
  EXPECT_EQ(svg.find("nan"), std::string::npos);
}

}  // namespace
}  // namespace gp
