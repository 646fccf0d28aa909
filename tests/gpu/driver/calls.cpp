#include "gpu/driver/calls.hpp"

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <mutex>

#include "core/fail.hpp"
#include "gpu/driver/card.hpp"
#include "gpu/emulator/compiler.hpp"

namespace cotan::stand_in {
namespace {

using detail::text;

struct State {
  std::recursive_mutex mutex;
  Table exported;
  std::map<std::string, int> counts;
  std::string doomed_call;
  int doomed_status = 0;
  const char* running = "a library";
};

void* find_entry(const char* name) {
  return name == machine().lacks ? nullptr : lasting<State>().exported.at(name);
}

}  // namespace

void install([[maybe_unused]] Device::Kind vendor) {
#ifdef COTAN_WITH_CUDA
  if (vendor == Device::Kind::cuda) return publish_cuda();
#endif
#ifdef COTAN_WITH_HIP
  if (vendor == Device::Kind::hip) return publish_hip();
#endif
  throw UnsupportedError("cotan was built without that vendor's headers");
}

// Every symbol of the library is an indirect function, whose address dlsym asks of find_entry. So
// the library itself is tiny, and the stand-ins stay in the test's program, with the emulator.
void publish(const std::string& file, const Table& entries) {
  std::string source = "#pragma GCC visibility push(default)\nextern \"C\" {\n";
  source += "void* (*find_entry)(const char*);\n";
  for (const auto& [name, function] : entries) {
    lasting<State>().exported[name] = function;
    source += text("void* find_", name, "() { return find_entry(\"", name, "\"); }\nvoid ", name,
                   "() __attribute__((ifunc(\"find_", name, "\")));\n");
  }
  void* library =
      emulator::load_library(emulator::build_library(source + "}\n", {"-Wl,-soname," + file}));
  *static_cast<decltype(&find_entry)*>(dlsym(library, "find_entry")) = find_entry;
  if (dlopen(file.c_str(), RTLD_NOW | RTLD_NOLOAD) != library)
    detail::fail<Error>(file, " was loaded before its stand-in");
}

void require(bool is_kept, int status, std::string_view rule) {
  if (is_kept) return;
  ADD_FAILURE() << lasting<State>().running << " requires that " << rule;
  throw Refusal{status};
}

std::string documented_name(const std::string& symbol) {
  return symbol.substr(0, std::min(symbol.find("_v"), symbol.find("R0")));
}

int run_call(const char* symbol, detail::FunctionRef<void()> body) {
  const std::string name = documented_name(symbol);
  auto& state = lasting<State>();
  const std::scoped_lock lock(state.mutex);
  ++state.counts[name];
  if (state.doomed_call == name) {
    // A driver reports such a failure only once the work before it is over.
    if (state.doomed_call.ends_with("Synchronize")) Card::finish_everywhere();
    if (state.doomed_call.ends_with("EndCapture")) Card::abandon_captures();
    state.doomed_call.clear();
    return state.doomed_status;
  }
  state.running = symbol;
  try {
    body();
    return 0;
  } catch (const Refusal& refusal) {
    return refusal.status;
  }
}

Machine& machine() { return lasting<Machine>(); }

void fail_next(const std::string& call, int status) {
  lasting<State>().doomed_call = call;
  lasting<State>().doomed_status = status;
}

bool withdraw_failure() { return !std::exchange(lasting<State>().doomed_call, {}).empty(); }

int calls_of(const std::string& call) { return lasting<State>().counts[call]; }

}  // namespace cotan::stand_in
