#include "devices/gpu/loop_source.hpp"

#include <algorithm>

#include "devices/gpu/functions.hpp"

namespace cotan::detail::gpu {
namespace {

using std::string;

// A thread takes WIDTH neighbours along axis 0 at a time, of which the first `count` exist.
constexpr std::string_view kAccess = R"(
struct Extent { i64 count; u32 multiplier, shift; };
struct Pattern { i64 strides[AXES], part_stride; };
struct Box { i64 low[AXES], high[AXES]; };
struct Table {
  i64 kept, terms, chunk, parts, along, spacing, run;
  Extent extents[AXES];
  char* data[STREAMS];
  Pattern patterns[PATTERNS];
  BOXES
};
#undef BOXES
template <class T> struct alignas(WIDTH * sizeof(T)) Pack { T at[WIDTH]; };
struct Span { int first, last; };

template <int FIRST, int LAST> DEVICE void locate(const Table& t, Index n, Index* at) {
  UNROLL for (int k = FIRST; k < LAST; ++k) {
    const Extent e = t.extents[k];
    const Index rest = k + 1 == LAST ? 0 : sizeof n == 8 ? Index(n / e.count)
        : Index((u32(u64(u32(n)) * e.multiplier >> 32) + u32(n)) >> e.shift);
    at[k] = (n - rest * Index(e.count)) * (k == 0 ? WIDTH : 1);
    n = rest;
  }
}
DEVICE Index offset_of(const Pattern& pattern, const Index* at) {
  Index offset = 0;
  UNROLL for (int k = 0; k < AXES; ++k) offset += at[k] * Index(pattern.strides[k]);
  return offset;
}
DEVICE Span inside(const Box& box, const Index* at, int count) {
  bool all = true;
  UNROLL for (int k = 1; k < AXES; ++k) all &= at[k] >= box.low[k] && at[k] < box.high[k];
  const auto clamped = [&](i64 edge) { return int(max<i64>(0, min<i64>(edge - at[0], count))); };
  return {clamped(box.low[0]), all ? clamped(box.high[0]) : 0};
}
template <class T> DEVICE Pack<T> load_stepped(const T* x, i64 step, Span span) {
  Pack<T> pack;
  UNROLL for (int w = 0; w < WIDTH; ++w)
    pack.at[w] = w >= span.first && w < span.last ? x[w * Index(step)] : T(0);
  return pack;
}
template <class T> DEVICE Pack<T> load_packed(const T* x, i64, Span span) {
  if (span.last < WIDTH) return load_stepped(x, 1, span);
  return *reinterpret_cast<const Pack<T>*>(x);
}
template <class T> DEVICE Pack<T> load_repeated(const T* x, i64, Span) {
  return load_stepped(x, 0, {0, WIDTH});
}
template <class T> DEVICE void store(T* x, Pack<T> pack, Span span) {
  if (span.first == 0 && span.last == WIDTH) {
    *reinterpret_cast<Pack<T>*>(x) = pack;
  } else {
    UNROLL for (int w = 0; w < WIDTH; ++w) if (w >= span.first && w < span.last) x[w] = pack.at[w];
  }
}
)";

constexpr std::string_view kMap = R"(
KERNEL(Table t) {
  FOR_GRID(point, t.kept) {
    Index at[AXES];
    locate<0, AXES>(t, Index(point), at);
    Totals none;
    visit(t, at, none);
  }
})";

// `along` threads, `spacing` apart, share one result. Both are powers of two.
constexpr std::string_view kJoin = R"(
DEVICE void* thread_slots() {
  SHARED c128 slots[256];
  return slots;
}
template <class T, class F> DEVICE T joined(const Table& t, T x, F combine) {
  const int first = int(t.spacing), last = int(t.spacing * t.along), step = max(first, warp_size());
  x = lanes_reduce(x, combine, first, min(last, warp_size()));
  if (step >= last) return x;
  T* const slots = static_cast<T*>(thread_slots());
  slots[thread_index()] = x;
  barrier();
  const int leader = thread_index() & ~(last - step);
  x = slots[leader];
  for (int i = step; i < last; i += step) x = combine(x, slots[leader + i]);
  barrier();
  return x;
}
)";

constexpr std::string_view kReduce = R"(
KERNEL(Table t) {
  const int along = int(t.along), across = thread_count() / along;
  const int turn = thread_index() / int(t.spacing) % along;
  const int seat = t.spacing == 1 ? thread_index() / along : thread_index() % across;
  const i64 groups = (t.kept + across - 1) / across;
  FOR_BLOCKS(block, groups * t.parts) {
    const i64 part = block / groups, point = block % groups * across + seat;
    const Index end = Index(min(t.terms, (part + 1) * t.chunk));
    Index at[AXES] = {};
    Totals totals;
    if (point < t.kept) {
      locate<REDUCED, AXES>(t, Index(point), at);
      UNROLL_BY(TURNS) for (Index term = Index(part * t.chunk) + turn; term < end; term += along) {
        locate<0, REDUCED>(t, term, at);
        visit(t, at, totals);
      }
    }
    finish(t, at, totals, part, point < t.kept && turn == 0);
  }
})";

string literal(const Term& term) {
  return text(type_name(term.dtype), is_inexact(term.dtype) ? "(bit_cast<f64>(0x" : "(i64(0x",
              std::hex, static_cast<std::uint64_t>(term.number), "ULL))");
}

string identity_of(const Stream& stream) {
  if (stream.fn == ReduceFn::sum || stream.fn == ReduceFn::prod)
    return stream.fn == ReduceFn::sum ? "0" : "1";
  const bool lowest = stream.fn == ReduceFn::max;
  if (stream.dtype == DType::boolean) return lowest ? "false" : "true";
  if (is_inexact(stream.dtype)) return lowest ? "-infinity<f32>()" : "infinity<f32>()";
  return text(lowest ? "~" : "",
              stream.dtype == DType::i32 ? "0x7fffffff" : "0x7fffffffffffffffLL");
}

// In the text, term 7 is v7. Stream 3 has the values s3, the span n3, and the total r3.
class PassWriter {
 public:
  PassWriter(const LoopKernel& pass, const LoopForm& form) : pass_(pass), form_(form) {
    for (int s = 0; s < length(pass.streams); ++s) add_stream(s);
    for (int t = 0; t < length(pass.terms); ++t) body_ += "    " + statement(t) + ";\n";
  }

  // Every load comes before the first store, so an output may take an input's memory.
  string code() const {
    constexpr std::size_t kMostUnrolledTerms = 24;
    string code = text(
        "using Index = ", form_.wide_index ? "i64" : "i32", ";\nconstexpr int AXES = ", form_.axes,
        ", REDUCED = ", form_.reduced, ", WIDTH = ", form_.width,
        ", STREAMS = ", form_.ports.size(), ", PATTERNS = ", form_.patterns,
        ", TURNS = ", !form_.wide_index && pass_.terms.size() <= kMostUnrolledTerms ? 4 : 1,
        ";\n#define BOXES ", form_.boxes > 0 ? text("Box boxes[", form_.boxes, "];") : "", kAccess);
    code += "struct Totals {\n" + totals_ +
            "};\nDEVICE void visit(const Table& t, const Index* at, Totals& totals) {\n"
            "  const int count = WIDTH == 1 ? 1 : int(min<i64>(WIDTH, t.run - at[0]));\n" +
            loads_ + "  UNROLL for (int w = 0; w < WIDTH; ++w) {\n" + body_ + "  }\n" + stores_ +
            "}\n";
    if (form_.reduced == 0) return code.append(kMap);
    return text(code, kJoin,
                "DEVICE void finish(const Table& t, const Index* at, Totals& totals, i64 part, "
                "bool writes) {\n",
                finish_, "}\n", kReduce);
  }

 private:
  void add_stream(int s) {
    static constexpr const char* kLoads[] = {"load_stepped", "load_packed", "load_repeated"};
    const Stream& stream = pass_.streams[s];
    const LoopForm::Port& port = form_.ports[s];
    const string type = type_name(stream.dtype), pattern = text("t.patterns[", port.pattern, ']');
    const string address =
        text("reinterpret_cast<", type, "*>(t.data[", s, "]) + offset_of(", pattern, ", at)");
    if (stream.kind == Stream::Kind::reduce) {
      totals_ += text("  ", type, " r", s, " = ", type, '(', identity_of(stream), ");\n");
      finish_ +=
          text("  const ", type, " r", s, " = joined(t, totals.r", s, ", [](", type, " a, ", type,
               " b) { return ", function_name(combiner(stream.fn)), "(a, b); });\n",
               "  if (writes) (", address, ")[part * ", pattern, ".part_stride] = r", s, ";\n");
      return;
    }
    loads_ += text("  const Span n", s, " = ",
                   port.box < 0 ? "{0, count}" : text("inside(t.boxes[", port.box, "], at, count)"),
                   ";\n");
    if (stream.kind == Stream::Kind::read) {
      loads_ += text("  const Pack<", type, "> s", s, " = ", kLoads[static_cast<int>(port.access)],
                     '(', address, ", ", pattern, ".strides[0], n", s, ");\n");
    } else if (stream.kind == Stream::Kind::write) {
      loads_ += text("  Pack<", type, "> s", s, ";\n");
      stores_ += text("  store(", address, ", s", s, ", n", s, ");\n");
    }
  }

  string value(const Term& term) const {
    string operands;
    for (const int operand : term.operands)
      operands += text(operands.empty() ? "v" : ", v", operand);
    switch (term.kind) {
      case Term::Kind::literal: return literal(term);
      case Term::Kind::map: return text(function_name(term.fn), '(', operands, ')');
      case Term::Kind::convert:
        return text("converted<", type_name(term.dtype), ">(", operands, ')');
      default:
        return pass_.streams[term.place].kind == Stream::Kind::read
                   ? text('s', term.place, ".at[w]")
                   : text("w >= n", term.place, ".first && w < n", term.place, ".last");
    }
  }

  string statement(int t) const {
    const Term& term = pass_.terms[t];
    if (term.kind != Term::Kind::store)
      return text("const ", type_name(term.dtype), " v", t, " = ", value(term));
    const Stream& stream = pass_.streams[term.place];
    if (stream.kind == Stream::Kind::write)
      return text('s', term.place, ".at[w] = v", term.operands[0]);
    return text("if (w < count) totals.r", term.place, " = ", function_name(combiner(stream.fn)),
                "(totals.r", term.place, ", v", term.operands[0], ')');
  }

  const LoopKernel& pass_;
  const LoopForm& form_;
  string totals_, loads_, body_, stores_, finish_;
};

}  // namespace

Source loop_source(const LoopKernel& pass, const LoopForm& form) {
  const bool computes = std::ranges::any_of(pass.terms, [](const Term& term) {
    return term.kind == Term::Kind::map || term.kind == Term::Kind::convert;
  });
  return {.name = form.reduced > 0 ? "reduce" : "map",
          .text = PassWriter(pass, form).code(),
          .uses_functions = computes};
}

string loop_key(const LoopKernel& pass, const LoopForm& form) {
  string key;
  const auto put = [&](auto... fields) {
    (key.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
  };
  put(form.axes, form.reduced, form.width, form.wide_index, length(form.ports));
  for (int s = 0; s < length(form.ports); ++s) {
    const Stream& stream = pass.streams[s];
    const auto [access, pattern, box] = form.ports[s];
    put(stream.kind, stream.dtype, stream.fn, access, pattern, box);
  }
  for (const Term& term : pass.terms) {
    put(term.kind, term.dtype, term.fn, term.place, term.number, length(term.operands));
    for (const int operand : term.operands) put(operand);
  }
  return key;
}

}  // namespace cotan::detail::gpu
