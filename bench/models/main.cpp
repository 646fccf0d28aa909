// cotan's side of compare.py. Its arguments are a mode, a Size and perhaps cuda or hip. The modes
// are eager, compiled, eager_memory, compiled_memory, floor, flops, and profile, which shows a
// compiled model's steps.
#include <malloc.h>

#include <fstream>

#include "all.hpp"
#include "worker.hpp"

namespace models {
namespace {

Problem problem_named(const std::string& name, Size size) {
  Models all = all_models();
  if (!all.contains(name)) throw std::invalid_argument("there is no model named " + name);
  return all[name](size);
}

template <class F>
Call call_of(const F& both, const Tensors& start) {
  return [=](bool with_norm) {
    const auto [value, gradient] = both(start);
    double squares = 0;
    if (with_norm) {
      for (In part : gradient) squares += sum(square(part.astype(DType::f64))).item();
    }
    return Outcome{value.item(), std::sqrt(squares)};
  };
}

double status_megabytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != field;) continue;
  double kilobytes = 0;
  status >> kilobytes;
  return kilobytes / 1024;
}

void release_free_memory() {
  set_memory_cache_limit(0);
  set_memory_cache_limit(std::size_t{1} << 30);
  malloc_trim(0);
}

/// How far three calls raise the resident memory, pools included and machine code left out. Of a
/// first call, which may compile, only what it keeps is counted.
double peak_megabytes(const Call& call) {
  release_free_memory();
  const double before = status_megabytes("RssAnon:");
  call(false);
  release_free_memory();
  std::ofstream("/proc/self/clear_refs") << 5;
  for (int i = 0; i < 3; ++i) call(false);
  return status_megabytes("VmHWM:") - status_megabytes("RssFile:") - before;
}

void run(const std::string& mode, Size size) {
  const auto prepare = [&](const std::string& name) {
    const Problem problem = problem_named(name, size);
    const auto both = value_and_grad(problem.f);
    return mode.starts_with("compiled") ? call_of(compile(both), problem.start)
                                        : call_of(both, problem.start);
  };
  if (mode == "eager" || mode == "compiled") return serve(prepare);
  for (std::string name; std::getline(std::cin, name); std::fflush(stdout)) {
    if (mode.ends_with("_memory")) {
      std::printf("{\"mb\": %g}\n", peak_megabytes(prepare(name)));
    } else if (mode == "profile") {
      const Problem problem = problem_named(name, size);
      const auto both = compile(value_and_grad(problem.f));
      median_seconds([&] { static_cast<void>(both(problem.start)); });
      std::cout << both.program(problem.start) << both.source(problem.start)
                << both.profile(problem.start) << '\n';
    } else {
      const Work work = problem_named(name, size).work;
      std::printf("{\"ms\": %g, \"flops\": %g}\n", mode == "floor" ? 1e3 * floor_seconds(work) : 0,
                  work.all_flops());
    }
  }
}

}  // namespace
}  // namespace models

int main(int argc, char** argv) try {
  using cotan::Device;
  const std::map<std::string_view, Device> devices{
      {"cpu", Device::cpu()}, {"cuda", Device::cuda()}, {"hip", Device::hip()}};
  if (argc != 3 && (argc != 4 || !devices.contains(argv[3])))
    throw std::invalid_argument("this program is run by compare.py");
  const cotan::DeviceScope scope(devices.at(argc == 4 ? argv[3] : "cpu"));
  models::run(argv[1], {std::stod(argv[2])});
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
