#include "devices/codegen/generator.hpp"

#include <algorithm>
#include <set>

#include "devices/codegen/expressions.hpp"

namespace cotan::detail::codegen {
namespace {

using Kind = Term::Kind;
using std::string;

constexpr const char* kParameters =
    "(char* const* restrict p, char* restrict s, const Map* restrict table";

string typed(DType dtype, const string& bytes) {
  return '(' + Expressions::element_type(dtype) + "*)(" + bytes + ')';
}

string table_call(int entry, const string& count, const string& result,
                  std::vector<string> operands) {
  operands.resize(3, "0");
  return text("table[", entry, "](", count, ", ", result, ", ", operands[0], ", ", operands[1],
              ", ", operands[2], ", 0);\n");
}

// The library's functions are fast on whole blocks, so the body is cut into stages, each one loop,
// with the calls between them. What a later stage needs waits in a local array.
class LoopWriter {
 public:
  LoopWriter(const Dialect& dialect, const std::vector<Term>& terms)
      : terms_(terms), lanes_(lanes_for(dialect, terms)), c_(dialect, lanes_, terms) {
    // Stages count down to 0, which has the stores; so an output may take an input's memory.
    for (int t = length(terms) - 1; t >= 0; --t) {
      for (const int operand : terms[t].operands)
        stage_[operand] = std::max(stage_[operand], stage_[t] + (is_call(t) ? 1 : 0));
    }
    for (int t = 0; t < length(terms); ++t) {
      if (is_call(t)) keep(t);
      for (const int operand : terms[t].operands) {
        if (is_call(t) || (stage_[operand] != stage_[t] && !terms[operand].operands.empty()))
          keep(operand);
      }
    }
  }

  string code() const {
    string code =
        text("ENTRY void @", kParameters, ", i64 n, i64 rows, const i64* restrict down) {\n");
    for (int t = 0; t < length(terms_); ++t) {
      if (terms_[t].kind == Kind::literal) code += "  " + c_.definition(t, c_.value(terms_[t]));
    }
    for (int stage = std::ranges::max(stage_); stage >= 0; --stage)
      code += calls_before(stage) + loop(stage);
    return code + "}\n";
  }

  int64_t local_bytes() const { return local_bytes_; }

 private:
  static Lanes lanes_for(const Dialect& dialect, const std::vector<Term>& terms) {
    if (std::ranges::any_of(terms, [](const Term& term) { return item_size(term.dtype) == 8; }))
      return {dialect.lanes(), DType::i64};
    return {2 * dialect.lanes(), DType::i32};
  }

  bool is_call(int t) const { return c_.table_entry(terms_[t]).has_value(); }
  void keep(int t) {
    if (kept_.try_emplace(t, local_bytes_).second) local_bytes_ += kBlockBytes;
  }
  string kept_array(int t) const { return typed(terms_[t].dtype, text("s + ", kept_.at(t))); }
  string kept_row(int t) const { return kept_array(t) + " + r * n"; }
  string row(int t) const {
    const int place = terms_[t].place;
    return place < 0 ? kept_row(t)
                     : typed(terms_[t].dtype, text("p[", place, "] + r * down[", place, ']'));
  }

  string calls_before(int stage) const {
    string code;
    for (int t = 0; t < length(terms_); ++t) {
      if (stage_[t] != stage || !is_call(t)) continue;
      std::vector<string> operands;
      for (const int operand : terms_[t].operands) operands.push_back(kept_array(operand));
      code += "  " + table_call(*c_.table_entry(terms_[t]), "n * rows", kept_array(t), operands);
    }
    return code;
  }

  string loop(int stage) const {
    string each_row, body, stores;
    std::set<int> defined;
    const auto pointer = [&](char letter, int t, const string& address) {
      each_row += text("    ", Expressions::element_type(terms_[t].dtype), "* const ", letter, t,
                       " = ", address, ";\n");
      return text(letter, t, " + i");
    };
    const auto fetch = [&](int t) {
      const Term& term = terms_[t];
      if (term.kind == Kind::literal || !defined.insert(t).second) return;
      if (term.kind == Kind::load_one) {
        each_row += "    " + c_.definition(t, c_.load_one(term.dtype, row(t)));
      } else {
        body += "      " + c_.definition(t, c_.load(term.dtype, pointer('a', t, row(t))));
      }
    };
    for (int t = 0; t < length(terms_); ++t) {
      const Term& term = terms_[t];
      if (stage_[t] != stage || is_call(t)) continue;
      std::ranges::for_each(term.operands, fetch);
      if (term.kind == Kind::store) {
        stores += "      " + c_.store(term.operands[0], pointer('a', t, row(t)));
      } else if (!term.operands.empty()) {
        defined.insert(t);
        body += "      " + c_.definition(t, c_.value(term));
      }
      if (!kept_.contains(t)) continue;
      fetch(t);
      stores += "      " + c_.store(t, pointer('b', t, kept_row(t)));
    }
    if (stores.empty()) return {};
    return text("  for (i64 r = 0, last = n - ", lanes_.count, "; r < rows; ++r) {\n", each_row,
                "    for (i64 j = 0; j < n; j += ", lanes_.count,
                ") {\n      const i64 i = j < last ? j : last;\n", body, stores, "    }\n  }\n");
  }

  const std::vector<Term>& terms_;
  const Lanes lanes_;
  const Expressions c_;
  std::vector<int> stage_ = std::vector<int>(terms_.size());
  std::map<int, int64_t> kept_;
  int64_t local_bytes_ = 0;
};

// A C compiler's time grows faster than a function's length, so straight code is cut into chunks,
// each a function. Values cross from one to another through local memory.
class RoutineWriter {
 public:
  RoutineWriter(const Dialect& dialect, const Routine& routine)
      : routine_(routine),
        terms_(routine.terms),
        lanes_{dialect.lanes(), DType::i64},
        c_(dialect, lanes_, terms_),
        local_bytes_(routine.local_bytes) {
    constexpr int kChunkTerms = 300;
    for (int t = 0, first = 0; t < length(terms_); ++t) {
      if (terms_[t].is_structure() || terms_[first].is_structure() || t - first == kChunkTerms)
        first = t;
      chunk_.push_back(first);
      for (const int operand : terms_[t].operands) {
        if (chunk_[operand] != first && terms_[operand].kind != Kind::literal &&
            kept_.try_emplace(operand, local_bytes_).second)
          local_bytes_ += 8 * int64_t{lanes_.count};
      }
    }
  }

  string code() const {
    string chunks,
        entry = text("ENTRY int @", kParameters, ") {\n  i64 c[", routine_.counters + 1, "];\n");
    std::size_t depth = 1;
    for (int t = 0; t < length(terms_); ++t) {
      if (chunk_[t] != t) continue;
      const Kind kind = terms_[t].kind;
      if (kind == Kind::otherwise || kind == Kind::end) --depth;
      entry += string(2 * depth, ' ');
      if (terms_[t].is_structure()) {
        entry += structure(terms_[t]) + '\n';
        if (kind != Kind::leave_unless && kind != Kind::end) ++depth;
      } else {
        entry += text("if (@_", t, "(c, p, s, table)) return 1;\n");
        chunks += chunk(t);
      }
    }
    return chunks + entry + "  return 0;\n}\n";
  }

  int64_t local_bytes() const { return local_bytes_; }

 private:
  string address(const Term& term) const {
    const Place& place = routine_.places[term.place];
    string bytes = place.buffer == 0 ? "s" : text("p[", place.buffer - 1, ']');
    for (const auto [counter, step] : place.moves) bytes += text(" + c[", counter, "] * ", step);
    const int64_t offset =
        place.byte_offset + term.number * static_cast<int64_t>(item_size(term.dtype));
    return typed(term.dtype, bytes + " + " + std::to_string(offset));
  }
  string kept_vector(int t) const {
    return text("*(", c_.vector_type(terms_[t].dtype), "*)(s + ", kept_.at(t), ')');
  }

  string structure(const Term& term) const {
    const string i = text("c[", term.place, ']');
    switch (term.kind) {
      case Kind::count_up:
        return text("for (", i, " = 0; ", i, " < ", term.number, "; ++", i, ") {");
      case Kind::count_down: return text("for (", i, " = ", term.number, "; ", i, "-- > 0;) {");
      case Kind::repeat: return "for (;;) {";
      case Kind::leave_unless: return "if (!*" + address(term) + ") break;";
      case Kind::when: return "if (*" + address(term) + ") {";
      case Kind::otherwise: return "} else {";
      default: return "}";
    }
  }

  string product(const Term& term) const {
    const auto factor = [&](int i) {
      return address({.kind = Kind::load, .dtype = term.dtype, .place = term.lanes[i]});
    };
    return table_call(
        kProductEntry, std::to_string(static_cast<int>(term.dtype)), address(term),
        {factor(0), factor(1),
         text("(const i64[]){", term.lanes[2], ", ", term.lanes[3], ", ", term.lanes[4], '}')});
  }

  string statement(int t) const {
    const Term& term = terms_[t];
    switch (term.kind) {
      case Kind::load: return c_.definition(t, c_.load(term.dtype, address(term)));
      case Kind::load_one: return c_.definition(t, c_.load_one(term.dtype, address(term)));
      case Kind::store: return c_.store(term.operands[0], address(term));
      case Kind::store_one: return c_.store_one(term.operands[0], term.lanes[0], address(term));
      case Kind::fail_if: return "failed |= " + c_.name(term.operands[0]) + ";\n";
      case Kind::product: return product(term);
      default: break;
    }
    const std::optional<int> entry = c_.table_entry(term);
    if (!entry) return c_.definition(t, c_.value(term));
    // Through `spare`, since a variable whose address is taken slows the compiler.
    string code;
    std::vector<string> operands;
    for (const int operand : term.operands) {
      operands.push_back(text("spare + ", operands.size() + 1));
      code += c_.store(operand, operands.back()) + "  ";
    }
    return code + table_call(*entry, std::to_string(lanes_.count), "spare", operands) + "  " +
           c_.definition(t, c_.load(term.dtype, "spare"));
  }

  string chunk(int first) const {
    const string mask = c_.vector_type(DType::boolean);
    string code =
        text("HELPER int @_", first,
             "(const i64* restrict c, char* const* restrict p, char* restrict s, const Map* "
             "restrict table) {\n  ",
             mask, " failed = {0}, spare[4] __attribute__((aligned(32)));\n");
    std::set<int> fetched;
    for (int t = first; t < length(terms_) && chunk_[t] == first; ++t) {
      for (const int operand : terms_[t].operands) {
        if (operand >= first || !fetched.insert(operand).second) continue;
        code += "  " + c_.definition(operand, kept_.contains(operand) ? kept_vector(operand)
                                                                      : c_.value(terms_[operand]));
      }
      code += "  " + statement(t);
      if (kept_.contains(t)) code += "  " + kept_vector(t) + " = " + c_.name(t) + ";\n";
    }
    return code + "  return (" + c_.any_lane("failed") + ") != 0;\n}\n";
  }

  const Routine& routine_;
  const std::vector<Term>& terms_;
  const Lanes lanes_;
  const Expressions c_;
  std::vector<int> chunk_;  // by term: the first term of its chunk
  std::map<int, int64_t> kept_;
  int64_t local_bytes_;
};

}  // namespace

Generator::Generator(const Dialect& dialect)
    : dialect_(dialect),
      source_(
          dialect.prelude() +
          "typedef void (*Map)(i64, void*, const void*, const void*, const void*, unsigned);\n") {}

Symbol Generator::add(const LoopKernel& kernel) {
  const LoopWriter writer(dialect_, kernel.terms);
  return {define(writer.code()), writer.local_bytes()};
}

Symbol Generator::add(const Routine& routine) {
  const RoutineWriter writer(dialect_, routine);
  return {define(writer.code()), writer.local_bytes()};
}

string Generator::define(string code) {
  const auto [entry, is_new] =
      functions_.try_emplace(std::move(code), text('k', functions_.size()));
  if (is_new) {
    source_ += '\n';
    for (const char c : entry->first) c == '@' ? source_ += entry->second : source_ += c;
  }
  return entry->second;
}

}  // namespace cotan::detail::codegen
