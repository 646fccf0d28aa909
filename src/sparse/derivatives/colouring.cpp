#include "sparse/derivatives/colouring.hpp"

#include <algorithm>
#include <bit>
#include <functional>
#include <limits>
#include <numeric>
#include <optional>

namespace cotan::detail {
namespace {

using Colours = std::vector<std::int32_t>;
constexpr std::int32_t kNone = Directions::kNone;
constexpr int64_t kUnlimited = std::numeric_limits<std::int32_t>::max();

std::int32_t count_of(const Colours& colours) {
  return colours.empty() ? 0 : std::ranges::max(colours) + 1;
}

int64_t longest_row(const Adjacency& a) {
  int64_t longest = 0;
  for (int64_t i = 0; i < a.rows(); ++i) longest = std::max(longest, std::ssize(a.row(i)));
  return longest;
}

template <class Test>
Adjacency entries_where(const Adjacency& a, const Test& is_kept) {
  Adjacency part{a.columns};
  for (int64_t i = 0; i < a.rows(); ++i) {
    for (const std::int32_t j : a.row(i)) {
      if (is_kept(i, j)) part.indices.push_back(j);
    }
    part.end_row();
  }
  return part;
}

// Gives each row the first colour that no earlier row has in any of its columns; nothing if that
// takes more than `most`. A pass hands out 64 colours, with one word of flags for each column.
std::optional<Colours> first_fit(const Adjacency& a, int64_t most = kUnlimited) {
  constexpr int kBits = 64;
  constexpr std::uint64_t kAll = ~std::uint64_t{0};
  Colours colours(a.rows(), kNone);
  std::vector<std::int32_t> waiting(a.rows());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::vector<std::uint64_t> taken(a.columns);
  for (std::int32_t base = 0; !waiting.empty(); base += kBits) {
    std::ranges::fill(taken, 0);
    std::size_t left = 0;
    for (const std::int32_t i : waiting) {
      const auto row = a.row(i);
      std::uint64_t used = 0;
      for (std::size_t k = 0; k < row.size() && used != kAll; ++k) used |= taken[row[k]];
      if (used == kAll) {
        waiting[left++] = i;
      } else if (!row.empty()) {
        const int bit = std::countr_one(used);
        if (base + bit >= most) return std::nullopt;
        colours[i] = base + bit;
        for (const std::int32_t j : row) taken[j] |= std::uint64_t{1} << bit;
      }
    }
    waiting.resize(left);
  }
  return colours;
}

// Takes the colours as a block of its own, and gives them under their new numbers.
std::span<const std::int32_t> add_block(Directions& directions, Colours colours) {
  const std::int32_t first = std::exchange(directions.count, directions.count + count_of(colours));
  for (std::int32_t& colour : colours) colour += colour == kNone ? 0 : first;
  return directions.blocks.emplace_back(std::move(colours));
}

// Sets source(i, j) for the entries of a block of the pattern.
template <class Source>
void set_sources(Colouring& result, const Adjacency& pattern, const Adjacency& block,
                 const Source& source) {
  for (int64_t i = 0; i < block.rows(); ++i) {
    int64_t place = pattern.starts[i];
    for (const std::int32_t j : block.row(i)) {
      while (pattern.indices[place] != j) ++place;
      result.sources[place] = source(i, j);
    }
  }
}

// The lengths at which to try a cut between short and long rows: the greatest below each power
// of 2.
std::vector<int64_t> cuts_among_rows(const Adjacency& a) {
  std::vector<int64_t> cuts(64);
  for (int64_t i = 0; i < a.rows(); ++i) {
    int64_t& cut = cuts[std::bit_width(a.row(i).size())];
    cut = std::max(cut, std::ssize(a.row(i)));
  }
  std::erase(cuts, 0);
  if (!cuts.empty()) cuts.pop_back();
  return cuts;
}

// ---- Jacobians

// A reverse direction costs more than a forward one, and a second mode costs a second program.
constexpr double kReverseCost = 1.5;

struct Cut {
  int64_t longest_short = 0;
  double colours;  // at least
};

// The best way to give the long rows to one mode and the others to the other, if any beats `best`.
Cut best_cut(const Adjacency& a, Cut best) {
  best.longest_short = 0;
  for (const int64_t cut : cuts_among_rows(a)) {
    if (static_cast<double>(cut + 1) >= best.colours) break;
    std::vector<std::int32_t> crossings(a.columns);
    for (int64_t i = 0; i < a.rows(); ++i) {
      if (std::ssize(a.row(i)) <= cut) continue;
      for (const std::int32_t j : a.row(i)) ++crossings[j];
    }
    const auto colours = static_cast<double>(cut + std::ranges::max(crossings));
    if (colours < best.colours) best = {cut, colours};
  }
  return best;
}

void colour_block(Colouring& result, const Adjacency& pattern, const Adjacency& block) {
  if (block.entries() == 0) return;
  const Adjacency columns = transposed(block);
  // No colouring of the columns has fewer colours than a row has entries, and the other way round.
  const auto least_forward = static_cast<double>(longest_row(block)),
             least_reverse = static_cast<double>(longest_row(columns));

  const Cut of_rows = best_cut(block, {0, std::min(least_forward, least_reverse) / kReverseCost}),
            of_columns = best_cut(columns, of_rows);
  if (of_rows.longest_short > 0 || of_columns.longest_short > 0) {
    const auto is_long = [&](int64_t i, int64_t j) {
      return of_columns.longest_short > 0 ? std::ssize(columns.row(j)) > of_columns.longest_short
                                          : std::ssize(block.row(i)) > of_rows.longest_short;
    };
    colour_block(result, pattern, entries_where(block, is_long));
    colour_block(result, pattern, entries_where(block, std::not_fn(is_long)));
    return;
  }

  bool is_forward = least_forward <= kReverseCost * least_reverse;
  Colours colours = *first_fit(is_forward ? columns : block);
  const double to_beat = count_of(colours) * (is_forward ? 1 / kReverseCost : kReverseCost);
  if ((is_forward ? least_reverse : least_forward) < to_beat) {
    if (auto other = first_fit(is_forward ? block : columns, static_cast<int64_t>(to_beat))) {
      colours = std::move(*other);
      is_forward = !is_forward;
    }
  }
  const auto own = add_block(is_forward ? result.forward : result.reverse, std::move(colours));
  set_sources(result, pattern, block,
              [&](int64_t i, int64_t j) { return is_forward ? own[j] : ~own[i]; });
}

// ---- Hessians

// For each entry (i, j) of a symmetric pattern, the place of (j, i).
std::vector<int64_t> mirror_places(const Adjacency& a) {
  std::vector<int64_t> next = a.starts, mirror;
  mirror.reserve(a.entries());
  for (const std::int32_t j : a.indices) mirror.push_back(next[j]++);
  return mirror;
}

// Algorithm 4.1 of Gebremedhin, Manne and Pothen, "What color is your Jacobian?", with a flag on
// each edge in place of its innermost loop. Nothing if it takes more than `most` colours.
std::optional<Colours> star_colouring(const Adjacency& a, int64_t most) {
  const std::vector<int64_t> mirror = mirror_places(a);
  Colours colours(a.rows(), kNone);
  std::vector<int64_t> forbidden_for(most, -1);
  // For the entry (w, x): whether x has another neighbour with the colour of w.
  std::vector<std::uint8_t> has_twin(a.entries());
  for (int64_t v = 0; v < a.rows(); ++v) {
    if (a.row(v).empty()) continue;
    for (const std::int32_t w : a.row(v)) {
      if (w == v) continue;
      if (colours[w] != kNone) forbidden_for[colours[w]] = v;
      for (int64_t k = a.starts[w]; k < a.starts[w + 1] && a.indices[k] < v; ++k) {
        if (colours[w] == kNone || has_twin[k] != 0) forbidden_for[colours[a.indices[k]]] = v;
      }
    }
    const auto free = std::ranges::find_if(forbidden_for, [&](int64_t by) { return by != v; });
    if (free == forbidden_for.end()) return std::nullopt;
    colours[v] = static_cast<std::int32_t>(free - forbidden_for.begin());
    for (int64_t edge = a.starts[v]; edge < a.starts[v + 1] && a.indices[edge] < v; ++edge) {
      const std::int32_t w = a.indices[edge];
      for (int64_t k = a.starts[w]; a.indices[k] < v; ++k) {
        if (colours[a.indices[k]] == colours[v]) has_twin[mirror[k]] = has_twin[edge] = 1;
      }
    }
  }
  return colours;
}

// The length beyond which rows are better taken apart, as whole columns.
int64_t longest_ordinary_row(const Adjacency& a) {
  const int64_t longest = longest_row(a);
  int64_t best = longest, fewest = longest / 2;
  for (const int64_t cut : cuts_among_rows(a)) {
    constexpr int64_t kLeastGap = 4;
    if (cut * kLeastGap > longest) break;
    int64_t most_long = 0, most_short = 0;
    for (int64_t i = 0; i < a.rows(); ++i) {
      const int64_t size = std::ssize(a.row(i)),
                    hubs = std::ranges::count_if(
                        a.row(i), [&](auto j) { return std::ssize(a.row(j)) > cut; });
      most_long = std::max(most_long, hubs);
      if (size <= cut) most_short = std::max(most_short, size - hubs);
    }
    if (most_long + most_short <= fewest) {
      fewest = most_long + most_short;
      best = cut;
    }
  }
  return best;
}

void colour_symmetric_block(Colouring& result, const Adjacency& pattern, const Adjacency& block) {
  Colours colours = *first_fit(block);
  // A star colouring looks at every path of two edges.
  double paths = 0;
  for (int64_t i = 0; i < block.rows(); ++i)
    paths += static_cast<double>(block.row(i).size() * block.row(i).size());
  constexpr double kPathsPerEntry = 64, kAlwaysAffordable = 1e7;
  if (count_of(colours) > 1 &&
      paths <= kPathsPerEntry * static_cast<double>(block.entries()) + kAlwaysAffordable) {
    if (auto star = star_colouring(block, count_of(colours) - 1)) colours = std::move(*star);
  }
  const auto own = add_block(result.forward, std::move(colours));
  std::vector<std::int32_t> uses(result.forward.count);
  int64_t counted = -1;
  set_sources(result, pattern, block, [&](int64_t i, int64_t j) {
    if (std::exchange(counted, i) != i) {
      for (const std::int32_t k : block.row(i)) uses[own[k]] = 0;
      for (const std::int32_t k : block.row(i)) ++uses[own[k]];
    }
    return uses[own[j]] == 1 ? own[j] : ~own[i];
  });
}

}  // namespace

Colouring colour_general(const Adjacency& pattern) {
  Colouring result{{}, {}, Colours(pattern.entries())};
  colour_block(result, pattern, pattern);
  return result;
}

std::optional<Directions> colour_columns(const Adjacency& pattern, int64_t most) {
  std::optional<Colours> colours = first_fit(transposed(pattern), most);
  if (!colours) return std::nullopt;
  Directions directions;
  add_block(directions, std::move(*colours));
  return directions;
}

Colouring colour_symmetric(const Adjacency& pattern) {
  Colouring result{{}, {}, Colours(pattern.entries())};
  const int64_t cut = longest_ordinary_row(pattern);
  const auto is_hub = [&](int64_t i) { return std::ssize(pattern.row(i)) > cut; };
  if (cut == longest_row(pattern)) {
    colour_symmetric_block(result, pattern, pattern);
  } else {
    const Adjacency hubs = entries_where(pattern, [&](int64_t i, int64_t) { return is_hub(i); });
    const auto own = add_block(result.forward, *first_fit(hubs));
    set_sources(result, pattern, pattern,
                [&](int64_t i, int64_t j) { return is_hub(j) ? own[j] : ~own[i]; });
    colour_symmetric_block(result, pattern, entries_where(pattern, [&](int64_t i, int64_t j) {
                             return !is_hub(i) && !is_hub(j);
                           }));
  }
  // Where both are to be had, they may differ in their rounding.
  const std::vector<int64_t> mirror = mirror_places(pattern);
  for (int64_t k = 0; k < pattern.entries(); ++k) {
    if (mirror[k] < k) result.sources[k] = ~result.sources[mirror[k]];
  }
  return result;
}

}  // namespace cotan::detail
