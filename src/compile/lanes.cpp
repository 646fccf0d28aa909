#include "compile/lanes.hpp"

#include <algorithm>

namespace cotan::detail {

using Kind = Term::Kind;

Elements gathered(const Elements& x, const Dims& positions) {
  Elements list;
  for (const int64_t position : positions) list.push_back(x[position]);
  return list;
}

std::vector<LaneBuilder::Group> LaneBuilder::groups_of(const Elements& x) const {
  std::vector<Group> groups;
  for (std::size_t first = 0; first < x.size(); first += lanes_)
    groups.push_back(Group(x).subspan(first, std::min(lanes_, x.size() - first)));
  return groups;
}

int LaneBuilder::term_of(const Element& x) {
  if (x.term >= 0) return x.term;
  return add({.kind = Kind::load_one, .dtype = x.dtype, .place = x.place, .number = x.position});
}

int LaneBuilder::pack(Group group, bool exact) {
  const Element& first = group[0];
  bool same = true, in_order = true;
  for (int i = 0; i < length(group); ++i) {
    same &= group[i] == first;
    in_order &= group[i] == Element{first.dtype, first.term, first.place, first.position + i};
  }
  const bool full = group.size() == lanes_;
  if (same && (first.term < 0 || is_uniform(first.term))) return term_of(first);
  if (in_order && first.term < 0 && full)
    return add(
        {.kind = Kind::load, .dtype = first.dtype, .place = first.place, .number = first.position});
  if (in_order && first.term >= 0 && first.position == 0 && (full || !exact)) return first.term;

  Term packed{Kind::pack, first.dtype};
  for (std::size_t lane = 0; lane < lanes_; ++lane) {
    const Element& x = group[std::min(lane, group.size() - 1)];
    packed.operands.push_back(term_of(x));
    packed.lanes.push_back(x.term < 0 ? 0 : static_cast<int>(x.position));
  }
  return add(std::move(packed));
}

void LaneBuilder::unpack(int term, std::size_t count, Elements& list) const {
  for (std::size_t lane = 0; lane < count; ++lane)
    list.push_back(
        {(*this)[term].dtype, term, -1, is_uniform(term) ? 0 : static_cast<int64_t>(lane)});
}

Elements LaneBuilder::apply(MapFn fn, const std::vector<Elements>& operands, DType result) {
  const std::size_t count = std::ranges::max(operands, {}, &Elements::size).size();
  const auto part = [&](const Elements& x, std::size_t first, std::size_t size) {
    return x.size() == 1 ? Elements(size, x[0]) : Elements(&x[first], &x[first] + size);
  };
  const auto known = [&](std::size_t i) -> std::optional<Element> {
    std::vector<int> terms;
    for (const Elements& x : operands) terms.push_back(x[x.size() == 1 ? 0 : i].term);
    // Two lanes of one term are not the same value.
    if (fn == MapFn::where) terms[1] = terms[2] = -1;
    const auto same = shortcut(fn, terms);
    if (!same) return std::nullopt;
    return part(operands[*same], i, 1)[0];
  };
  Elements list;
  const auto compute = [&](std::size_t size) {
    std::vector<int> terms;
    for (const Elements& x : operands) terms.push_back(pack(part(x, list.size(), size)));
    unpack(map(fn, std::move(terms), result), size, list);
  };
  while (list.size() < count) {
    const std::size_t first = list.size(), size = std::min(lanes_, count - first);
    std::size_t open = 0;
    for (std::size_t i = first; i < first + size; ++i) open += known(i) ? 0 : 1;
    // A mostly empty vector is not worth the shuffles that fill it.
    if (2 * open > lanes_) {
      compute(size);
      continue;
    }
    for (std::size_t i = first; i < first + size; ++i) {
      if (const auto same = known(i)) {
        list.push_back(*same);
      } else {
        compute(1);
      }
    }
  }
  return list;
}

Elements LaneBuilder::converted(const Elements& x, DType result) {
  if (x[0].dtype == result) return x;
  Elements list;
  for (const Group group : groups_of(x)) unpack(convert(pack(group), result), group.size(), list);
  return list;
}

Elements LaneBuilder::folded(MapFn fn, Elements x, std::size_t size) {
  while (x.size() > size) {
    const auto half = static_cast<std::ptrdiff_t>(x.size() / size / 2 * size);
    Elements next =
        apply(fn, {x.begin(), x.begin() + half}, {x.begin() + half, x.begin() + 2 * half});
    next.insert(next.end(), x.begin() + 2 * half, x.end());
    x = std::move(next);
  }
  return x;
}

void LaneBuilder::fail_if(const Elements& bad) {
  for (const Group group : groups_of(bad))
    add({.kind = Kind::fail_if, .operands = {pack(group, true)}});
}

void LaneBuilder::assign(const std::vector<Assignment>& assignments) {
  std::vector<Term> stores;
  for (const auto& [place, values] : assignments) {
    Term store{.kind = Kind::store, .dtype = values[0].dtype, .place = place};
    for (const Group group : groups_of(values)) {
      if (group.size() == lanes_) {
        store.operands = {pack(group)};
        stores.push_back(store);
        store.number += length(group);
        continue;
      }
      store.kind = Kind::store_one;
      for (const Element& x : group) {
        store.operands = {term_of(x)};
        store.lanes = {x.term < 0 ? 0 : static_cast<int>(x.position)};
        stores.push_back(store);
        ++store.number;
      }
    }
  }
  for (Term& store : stores) add(std::move(store));
}

}  // namespace cotan::detail
