#include "parser/limits.hpp"
#include "parser/load.hpp"
#include "parser/syntax.hpp"
#include "parser/text.hpp"

#include <doctest/doctest.h>

using namespace kgenc;

namespace {

struct Parsed {
    explicit Parsed(const std::string& text, std::vector<std::string> definitions = {})
        : module(load_module({"dir/test.kg", text, {}, std::move(definitions)}, files, diagnostics)) {}

    std::string messages() const { return diagnostics.render(false); }

    SourceFiles files;
    Diagnostics diagnostics;
    syntax::Module module;
};

std::string show(const syntax::Binding& binding);

/// With every operation in brackets, its operator first.
std::string show(const syntax::Expr& expr) {
    if (expr.kind == syntax::Expr::Kind::Number || expr.kind == syntax::Expr::Kind::Name) return expr.text;
    std::string text = "(" + (expr.text.empty() ? expr.focus.text().substr(0, 1) : expr.text);
    for (const syntax::Binding& binding : expr.bindings) text += " " + show(binding);
    for (const syntax::Expr& operand : expr.operands) text += " " + show(operand);
    return text + ")";
}

std::string show(const syntax::Binding& binding) {
    return binding.index.text + ":" + (binding.begin ? show(*binding.begin) + " to " : "") + show(binding.end);
}

std::string shape_of(const std::string& expression) {
    const Parsed parsed("const int x = " + expression + ";");
    return parsed.diagnostics.has_errors() ? "error" : show(parsed.module.constants.at(0).value.value());
}

std::string repeat(std::string_view text, int count) { return join(std::vector(count, std::string(text)), ""); }

bool too_deep(const std::string& statements) {
    const Parsed parsed("void f() {" + statements + "}");
    if (!parsed.diagnostics.has_errors()) return false;
    REQUIRE(parsed.diagnostics.all().at(0).kind.name == "too-deep");
    return true;
}

} // namespace

TEST_CASE("operators have C's precedence and associativity") {
    CHECK(shape_of("a || b && c | d ^ e & f == g < h << i + j * k") ==
          "(|| a (&& b (| c (^ d (& e (== f (< g (<< h (+ i (* j k))))))))))");
    CHECK(shape_of("a - b - c / d % e") == "(- (- a b) (% (/ c d) e))");
    CHECK(shape_of("a>=b!=c<=d>>e") == "(!= (>= a b) (<= c (>> d e)))");
    CHECK(shape_of("8 / (4 / 2)") == "(/ 8 (/ 4 2))");
    CHECK(shape_of("a ? b : c ? d ? e : f : g") == "(? a b (? c (? d e f) g))");
    CHECK(shape_of("-~a(i)[j][k] - -!b") == "(- (- (~ ([ ([ (a i) j) k))) (- (! b)))");
    CHECK(shape_of("a--b") == "error");
    CHECK(shape_of("--a") == "error");
    CHECK(shape_of("a /* * */ / b // c\n") == "(/ a b)");
}

TEST_CASE("numbers are kept as written") {
    for (const char* number : {"0", "1.", ".5", "1.f", "1e-20", "2.5E+3F", "0x1E3", "0x1.8p1", "0x.8P-1f", "7u", "7UL"})
        CHECK(shape_of(number) == number);
    for (const char* wrong : {"1e", "0x", "0x1.8", "1.5u", "1..", "1.2.3", "12ab", "."})
        CHECK(shape_of(wrong) == "error");
    CHECK(shape_of("0x1E+3") == "(+ 0x1E 3)");
}

TEST_CASE("ranges, reductions and lists") {
    CHECK(shape_of("sum(i : 0..3, j : -2 .. n + 1, k : n, c ? i : j)") ==
          "(sum i:0 to 3 j:(- 2) to (+ n 1) k:n (? c i j))");
    CHECK(shape_of("fold(f, 0, i : n, x)") == "(fold i:n f 0 x)");
    CHECK(shape_of("sum(i : n, x, y)") == "error");
    CHECK(shape_of("{{1, 2,}, {f32(3), true},}") == "({ ({ 1 2) ({ (f32 3) true))");
    CHECK(shape_of("total() + inner + iffy") == "(+ (+ (total) inner) iffy)");
}

TEST_CASE("an expression's place covers its operands' brackets") {
    const Parsed parsed("\n/* é */ const int x = (a + b) * (c) ;");
    const syntax::Expr& product = parsed.module.constants.at(0).value.value();
    CHECK(product.location.text() == "(a + b) * (c)");
    CHECK(product.focus.text() == "*");
    CHECK(product.location.column() == 23);
    CHECK(product.location.file_and_line() == "test.kg:2");
}

TEST_CASE("declarations") {
    const Parsed parsed(R"(param type real = f64; param function solve; const real a[] = {1}, b = 2;
        real[3] cross(inout real u[3], const real v) {};
        /// Not this.

        /// First line.
        ///   Second line.
        kernel k(/// The size.
                 int n, /// Nor this.
                 out f32 total(),
                 /// The pool.
                 in real u(h + 4, w)[2][3] view(32, i64) unchecked) {})",
                        {"solve=hllc", "a={1, -2}"});
    REQUIRE(parsed.messages() == "");
    const syntax::Module& module = parsed.module;
    CHECK(module.params.at(1).type.text == "function");
    CHECK(!module.params.at(1).value);
    CHECK(!module.constants.at(0).extents.at(0).size);
    CHECK(module.constants.at(1).extents.empty());
    CHECK(module.functions.at(0).result.text == "real");
    CHECK(module.functions.at(0).result_extents.size() == 1);
    CHECK(module.functions.at(0).parameters.at(0).direction == syntax::Direction::InOut);
    CHECK(show(module.definitions.at(1).value) == "({ 1 (- 2))");

    const syntax::Routine& kernel = module.kernels.at(0);
    CHECK(kernel.result.text == "");
    CHECK(kernel.comment == "First line.\n  Second line.");
    CHECK(join(kernel.parameters, "|", [](const syntax::Declarator& each) { return each.comment; }) ==
          "The size.||The pool.");
    CHECK(!kernel.parameters[0].dimensions);
    CHECK(kernel.parameters[1].dimensions.value().empty());
    CHECK(kernel.parameters[2].extents.size() == 2);
    CHECK(kernel.parameters[2].attributes.at(0).location.text() == "view(32, i64)");
    CHECK(kernel.parameters[2].attributes.at(1).name.text == "unchecked");
}

TEST_CASE("statements") {
    const Parsed parsed(R"(kernel k() {
        ; real a = 1, b[2]; const int c = 1; temp u8 t(n)[2]; require(n > 0); ++a; a <<= 2; g(a);
        if (a) if (b) return; else break;
        if (a) {} else if (b) {} else { continue; }
        for (int i = 0, j = 1; i < j; i++, j--) {} for (;;); for (i : 3) {} foreach (y : h, x : 1 .. w) { { a = 1; } }
        while (a) {} do a--; while (a); precise {} })");
    REQUIRE(parsed.messages() == "");
    using enum syntax::Stmt::Kind;
    const std::vector<syntax::Stmt>& body = parsed.module.kernels.at(0).body;
    std::vector<syntax::Stmt::Kind> kinds;
    kinds.reserve(body.size());
    for (const syntax::Stmt& stmt : body) kinds.push_back(stmt.kind);
    REQUIRE(kinds == std::vector{Declare, Const, Temp, Require, Assign, Assign, Call, If, If, For, For, RangeFor,
                                 Foreach, While, DoWhile, Precise});
    CHECK(body[0].declarators.size() == 2);
    CHECK(body[4].text + body[5].text == "++<<=");
    CHECK(body[7].otherwise.empty());
    CHECK(body[7].body.at(0).otherwise.at(0).kind == Break);
    CHECK(body[8].otherwise.at(0).location.text() == "if");
    CHECK(body[8].otherwise.at(0).otherwise.at(0).kind == Continue);
    CHECK(body[9].step.size() == 2);
    CHECK(body[10].operands.empty());
    CHECK(body[12].body.at(0).kind == Block);
}

TEST_CASE("line ends and a byte order mark change nothing") {
    const std::string clean = "// one\n\nconst int x = ;";
    const std::string expected = Parsed(clean).messages();
    CHECK(expected.starts_with("dir/test.kg:3:15: error:"));
    CHECK(Parsed("\xef\xbb\xbf" + replace_all(clean, "\n", "\r\n")).messages() == expected);
    CHECK(Parsed(replace_all(clean, "\n", "\r")).messages() == expected);
}

TEST_CASE("what is not UTF-8 text is refused") {
    CHECK_THROWS_WITH_AS(Parsed("\xff\xfek"), doctest::Contains("UTF-16"), UserError);
    CHECK_THROWS_WITH_AS(Parsed(std::string("a\0b", 3)), doctest::Contains("binary"), UserError);
    CHECK_THROWS_WITH_AS(Parsed(std::string(syntax::max_source_bytes + 1, ' ')), doctest::Contains("too large"),
                         UserError);
    CHECK(Parsed("// caf\xe9\n").messages().starts_with("dir/test.kg:1:7: error: this is not UTF-8"));
    CHECK(Parsed("/* caf\xe9 */").messages().starts_with("dir/test.kg:1:1: error: this is not UTF-8"));
}

TEST_CASE("depth is limited, however it comes about") {
    const auto sum = [](int operations) { return "1" + repeat("+1", operations); };
    CHECK(!too_deep("x = " + sum(syntax::max_expression_depth) + ";"));
    CHECK(too_deep("x = " + sum(syntax::max_expression_depth + 1) + ";"));
    CHECK(too_deep("x = (" + sum(syntax::max_expression_depth) + ") + 1;"));
    CHECK(too_deep("x = " + sum(1000000) + ";"));
    CHECK(too_deep("x = " + repeat("!", 2000) + "1;"));
    CHECK(too_deep("x = a" + repeat("[0]", 2000) + ";"));
    CHECK(too_deep("x = " + repeat("a ? b : ", 2000) + "1;"));
    CHECK(!too_deep("x = " + repeat("f(", 250) + repeat(")", 250) + ";"));
    CHECK(too_deep("x = " + repeat("(", 100000)));
    CHECK(too_deep(repeat("{", 100000)));
    CHECK(!too_deep(repeat("if (a) x = 1; else ", syntax::max_statement_depth - 1) + ";"));
    CHECK(too_deep(repeat("if (a) x = 1; else ", syntax::max_statement_depth + 1) + ";"));
    CHECK(too_deep("for (" + repeat("i : 1, ", 2000) + "j : 1);"));
}

TEST_CASE("every prefix of a module parses or is reported") {
    const std::string text =
        "/// é\nkernel k(in f32 x(n)[2] soa) {\nfor (i : 0..2) if (a) y[0] += sum(j : n, {1.5e3f}); }";
    for (size_t size = text.find("kernel") + 1; size < text.size(); size++)
        CHECK(Parsed(text.substr(0, size)).messages().find("error:") != std::string::npos);
}

TEST_CASE("diagnostics are sorted, counted once, capped and coloured on request") {
    const SourceFile file{"a.kg", repeat("x\n", 500)};
    constexpr auto kind = DiagnosticKind{"made-up"};
    Diagnostics diagnostics;
    for (uint32_t at = 400; at-- > 0;) diagnostics.warning(kind, {&file, at / 2 * 2, at / 2 * 2 + 1}, "odd");
    CHECK(diagnostics.all().size() == 200);
    CHECK(!diagnostics.has_errors());
    diagnostics.error(kind, {&file, 998, 999}, "bad");
    CHECK(diagnostics.render(false).ends_with(
        "a.kg:500:1: error: bad [made-up]\n  500 | x\n      | ^\nkgenc: note: 101 more are not shown\n"));
    CHECK(diagnostics.render(true).find("\x1b[1;31merror:\x1b[0m") != std::string::npos);
}
