#include "codegen/analysis/remaining_checks.hpp"
#include "codegen/front_end.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/text.hpp"

#include <doctest/doctest.h>

using namespace kgenc;

namespace {

CheckedModule compile(const std::string& source) { return run_front_end({.path = "k.kg", .text = source}); }

/// The errors' kinds; or else "launch" if the prover added a Require, then the arrays that keep a check or a border.
std::string verdict(const std::string& source) {
    const CheckedModule checked = compile(source);
    std::vector<std::string> errors;
    for (const Diagnostic& diagnostic : checked.diagnostics.all())
        if (diagnostic.severity == Severity::Error) errors.emplace_back(diagnostic.kind.name);
    if (!errors.empty()) return join(errors, " ");
    const ir::Block& body = checked.module.kernels.back().body;
    std::set<std::string> checked_arrays;
    const auto note = [&](const ir::Expr& expr) {
        if (expr->access.unproved != 0) checked_arrays.insert(expr->variable->name);
    };
    ir::visit_exprs(body, note);
    for (const ir::FunctionRef& function : ir::called_functions(body)) ir::visit_exprs(function->body, note);
    std::vector<std::string> words(checked_arrays.begin(), checked_arrays.end());
    const auto is_added = [](const ir::Stmt& stmt) {
        return stmt.is<ir::Require>() && !stmt.as<ir::Require>()->message.starts_with("require");
    };
    if (ir::contains_stmt(body, is_added)) words.insert(words.begin(), "launch");
    return words.empty() ? "proved" : join(words, " ");
}

struct Case {
    std::string body, expected;
};

/// Each body runs at the points `i : n`.
void check_points(std::initializer_list<Case> cases) {
    for (const Case& each : cases) {
        INFO(each.body);
        const std::string source = fmt::format(R"(
            const i32 steps[3] = {{0, 2, 1}};
            i64 reversed(i64 i, i64 n) {{ return n - 1 - i; }}
            f32 third(f32 v[3], i32 k) {{ return k >= 0 && k < 3 ? v[k] : v[2]; }}
            f32 any_of(f32 v[3], i32 k) {{ return v[k]; }}
            kernel k(i64 s, i32 t, in u8 byte(n), in i32 v(n), in f32 x(n), in f32 z(m), in f32 wide(n + 2), in f32 bins(256),
                     in f32 edge(m) border(clamp), inout f32 y(n), inout f32 ring(n) border(wrap), inout f32 g(n, m),
                     inout f32 mine(m) unique, inout f32 total(m) reduce(sum), out f32 o(n)[2]) {{
                foreach (i : n) {{ f32 a[3]; {} }}
            }})",
                                               each.body);
        CHECK(verdict(source) == each.expected);
    }
}

std::string in_place(const std::string& source) {
    const CheckedModule checked = compile(source);
    REQUIRE_MESSAGE(!checked.diagnostics.has_errors(), checked.diagnostics.render(false));
    return join(checked.module.kernels.back().in_place, " ",
                [](const ir::InPlace& pair) { return pair.first->name + "=" + pair.second->name; });
}

} // namespace

TEST_CASE("safety: conditions and arithmetic prove an index") {
    check_points({
        {"y = x(n - 1 - i) + wide(i + 2) + x(0);", "proved"},
        {"if (i + 1 < n) y = x(i + 1);", "proved"},
        {"y = i > 0 ? x(i - 1) : 0;", "proved"},
        {"if (i > 0 && x(i - 1) > 0) y = 1;", "proved"},
        {"if (i == 0 || x(i - 1) > 0) y = 1;", "proved"},
        {"if (i >= m) return; y = z(i);", "proved"},
        {"for (k : 4) { if (i + k >= n) break; y += x(i + k); }", "proved"},
        {"for (k : -1 .. 2) { if (i + k < 0 || i + k >= n) continue; y += x(i + k); }", "proved"},
        {"y = x(min(i + 1, n - 1)) + x(max(i - 1, 0)) + x(clamp(i + s, 0, n - 1));", "proved"},
        {"y = x(i / 2) + x(i >> 1) + x(i % 3) + x(i & ~3) + x((i + 1) % n) + x(mod(i + s, n));", "proved"},
        {"auto j = i + 1; if (j == n) j = 0; y = x(j);", "proved"},
        {"auto j = i * s + t; if (j >= 0 && j < m) y = z(j);", "proved"},
        {"y = x(reversed(i, n)) + third(a, v);", "proved"},
        {"y = bins(byte) + bins(v & 255) + bins(u32(v) >> 24) + a[mod(v, 3)] + x(clamp(v, 0, n - 1));", "proved"},
        {"if (v(i) >= 0 && v(i) < m) y = z(v(i));", "proved"},
        {"for (k : 3) y += wide(i + steps[k]);", "proved"},
        {"for (int k = 0; k < 3; k++) a[k] = 1; y = a[1];", "proved"},
        {"for (int k = 2; k >= 0; k--) a[k] = 1; y = a[1];", "proved"},
        {"for (i64 k = 0; k < m; k += 2) y += z(k);", "proved"},
    });
}

TEST_CASE("safety: what is known at launch is checked at launch") {
    check_points({
        {"y = z(i);", "launch"},
        {"y = x(i + s);", "launch"},
        {"y = x(2 * i);", "launch"},
        {"y = x(i32(i));", "launch"},
        {"y = sum(k : 3, z(i * t + k * s));", "launch"},
        {"y = sum(c : s, z(i * s + c));", "launch"},
        {"y = z(i / t);", "launch"},
        {"y = z(clamp(v, 0, m - 1)) + z(mod(v, m));", "launch"},
        {"y = edge(v);", "launch edge"},
        {"y = a[t];", "launch"},
    });
}

TEST_CASE("safety: data is checked in the kernel") {
    check_points({
        {"y = x(v);", "x"},
        {"y = z(byte);", "z"},
        {"if (v > 0) y = x(i + 1);", "x"},
        {"if (v > 0) y = z(mod(v, m));", "z"},
        {"for (k : v) y += a[k];", "a"},
        {"for (k : 4) { y += a[k]; if (y > 0) break; }", "a"},
        {"y = any_of(a, t);", "v"},
        {"y = a[v % 3];", "a"},
        {"y = a[abs(v) % 3];", "a"},
        {"if (v >= 0 && v + 1 < 3) y = a[v];", "a"},
        {"for (int k = 0; k < m; k += 2) y += z(k);", "z"},
        {"for (int k = 0; k < 3; k++) { a[k] = 1; k -= v; }", "a"},
    });
}

TEST_CASE("safety: an access that always strays is an error") {
    check_points({
        {"y = x(i + 1);", "out-of-bounds"},
        {"y = x(i - 1);", "out-of-bounds"},
        {"for (k : 4) y += a[k];", "out-of-bounds"},
        {"if (v > 0) y = x(n);", "out-of-bounds"},
        {"y = bins(byte + 256);", "out-of-bounds"},
    });
}

TEST_CASE("safety: races") {
    check_points({
        {"y(n - 1 - i) = x;", "proved"},
        {"y(mod(i + t, n)) = x;", "proved"},
        {"y(mod(i + s, n)) = x;", "launch"},
        {"if (i == 0) y(0) = x;", "proved"},
        {"if (i % 2 == 1) y(i) = y(i - 1);", "proved"},
        {"g(i, v) = 1;", "g"},
        {"mine(v) = 1; total(v) += 1;", "mine total"},
        {"foreach (k : m) g = z; foreach (k : m) g += 1;", "proved"},
        {"y(i + s) = y(i);", "launch"},
        {"if (t > 0) y(0) = x;", "launch"},
        {"y(i / 2) = x;", "race"},
        {"y(0) = x;", "race"},
        {"if (v > 0) y(0) = x;", "race"},
        {"if (i + 1 < n) y(i + 1) = y(i);", "race"},
        {"ring(i) = ring(i + n - 1);", "race"},
        {"foreach (k : m) y(i) = z;", "race"},
        {"foreach (k : m) g(i, k) = g(i, m - 1 - k);", "race"},
        {"y(v) = x;", "unproved-race"},
        {"for (c : s) y(i * s + c) = x;", "unproved-race"},
    });
}

TEST_CASE("safety: reads of an out buffer") {
    check_points({
        {"o[0] = x; o[1] = o[0];", "proved"},
        {"for (k : 2) o[k] = k == 0 ? x : o[0];", "proved"},
        {"o[0] += x;", "read-before-write"},
        {"o[0] = x; y = o[1];", "read-before-write"},
        {"for (k : 2) o[k] = o[k] + 1;", "read-before-write"},
    });
}

TEST_CASE("safety: a require counts") {
    CHECK(verdict("kernel k(i32 t, i32 a[3], out i32 y(n)) { require(a[t] > 0); require(t >= 0 && t < 3); y = 1; }") ==
          "a");
    CHECK(verdict("kernel k(in f32 x(m), out f32 y(n)) { require(m > n); foreach (i : n) y = x(i + 1); }") == "proved");
    CHECK(verdict("kernel k(i64 s, inout f32 x(m), in f32 z(n)) { require(s >= n && s <= m - n);"
                  "foreach (i : n) x(i + s) = x(i); }") == "proved");
}

TEST_CASE("safety: buffers that may be the same memory") {
    CHECK(in_place("kernel k(f32 a, in f32 x(n), inout f32 y(n)) { y = a * x + y; }") == "x=y");
    CHECK(in_place("kernel k(in f32 a(n), in i32 b(n), in f64 c(n), in f32 unused(n), out f32 y(n)) {"
                   "y = a + b + f32(c); }") == "a=y b=y");
    CHECK(in_place("kernel k(in f32 x(n)[3], out f32 y(n)[3]) { for (c : 3) y[c] = 2 * x[c]; }") == "x=y");
    CHECK(in_place("kernel k(in f32 x(r, n), out f32 y(r, n)) { foreach (i : r) {"
                   "f32 total = sum(k : n, exp(x)); foreach (k : n) y = exp(x) / total; } }") == "x=y");
    CHECK(in_place("kernel k(in f32 x(n), out f32 p(n), out f32 q(n)) { p = x; q = x + 1; }") == "x=q");
    CHECK(in_place("kernel k(in f32 x(n)[3], out f32 y(n)[3]) { for (c : 3) y[c] = x[2 - c]; }") == "");
    CHECK(in_place("kernel k(in f32 x(n)[3] soa, out f32 y(n)[3]) { y = x; }") == "");
    CHECK(in_place("kernel k(bool a, out f32 p(n), out f32 q(n)) { if (a) p = 1; else q = 2; }") == "");
    CHECK(in_place("kernel k(in i32 x(n), out i32 y(n)) { foreach (i : n, j : x(0)) if (j == 0) y(i) = 1; }") == "");
    CHECK(in_place("kernel k(in f32 a(m, n), out f32 b(n, m)) { b = a; }") == "");
    CHECK(in_place("kernel k(in f32 x(n) border(clamp), out f32 y(n)) { foreach (i : n) y = x(i - 1) + x; }") == "");
    CHECK(in_place("kernel k(in u32 x(n), out u32 y(n) reduce(sum)) { foreach (i : n) y(i) += x; }") == "");
}

TEST_CASE("safety: the remaining checks are listed") {
    const CheckedModule checked = compile("kernel k(i32 start, in i32 at(n), in f32 x(m), out f32 y(n)) {\n"
                                          "    foreach (i : n) y = x(i + start) +\n"
                                          "        x(at(i));\n"
                                          "}");
    CHECK(remaining_checks(checked.module.kernels.at(0)) ==
          "checked at launch:\n"
          "  k.kg:2: n <= 0 || start >= 0 && n + start <= m, or else x(i + start) would be outside x\n"
          "may be the same memory:\n"
          "  at and y\n"
          "checked in the kernel:\n"
          "  k.kg:3: index at(i) of x(at(i)): the index depends on data\n");
}
