#include "export/files.hpp"

#include <algorithm>
#include <bit>

#include "core/fail.hpp"
#include "cotan/elementwise.hpp"
#include "cotan/structure.hpp"
#include "export/special_functions.hpp"
#include "kernel/c99_dialect.hpp"
#include "kernel/c99_functions.hpp"
#include "sparse/pattern.hpp"

namespace cotan::detail {
namespace {

using std::string;

string in_capitals(string word) {
  for (char& c : word) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  return word;
}

/// Of an array's elements. A complex number is two of them.
DType stored_dtype(DType dtype) { return is_complex(dtype) ? real_dtype(dtype) : dtype; }

const char* public_type(DType dtype) {
  switch (stored_dtype(dtype)) {
    case DType::boolean: return "bool";
    case DType::i32: return "int32_t";
    case DType::i64: return "int64_t";
    case DType::f32: return "float";
    default: return "double";
  }
}

/// The elements of a vector, as in Node::number.
std::vector<int64_t> bits_of(const Tensor& x) {
  if (!is_inexact(x.dtype())) return x.astype(DType::i64).to_vector<int64_t>();
  const Tensor parts = is_complex(x.dtype()) ? stack({real(x), imag(x)}, -1) : x;
  std::vector<int64_t> bits;
  for (const double number : parts.to_vector()) bits.push_back(std::bit_cast<int64_t>(number));
  return bits;
}

class Writer {
 public:
  Writer(const string& name, const std::vector<CParameter>& parameters)
      : name_(name), macro_(in_capitals(name)), parameters_(parameters) {}

  CSource run(const ExportedKernels& kernels) && {
    string calls;
    if (kernels.quick) {
      const string call = add(*kernels.quick, "cotan_quick");
      calls = text("  ", doubt_dtype_, " doubt = 0;\n  if (!", call,
                   " && doubt - doubt == 0) return 0;\n  strayed = 0;\n");
    }
    calls += "  if (!" + add(kernels.exact, "cotan_exact") + ") return 0;\n";
    string entry = signature() + " {\n  u8 strayed = 0;\n" + calls;
    entry += text("  return strayed ? ", macro_, "_OTHER_BRANCH : ", macro_, "_FAILED;\n}\n");

    string sizes;
    for (const CParameter& parameter : parameters_) sizes += described(parameter);
    string shared;
    for (const string& definition : definitions_) shared += definition;
    const string code = shared + tables_ + functions_ + patterns_ + '\n' + entry;
    return {header(sizes), text(kNotice, "#include \"", name_, ".h\"\n\n", prelude_for(code), code),
            name_};
  }

 private:
  static constexpr const char* kNotice =
      "/* Written by cotan's export_c. It is C99, and needs only libm. */\n";

  string prelude_for(const string& code) const {
    std::vector<ir::C99Definition> all = ir::c99_functions();
    if (terms_ > 0) add_special_functions(terms_, all);
    return ir::c99_prelude(code, all);
  }

  string signature() const {
    string list;
    for (const CParameter& own : parameters_)
      list += text(own.is_input ? "const " : "", public_type(own.spec.dtype), "* ", own.name, ", ");
    return text("int ", name_, '(', list, "void* work)");
  }

  // Equal constants share a table.
  string table_of(const Tensor& constant) {
    const DType dtype = stored_dtype(constant.dtype());
    const auto [entry, is_new] = table_names_.try_emplace({dtype, bits_of(constant)},
                                                          text("cotan_table", table_names_.size()));
    if (is_new) tables_ += '\n' + ir::c99_table(dtype, entry->second, entry->first.second);
    return entry->second;
  }

  /// Adds the kernel's functions, and gives a call of it.
  string add(const LoweredKernel& lowered, const string& function) {
    const ir::Kernel& kernel = lowered.kernel;
    std::vector<bool> is_used(kernel.buffers.size());
    kernel.walk(kernel.body, [&](ir::Id id) {
      if (kernel[id].buffer >= 0) is_used[kernel[id].buffer] = true;
    });

    ir::Words buffers(kernel.buffers.size());
    std::vector<int> passed;
    string arguments;
    for (int buffer = 0, position = 0; buffer < length(buffers); ++buffer) {
      if (kernel.buffers[buffer].role == ir::Buffer::Role::local) continue;
      const Tensor& constant = lowered.arguments[position++].constant;
      if (constant.defined()) {
        if (is_used[buffer]) buffers[buffer] = table_of(constant);
        continue;
      }
      passed.push_back(buffer);
      if (buffer >= length(parameters_)) {
        const bool is_flag = buffer == length(parameters_);
        if (!is_flag) doubt_dtype_ = kernel.buffers[buffer].dtype;
        arguments += '&' + (buffers[buffer] = is_flag ? "strayed" : "doubt") + ", ";
        continue;
      }
      const CParameter& own = parameters_[buffer];
      if (own.spec.dtype == DType::boolean) arguments += own.is_input ? "(const u8*)" : "(u8*)";
      arguments += (buffers[buffer] = own.name) + ", ";
    }
    ir::Code code = ir::print_c99(kernel, function, buffers, passed);
    terms_ = std::max(terms_, terms_of_special_functions(kernel));
    definitions_.merge(code.definitions);
    functions_ += '\n' + code.text;
    work_bytes_ = std::max(work_bytes_, code.scratch_bytes);
    return function + '(' + arguments + "(char*)work)";
  }

  /// The header's lines for a parameter.
  string described(const CParameter& own) {
    const string macro = macro_ + '_' + in_capitals(own.name);
    const bool has_pairs = is_complex(own.spec.dtype);
    string lines =
        text("\n/* ", own.name, ": ", own.spec.dtype, own.spec.shape,
             has_pairs ? ", each as its real and its imaginary part" : "", " */\n#define ", macro,
             "_SIZE ", element_count(own.spec.shape) * (has_pairs ? 2 : 1), '\n');
    return own.matrix == nullptr ? lines
                                 : lines + described(*pattern_of(*own.matrix), own.name, macro);
  }

  string described(const Pattern& a, const string& parameter, const string& macro) {
    if (std::max({a.height(), a.width(), a.nonzeros()}) > INT32_MAX)
      fail<UnsupportedError>("export_c: the pattern of ", parameter, " does not fit in 32 bits");
    string lines = text("/* They are the entries of a sparse matrix, row by row. */\n#define ",
                        macro, "_ROWS ", a.height(), "\n#define ", macro, "_COLUMNS ", a.width(),
                        "\n#define ", macro, "_NONZEROS ", a.nonzeros(), '\n');
    const auto add_array = [&](const char* suffix, std::vector<int64_t> numbers) {
      if (numbers.empty()) numbers.push_back(0);  // C has no empty arrays
      const string array = text(name_, '_', parameter, suffix);
      lines += text("extern const int32_t ", array, '[', numbers.size(), "];\n");
      const string table = ir::c99_table(DType::i32, array, numbers);
      patterns_ += "\nconst int32_t " + table.substr(table.find(array + '['));
    };
    add_array("_rows", a.rows_on(Device::cpu()).to_vector<int64_t>());
    add_array("_columns", {a.columns().begin(), a.columns().end()});
    add_array("_row_starts", {a.starts().begin(), a.starts().end()});
    return lines;
  }

  string header(const string& sizes) const {
    return text(kNotice, "#ifndef COTAN_EXPORTED_", name_, "\n#define COTAN_EXPORTED_", name_, R"(

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of `work`, which is aligned for a double. It may hold anything before a call. */
#define )",
                macro_, "_WORK_BYTES ", work_bytes_, R"(

/* The statuses other than 0. After either, the outputs hold no result. */
#define )",
                macro_, R"(_FAILED 1 /* a check failed, as for a singular matrix or a bad index */
#define )",
                macro_, R"(_OTHER_BRANCH 2 /* a C++ branch goes another way than at export */
)",
                sizes, R"(
/* Returns 0 for success. The arrays are dense and row-major, and no output overlaps another array.
   Calls that run at the same time each need their own `work`. */
)",
                signature(), R"(;

#ifdef __cplusplus
}
#endif

#endif
)");
  }

  const string name_, macro_;
  const std::vector<CParameter>& parameters_;
  std::map<std::pair<DType, std::vector<int64_t>>, string> table_names_;
  std::set<string> definitions_;
  string tables_, functions_, patterns_;
  DType doubt_dtype_ = DType::f64;
  int terms_ = 0;                        // of the special functions' jets
  int64_t work_bytes_ = sizeof(double);  // so that an array of that size can be declared
};

}  // namespace

CSource c_files(const string& name, const std::vector<CParameter>& parameters,
                const ExportedKernels& kernels) {
  return Writer(name, parameters).run(kernels);
}

}  // namespace cotan::detail
