// Fits a Gaussian process to the Mauna Loa CO2 record, or to your own series, and plots a forecast.
#include <cstdio>
#include <fstream>
#include <iostream>

#include "cotan/cotan.hpp"
#include "gaussian_process/plot.hpp"

namespace {

namespace ct = cotan;
namespace fs = std::filesystem;

constexpr const char* kUsage = R"(usage: ./dev demo [FILE [PLOT.svg]] [OPTION...]
Fits a Gaussian process to two columns, time and value, and plots a forecast.
  FILE      a CSV or .npy file, by default the Mauna Loa CO2 record; any units will do
  PLOT.svg  by default, forecast.svg
For a CSV file that leaves a doubt:
  --time=NAME --value=NAME  the columns
  --missing=TEXT            a cell that marks a gap, such as -99.99; may be repeated
  --day_first=true|false    whether 01/02/2024 is in February
  --separator=CHARACTER --decimal=.|, --encoding=NAME
  --skip_lines=N --header=true|false --footer_rows=N
)";

/// From --NAME=VALUE. False if there is no such option, or the value does not suit it.
bool set_option(const std::string& argument, gp::CsvChoice& choice) {
  const std::size_t equals = argument.find('=');
  if (equals == std::string::npos) return false;
  const std::string name = argument.substr(2, equals - 2), value = argument.substr(equals + 1);
  const bool is_flag = value == "true" || value == "false";
  const bool is_count = !value.empty() && value.size() < 10 &&
                        value.find_first_not_of("0123456789") == std::string::npos;
  ct::CsvOptions& options = choice.options;
  if (name == "time" || name == "value") {
    (name == "time" ? choice.time : choice.value) = value;
  } else if (name == "missing") {
    options.missing.push_back(value);
  } else if (name == "encoding") {
    options.encoding = value;
  } else if ((name == "separator" || name == "decimal") && value.size() == 1) {
    (name == "separator" ? options.separator : options.decimal) = value[0];
  } else if ((name == "header" || name == "day_first") && is_flag) {
    (name == "header" ? options.header : options.day_first) = value == "true";
  } else if (name == "skip_lines" && is_count) {
    options.skip_lines = std::stol(value);
  } else if (name == "footer_rows" && is_count) {
    options.footer_rows = std::stol(value);
  } else {
    return false;
  }
  return true;
}

bool is_npy(const fs::path& path) {
  std::string start(6, ' ');
  if (fs::is_regular_file(path)) std::ifstream(path, std::ios::binary).read(start.data(), 6);
  return path.extension() == ".npy" || start == "\x93NUMPY";
}

/// Over the data, and a third as far again.
ct::Tensor forecast_times(const gp::Series& data) {
  const double first = data.t(0).item();
  const double last = data.t(-1).item();
  return ct::linspace(first, last + (last - first) / 3, 1500);
}

void run(const gp::Series& data, const fs::path& output, const gp::Labels& labels) {
  const auto require_written = [&](const std::ostream& file) {
    if (!file) throw ct::FileError("cannot write '" + output.string() + "'");
  };
  require_written(std::ofstream(output, std::ios::app));  // before the fit, which may be long

  std::cout << labels.title << ": " << data.t.size() << " points";
  if (data.dropped > 0) std::cout << ", without " << data.dropped << " that are not finite";
  if (data.repeats > 0) std::cout << ", without " << data.repeats << " that repeat another row";
  std::cout << "\nMinimising the negative log marginal likelihood by L-BFGS:\n";
  const auto fit = gp::fit(data, &std::cout);
  const ct::Tensor noise = hypot(fit.x(8), fit.x(10));
  if (fit.x(2) < noise / 4)
    std::cout << "No cycle stands out from the noise, so its period means little.\n";
  if (noise < 1e-4 * sqrt(var(data.y))) {
    std::cout << "The data have almost no noise, so rounding limits the likelihood.\n";
  }

  std::printf("\nFitted parameters, after %d iterations:\n", fit.iterations);
  for (std::size_t i = 0; i < gp::kParameterNames.size(); ++i) {
    std::printf("  p%-2zu  %-26s  %.6g\n", i, gp::kParameterNames[i], fit.x(i).item());
  }
  const gp::Forecast forecast = gp::forecast(fit.x, data, forecast_times(data));
  require_written(std::ofstream(output) << gp::plot_svg(data, forecast, labels) << std::flush);
  std::printf("\nWrote %s\nlog marginal likelihood: %.6f\n", fs::absolute(output).c_str(),
              -fit.value);
}

void run_on_csv(const fs::path& input, const fs::path& output, const gp::CsvChoice& choice) {
  const auto [t, y, t_name, y_name, t_unit] = gp::load_columns(input, choice);
  const gp::Series data = gp::series_of(t, y, input);
  const std::string unit = t_unit.empty() ? "" : ", in " + t_unit;
  std::cout << "Times are from '" << t_name << '\'' << unit << "; values are from '" << y_name
            << "'.\n";
  run(data, output, {input.filename().string(), t_name + unit, y_name});
}

}  // namespace

int main(int argc, char** argv) {
  std::vector<fs::path> args;
  gp::CsvChoice choice;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument == "-h" || argument == "--help") {
      std::cout << kUsage;
      return 0;
    }
    if (!argument.starts_with("--")) {
      args.emplace_back(argument);
    } else if (!set_option(argument, choice)) {
      std::cerr << "error: '" << argument << "' is not one of the options\n" << kUsage;
      return 2;
    }
  }
  // The extension keeps a second data file from being overwritten.
  if (args.size() > 2 || (args.size() == 2 && args[1].extension() != ".svg")) {
    std::cerr << kUsage;
    return 2;
  }
  try {
    const fs::path output = args.size() == 2 ? args[1] : "forecast.svg";
    if (args.empty()) {
      run(gp::load_series(MAUNA_LOA_FILE), output,
          {"CO2 at Mauna Loa (Keeling and Whorf)", "year", "CO2 (ppm)"});
    } else if (is_npy(args[0])) {
      run(gp::load_series(args[0]), output, {args[0].filename().string(), "t", "y"});
    } else {
      run_on_csv(args[0], output, choice);
    }
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
