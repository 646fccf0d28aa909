#include "export/transcriber.hpp"

#include <algorithm>
#include <cctype>
#include <map>

#include "core/fail.hpp"

namespace cotan::detail {
namespace {

using std::string;

bool is_in_word(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::vector<string> tokens_of(std::string_view source) {
  constexpr std::string_view kPairs = " :: == != <= >= && || ++ -- += -= *= /= |= << >> -> ";
  std::vector<string> tokens;
  for (std::size_t first = 0, end = 0; first < source.size(); first = end) {
    end = first + 1;
    if (std::isspace(static_cast<unsigned char>(source[first])) != 0) continue;
    const auto goes_on = [&](char c) {
      const bool is_exponent = c == '-' && (source[end - 1] == 'e' || source[end - 1] == 'p');
      return is_in_word(c) || (is_digit(source[first]) && (c == '.' || is_exponent));
    };
    while (is_in_word(source[first]) && end < source.size() && goes_on(source[end])) ++end;
    if (kPairs.find(text(' ', source.substr(first, 2), ' ')) != std::string_view::npos) ++end;
    tokens.emplace_back(source.substr(first, end - first));
  }
  return tokens;
}

/// Of a binary operator; 0 for any other token.
int precedence_of(const string& token) {
  constexpr std::string_view kLevels[] = {
      " || ", " && ", " | ", " & ", " == != ", " < > <= >= ", " << >> ", " + - ", " * / % "};
  const auto* level = std::ranges::find_if(kLevels, [&](std::string_view own) {
    return own.find(' ' + token + ' ') != std::string_view::npos;
  });
  return level == std::end(kLevels) ? 0 : static_cast<int>(level - kLevels) + 1;
}

string name_of_operator(const string& sign, std::size_t operands) {
  if (sign == "-") return operands == 1 ? "negate" : "subtract";
  return sign == "+" ? "add" : sign == "*" ? "multiply" : "divide";
}

/// An expression in C, and its type in C++. An array has that of its elements, and then [].
struct Term {
  string code, type = "Real";
};

struct Variable {
  string name, type;
  /// For a parameter that may be left out.
  string otherwise = {};
};

struct Signature {
  string result;
  std::vector<Variable> parameters = {};
};

class Transcriber {
 public:
  explicit Transcriber(std::string_view source) : tokens_(tokens_of(source)) {}

  Transcription run() && {
    while (at_ < tokens_.size()) {
      if (peek() == "using" || peek() == "class" || peek(1) == "Monomials") {
        skip_declaration();
      } else if (accept("constexpr")) {
        constants();
      } else if (accept("struct")) {
        structure();
      } else {
        function({});
      }
    }
    return std::move(result_);
  }

 private:
  // ---- Tokens and types

  const string& peek(std::size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }
  const string& next() {
    if (at_ == tokens_.size()) reject("the end");
    return tokens_[at_++];
  }
  bool accept(std::string_view token) { return peek() == token && !next().empty(); }
  void expect(std::string_view token) {
    if (!accept(token)) reject(peek());
  }
  [[noreturn]] static void reject(const string& token) {
    fail<Error>("export_c: the special functions' text has ", token, " where C cannot follow it");
  }

  void skip_declaration() {
    for (int depth = 0; depth > 0 || !accept(";");) {
      const string& token = next();
      depth += token == "{" ? 1 : token == "}" ? -1 : 0;
    }
  }

  static bool is_number(const string& type) {
    return type == "Real" || type == "double" || type == "float" || type == "int" || type == "bool";
  }
  bool is_type(const string& word) const { return is_number(word) || fields_.contains(word); }
  static string c_type(const string& type) {
    return type == "Real" ? "double" : is_number(type) ? type : "Cotan_" + type;
  }
  static string as(const string& type, const Term& x) {
    return type == "Jet" && is_number(x.type) ? "cotan_jet_1(" + x.code + ')' : x.code;
  }

  // ---- Declarations

  void constants() {
    const string type = next();
    for (bool has_more = true; has_more; has_more = accept(",")) {
      const string name = next();
      expect("=");
      result_.constants +=
          text("#define Cotan_", name, " ((", c_type(type), ")(", assignment().code, "))\n");
      names_[name] = {"Cotan_" + name};
    }
    expect(";");
  }

  // C fills the fields that a list leaves out with zeros, which is the only default that they have.
  void structure() {
    const string name = next();
    std::vector<Variable>& fields = fields_[name];
    result_.structs += "typedef struct {";
    expect("{");
    while (!accept("}")) {
      if (!is_type(peek())) {
        function(name);
        continue;
      }
      const string type = next();
      for (bool has_more = true; has_more; has_more = accept(",")) {
        result_.structs +=
            text(' ', c_type(type), ' ', fields.emplace_back(Variable{next(), type}).name, ';');
        if (accept("=")) expect("0");
      }
      expect(";");
    }
    expect(";");
    result_.structs += " } " + c_type(name) + ";\n";
  }

  // A method takes its struct as a first parameter.
  void function(const string& owner) {
    const auto outside = names_;
    next();  // how it is linked
    Signature own{next()};
    string name = next();
    const string sign = name == "operator" ? next() : "";
    if (!owner.empty()) {
      own.parameters.push_back({"self", owner});
      for (const Variable& field : fields_[owner])
        names_[field.name] = {"self." + field.name, field.type};
    }
    for (expect("("); !accept(")"); accept(",")) {
      accept("const");
      const string type = next();
      accept("&");
      Variable& parameter = own.parameters.emplace_back(Variable{next(), type});
      if (accept("=")) parameter.otherwise = assignment().code;
    }
    accept("const");
    if (!sign.empty()) name = name_of_operator(sign, own.parameters.size());

    string list;
    for (const auto& [parameter, type, otherwise] : own.parameters) {
      names_[parameter] = {parameter, type};
      list += text(list.empty() ? "" : ", ",
                   type == "Monomials" ? "const Cotan_Monomials*" : c_type(type), ' ', parameter);
    }
    returned_ = own.result;
    const string body = statement("");
    result_.functions.push_back(
        {"cotan_special_" + name, text("static ", c_type(own.result), " cotan_special_", name, '(',
                                       list.empty() ? "void" : list, ") ", body, '\n')});
    functions_[name] = std::move(own);
    names_ = outside;
  }

  string declaration() {
    const bool is_constexpr = accept("constexpr"), is_const = is_constexpr || accept("const");
    const string type = next();
    string list;
    for (bool has_more = true; has_more; has_more = accept(",")) {
      const string name = next();
      string own = name, own_type = type;
      if (accept("[")) {
        own += '[' + expression().code + ']';
        own_type += "[]";
        expect("]");
      }
      if (accept("=")) own += " = " + initialiser(own_type);
      // An array of one stands for a pointer to it.
      if (peek() == "(")
        own += type == "Monomials" ? "[1] = {" + constructed(type).code + '}'
                                   : " = " + constructed(type).code;
      list += (list.empty() ? "" : ", ") + own;
      names_[name] = {name, own_type};
    }
    if (is_constexpr && type == "int") return "enum { " + list + " }";
    return (is_const ? "const " : "") + c_type(type) + ' ' + list;
  }

  string initialiser(const string& type) {
    if (!accept("{")) return as(type, assignment());
    const bool is_array = type.ends_with("[]");
    string list;
    for (std::size_t k = 0; !accept("}"); ++k, accept(",")) {
      list += k == 0 ? "" : ", ";
      list += is_array
                  ? initialiser(type.substr(0, type.size() - 2))
                  : '.' + fields_.at(type).at(k).name + " = " + initialiser(fields_[type][k].type);
    }
    return (is_array ? "{" : '(' + c_type(type) + "){") + list + '}';
  }

  // ---- Statements

  string statement(const string& indent) {
    if (peek() == "{" || peek() == "for") {
      const auto outside = names_;
      const string code = accept("{") ? block(indent) : for_loop(indent);
      names_ = outside;
      return code;
    }
    if (peek() == "if" || peek() == "while") {
      string code = next() + ' ';
      code += primary().code + ' ';
      code += statement(indent);
      return accept("else") ? code + " else " + statement(indent) : code;
    }
    const string code = accept("return")  ? "return " + initialiser(returned_)
                        : accept("break") ? "break"
                                          : simple_statement();
    expect(";");
    return code + ';';
  }

  string block(const string& indent) {
    string code = "{\n";
    while (!accept("}")) code += indent + "  " + statement(indent + "  ") + '\n';
    return code + indent + '}';
  }

  string for_loop(const string& indent) {
    string code = next();
    code += ' ' + next();
    for (const char* end : {";", ";", ")"}) {
      if (peek() != end) code += simple_statement();
      expect(end);
      code += text(end, ' ');
    }
    return code + statement(indent);
  }

  string simple_statement() {
    const bool declares = peek() == "const" || peek() == "constexpr" || is_type(peek());
    return declares ? declaration() : expression().code;
  }

  // ---- Expressions. C has the same precedences, so the parentheses stay as they are.

  Term expression() {
    Term x = assignment();
    while (accept(",")) x.code += ", " + assignment().code;
    return x;
  }

  Term assignment() {
    Term x = binary(1);
    if (accept("?")) {
      const Term first = assignment();
      expect(":");
      const Term second = assignment();
      const string type = is_number(first.type) ? second.type : first.type;
      return {x.code + " ? " + as(type, first) + " : " + as(type, second), type};
    }
    if (peek() == "=" || (is_number(x.type) && peek().size() == 2 && peek()[1] == '=')) {
      x.code += ' ' + next() + ' ';
      x.code += as(x.type, assignment());
    }
    return x;
  }

  Term binary(int least) {
    Term x = unary();
    while (precedence_of(peek()) >= least) {
      const string sign = next();
      const Term y = binary(precedence_of(sign) + 1);
      x = is_number(x.type) && is_number(y.type) ? Term{text(x.code, ' ', sign, ' ', y.code)}
                                                 : call(name_of_operator(sign, 2), {x, y});
    }
    return x;
  }

  Term unary() {
    if (peek() != "-" && peek() != "!" && peek() != "++" && peek() != "--") return postfix();
    const string sign = next();
    const Term x = unary();
    return is_number(x.type) ? Term{sign + x.code} : call("negate", {x});
  }

  Term postfix() {
    Term x = primary();
    while (peek() == "[" || peek() == ".") {
      if (accept(".")) {
        x = member(x);
        continue;
      }
      expect("[");
      const string index = expression().code;
      expect("]");
      x = x.type == "Jet"
              ? Term{text("cotan_jet_at(", x.code, ", ", index, ')')}
              : Term{text(x.code, '[', index, ']'), x.type.substr(0, x.type.size() - 2)};
    }
    return x;
  }

  Term member(const Term& x) {
    const string name = next();
    if (peek() == "(") {
      std::vector<Term> all = arguments();
      all.insert(all.begin(), x);
      if (x.type == "Jet") return {"cotan_jet_" + name + listed(all)};
      return x.type == "Monomials" ? Term{"cotan_monomials_" + name + listed(all)}
                                   : call(name, all);
    }
    const std::vector<Variable>& fields = fields_.at(x.type);
    const auto field = std::ranges::find(fields, name, &Variable::name);
    if (field == fields.end()) reject(name);
    return {x.code + (x.type == "Monomials" ? "->" : ".") + name, field->type};
  }

  Term primary() {
    if (accept("(")) {
      const Term x = expression();
      expect(")");
      return {'(' + x.code + ')', x.type};
    }
    if (accept("static_cast")) {
      expect("<");
      const string type = next();
      expect(">");
      return constructed(type);
    }
    accept("math");
    if (accept("::")) {
      const string name = next();
      return {(name == "abs" ? "fabs" : name) + listed(arguments())};
    }
    const string word = next();
    if (is_digit(word[0]) || word == "true" || word == "false") return {word};
    if (is_type(word)) return constructed(word);
    if (peek() == "(") return call(word, arguments());
    if (!names_.contains(word)) reject(word);
    return names_[word];
  }

  Term constructed(const string& type) {
    if (peek() == "{" && !is_number(type)) return {initialiser(type), type};
    const std::vector<Term> x = arguments();
    if (is_number(type)) return {'(' + c_type(type) + ')' + listed(x)};
    return {text(type == "Jet" ? "cotan_jet_" : "cotan_monomials_", x.size(), listed(x)), type};
  }

  std::vector<Term> arguments() {
    const char* end = next() == "{" ? "}" : ")";
    std::vector<Term> all;
    for (; !accept(end); accept(",")) {
      // A list in braces takes the type of its parameter, which the callee tells later.
      if (peek() == "{") {
        all.push_back({std::to_string(at_), "{}"});
        for (int depth = 1, first = 1; first == 1 || depth > 1; first = 0) {
          const string& token = next();
          depth += token == "{" ? 1 : token == "}" ? -1 : 0;
        }
      } else {
        all.push_back(assignment());
      }
    }
    return all;
  }

  static string listed(const std::vector<Term>& terms) {
    string list;
    for (const Term& x : terms) list += (list.empty() ? "" : ", ") + x.code;
    return '(' + list + ')';
  }

  Term call(const string& name, std::vector<Term> x) {
    if (name == "infinite" || name == "not_a_number")
      return {name == "infinite" ? "(double)INFINITY" : "(double)NAN"};
    if (!functions_.contains(name)) reject(name);
    const Signature& callee = functions_[name];
    for (std::size_t k = 0; k < callee.parameters.size(); ++k) {
      const Variable& parameter = callee.parameters[k];
      if (k == x.size()) x.push_back({parameter.otherwise});
      if (x[k].type == "{}") {
        const std::size_t after = std::exchange(at_, std::stoul(x[k].code));
        x[k] = {initialiser(parameter.type), parameter.type};
        at_ = after;
      }
      x[k].code = as(parameter.type, x[k]);
    }
    return {"cotan_special_" + name + listed(x), callee.result};
  }

  const std::vector<string> tokens_;
  std::size_t at_ = 0;
  std::map<string, Term> names_{{"kCapacity", {"Cotan_kCapacity"}}};  // those in scope
  std::map<string, Signature> functions_;
  std::map<string, std::vector<Variable>> fields_{
      {"Jet", {}}, {"Monomials", {{"request", "int"}, {"count", "int"}, {"stride", "int[]"}}}};
  string returned_;  // the type that the present function gives
  Transcription result_;
};

}  // namespace

Transcription transcribe(std::string_view source) { return Transcriber(source).run(); }

}  // namespace cotan::detail
