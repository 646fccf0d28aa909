// What a plan tells its user.

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "core/node.hpp"
#include "ops/einsum/plan.hpp"

namespace cotan {

using detail::Contraction;

std::string detail::bytes_text(double bytes) {
  constexpr const char* kUnits[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  int unit = 0;
  for (; bytes >= 1024 && unit + 1 < length(kUnits); ++unit) bytes /= 1024;
  return text(std::setprecision(4), bytes, " ", kUnits[unit]);
}

ContractionOrder EinsumPlan::order() const {
  detail::Merges merges;
  for (const Contraction::Step& step : Contraction::of(*this).steps)
    merges.push_back(step.operands);
  return detail::order_of(merges);
}
double EinsumPlan::flops() const { return Contraction::of(*this).flops; }
double EinsumPlan::peak_bytes(DType dtype) const {
  return Contraction::of(*this).peak_size * static_cast<double>(detail::item_size(dtype));
}
double EinsumPlan::largest_size() const { return Contraction::of(*this).largest_size; }
Shape EinsumPlan::result_shape() const { return Contraction::of(*this).result_shape; }

COTAN_EXPORT std::ostream& operator<<(std::ostream& out, const EinsumPlan& plan) {
  const Contraction& contraction = Contraction::of(plan);
  const detail::Network& network = contraction.network;
  std::ostringstream table;  // keeps the caller's format flags as they are
  table.exceptions(std::ios::badbit);
  table << "einsum ";
  for (std::size_t i = 0; i < network.inputs.size(); ++i) {
    table << (i == 0 ? "" : ",") << network.spell(network.inputs[i]);
  }
  table << "->" << network.spell(network.output) << "\n"
        << plan.flops() << " flops, largest tensor " << plan.largest_size()
        << " elements, peak memory " << detail::bytes_text(plan.peak_bytes()) << " in f64\n";

  const auto row = [&](const auto& pair, const auto& flops, const auto& size, const auto& labels) {
    table << std::left << std::setw(10) << pair << std::right << std::setw(13) << flops
          << std::setw(13) << size << "  " << labels << "\n";
  };
  const ContractionOrder order = plan.order();
  if (!order.empty()) row("positions", "flops", "size", "step");
  const auto spell = [&](std::size_t tensor) { return network.spell(contraction.labels[tensor]); };
  for (std::size_t i = 0; i < order.size(); ++i) {
    const Contraction::Step& step = contraction.steps[i];
    row(detail::text(order[i][0], ", ", order[i][1]), step.flops, step.size,
        spell(step.operands[0]) + "," + spell(step.operands[1]) + "->" +
            spell(network.inputs.size() + i));
  }
  return out << table.str();
}

}  // namespace cotan
