#include "protocol.hpp"

#include <chrono>
#include <cmath>
#include <istream>
#include <nlohmann/json.hpp>
#include <ostream>

namespace gradbench {
namespace {

using Json = nlohmann::json;

/// The largest integer that every reader of JSON holds exactly.
constexpr std::int64_t kLargestId = (std::int64_t{1} << 53) - 1;

template <class T>
const T& choose(const std::map<std::string, T>& choices, const Field& name) {
  if (const auto found = choices.find(name.text()); found != choices.end()) return found->second;
  std::string known;
  for (const auto& choice : choices) known += (known.empty() ? "" : ", ") + choice.first;
  name.fail('"' + name.text() + "\" is not one of " + known);
}

/// Nested arrays for the axes from `axis` on. Moves `next` past the numbers that they take.
Json nest(const double*& next, const ct::Shape& shape, std::size_t axis, bool whole) {
  if (axis == shape.size()) {
    const double x = *next++;
    if (!std::isfinite(x)) throw InputError("the result has a NaN or infinity, which JSON lacks");
    return whole ? Json(static_cast<std::int64_t>(x)) : Json(x);
  }
  Json items = Json::array();
  for (std::int64_t i = 0; i < shape[axis]; ++i) {
    items.push_back(nest(next, shape, axis + 1, whole));
  }
  return items;
}

Json encode(const Output& output) {
  Json encoded;
  for (const auto& [place, x] : output) {
    const std::vector<double> values = x.to_vector();
    const double* next = values.data();
    encoded[Json::json_pointer(place)] = nest(next, x.shape(), 0, x.dtype() != ct::DType::f64);
  }
  return encoded;
}

Json timing(const char* name, std::int64_t nanoseconds) {
  return {{"name", name}, {"nanoseconds", nanoseconds}};
}

void evaluate(const Modules& modules, const Field& message, Json& response) {
  const Field module = message["module"], function = message["function"];
  const auto& describe = choose(choose(modules, module), function);
  const Field input = message["input"];
  const std::int64_t min_runs = input.has("min_runs") ? input["min_runs"].integer(0) : 1;
  const double min_seconds = input.has("min_seconds") ? input["min_seconds"].number() : 0;
  const Job job = describe(input);

  const auto compiled = ct::compile(
      [&job](const Tensors& arguments) {
        // A result that stayed a view would put off some of its work until after the timing.
        Tensors results = job.compute(arguments);
        for (Tensor& result : results) result = contiguous(result);
        return results;
      },
      {.fixed_numbers = true});
  Tensors results;
  const auto run = [&]() -> std::int64_t {
    const auto start = std::chrono::steady_clock::now();
    results.clear();
    results = compiled(job.arguments);
    return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  };

  Json timings = Json::array({timing("compile", run())});
  std::vector<std::int64_t> runs;
  double seconds = 0;
  do {
    runs.push_back(run());
    seconds += 1e-9 * static_cast<double>(runs.back());
  } while (std::ssize(runs) < min_runs || seconds < min_seconds);
  response["output"] = encode(job.output(results));
  for (const std::int64_t nanoseconds : runs) timings.push_back(timing("evaluate", nanoseconds));
  response["timings"] = std::move(timings);
}

Json respond(const Modules& modules, const std::string& line) {
  Json response{{"id", nullptr}};
  try {
    const Json parsed = Json::parse(line);
    const Field message(parsed);
    response["id"] = message["id"].integer(-kLargestId, kLargestId);
    const std::string kind = message["kind"].text();
    if (kind == "start") {
      response["tool"] = "cotan";
      response["config"] = {{"threads", ct::thread_count()}};
    } else if (kind == "define") {
      choose(modules, message["module"]);
      response["success"] = true;
    } else if (kind == "evaluate") {
      evaluate(modules, message, response);
      response["success"] = true;
    }
  } catch (const std::exception& error) {
    response["success"] = false;
    response["error"] = error.what();
  }
  return response;
}

}  // namespace

void serve(const Modules& modules, std::istream& messages, std::ostream& responses) {
  for (std::string line; responses && std::getline(messages, line);) {
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    // An error may quote bytes that are not UTF-8.
    responses << respond(modules, line).dump(-1, ' ', false, Json::error_handler_t::replace) << '\n'
              << std::flush;
  }
}

}  // namespace gradbench
