// Any subscripts and shapes give a network or a ShapeError.

#include <algorithm>

#include "ops/einsum/network.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cotan;
  // What follows a ';' spoils the shapes, which otherwise fit the subscripts.
  const std::uint8_t *end = data + size, *next = std::find(data, end, ';');
  const std::vector<char> text(data, next);  // with no byte to spare behind it
  const auto spoiler = [&] { return end - next > 1 ? *++next & 3 : 0; };
  try {
    const detail::Subscripts subscripts = detail::parse_subscripts({text.data(), text.size()});
    std::vector<Shape> shapes(spoiler());
    for (const std::vector<int>& term : subscripts.labels.inputs) {
      Shape& shape = shapes.emplace_back();
      for (auto axes = term.size() ^ spoiler(); axes > 0; --axes) shape.push_back(2 ^ spoiler());
    }
    const detail::Network network = detail::bind_shapes(subscripts, shapes);
    network.spell(network.output);
  } catch (const ShapeError&) {
    return 0;
  }
  return 0;
}
