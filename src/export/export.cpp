// export_c traces a function as compile does, and then takes the compiler's own way down to the
// kernel IR. It differs in two things: all of the program becomes one kernel, since there is no
// library to call, and that is printed as standard C, with no vectors.
//
// Reading order: ir/standalone.hpp, prepare.hpp, kernels.hpp, kernel/c99_dialect.hpp, files.hpp.

#include "cotan/export.hpp"

#include <filesystem>

#include "ad/level.hpp"
#include "ad/trace.hpp"
#include "ad/traced_value.hpp"
#include "ad/watch.hpp"
#include "export/files.hpp"
#include "export/names.hpp"
#include "io/files.hpp"
#include "transforms/flow/merging.hpp"

namespace cotan {
namespace detail {
namespace {

Program traced_call(const CompiledCall& call, std::shared_ptr<const void>& result) {
  if (is_tracing()) fail<TraceError>("export_c cannot run inside a function that is being traced");
  TensorList like;
  for (const Tensor& leaf : call.leaves) like.push_back(settled(leaf));
  // Under a watcher, a trace takes in the instructions of the compiled functions that it calls.
  Watcher watcher;
  watcher.saves_memory = true;
  const OrdinaryOps ordinary;
  Trace traced = trace_with_guards(
      "export_c", [&](const TensorList& x) { return call.invoke(x, result); }, like);
  watcher.stop();
  if (!traced.captures.empty()) {
    fail<TraceError>(
        "export_c: the function captures a tensor of a transform that is still open; "
        "pass it as an argument");
  }
  return with_flows_merged(std::move(traced.program));
}

}  // namespace

CSource export_call(const std::string& name, const CompiledCall& call, const LeafMatrices& inputs,
                    void (*find_in_result)(const void* like, LeafMatrices& found)) {
  require_c_name(name);
  std::shared_ptr<const void> result;
  const Program program = traced_call(call, result);
  LeafMatrices outputs;
  find_in_result(result.get(), outputs);

  std::vector<CParameter> parameters;
  for (int k = 0; k < length(program.inputs); ++k)
    parameters.push_back({text("in", k), true, program.slots[program.inputs[k]].spec, inputs[k]});
  for (int k = 0; k < length(program.outputs); ++k) {
    parameters.push_back(
        {text("out", k), false, program.slots[program.outputs[k]].spec, outputs[k]});
  }
  return c_files(name, parameters, kernels_for_export(program));
}

}  // namespace detail

void CSource::save(const std::string& folder) const {
  detail::require_c_name(name);
  std::error_code ignored;  // a file then fails to open
  std::filesystem::create_directories(folder, ignored);
  for (const auto& [suffix, content] : {std::pair{".h", &header}, std::pair{".c", &source}}) {
    const std::filesystem::path path = std::filesystem::path(folder) / (name + suffix);
    try {
      detail::write_file(path, {*content});
    } catch (const FileError& cause) {
      detail::fail<FileError>("export_c: cannot write ", path.string(), ": ", cause.what());
    }
  }
}

}  // namespace cotan
