// A tolerance must cover what a correct target may do, and little else.
#include "codegen/front_end.hpp"
#include "codegen/ir/arithmetic.hpp"
#include "runner/verify/compare.hpp"

#include <cmath>
#include <doctest/doctest.h>

using namespace kgenc;

namespace {

/// Of y[0], after `body` has run with x = {0.1, 3, 0.3, -0.3}.
double tolerance_of(const std::string& body, const std::string& output = "out f32 y(1)") {
    const CheckedModule checked = run_front_end(
        {.path = "k.kg", .text = "kernel k(in f32 x(4), " + output + ") { foreach (i : 1) { " + body + " } }"});
    REQUIRE_MESSAGE(!checked.diagnostics.has_errors(), checked.diagnostics.render(false));
    const ir::Kernel& kernel = checked.module.kernels[0];
    const Reference reference = make_reference(make_problem(kernel, parse_inputs(kernel, {"x=[0.1,3,0.3,-0.3]"})), {});
    REQUIRE(!reference.failure);
    const Array& y = reference.after.find(kernel.arguments[1])->allocation;
    return reference.tolerances.read(y.at(0), ir::bytes_of(y.type));
}

constexpr double ulp_of_one = 0x1p-23;
/// It is zero unless the product fuses with the subtraction.
const std::string residue = "(x(0) * x(1) - x(2))";

} // namespace

TEST_CASE("what every target must compute exactly has no tolerance") {
    for (const char* body : {"y = x(0) + x(1) - x(2);", "y = x(1) * 2;", "y = floor(x(0)) + fma(x(0), x(1), x(2));",
                             "y = max(k : 4, x(k));", "y = sum(k : 4, f32(k));", "y = f16(x(0));",
                             "precise { y = x(0) * x(1) - x(2); }", "y = x(0) * x(1) < 1 ? 1.0 : 2.0;"})
        CHECK_MESSAGE(tolerance_of(body) == 0, body);
    CHECK(tolerance_of("y = i32(x(0) * 125);", "out i32 y(1)") == 0);
}

TEST_CASE("a tolerance covers fusing, the maths library and the order of a sum, within a few ulp") {
    const double fused = std::fabs(std::fma(0.1F, 3.0F, -0.3F));
    CHECK(tolerance_of("y = " + residue + ";") >= fused);
    CHECK(tolerance_of("y = " + residue + ";") <= 2 * fused);
    CHECK(tolerance_of("y = exp(x(0));") >= 3 * ulp_of_one);
    CHECK(tolerance_of("y = exp(x(0));") <= 4 * ulp_of_one);
    for (const double order : {tolerance_of("y = sum(k : 4, x(k));"),
                               tolerance_of("foreach (k : 4) y(0) += x(k);", "out f32 y(1) reduce(sum)")}) {
        CHECK(order >= 2 * ulp_of_one);
        CHECK(order <= 8 * ulp_of_one);
    }
}

TEST_CASE("a decision that rounding could change covers both outcomes") {
    CHECK(tolerance_of("y = " + residue + " < 0 ? 1.0 : 5.0;") == 4);
    CHECK(tolerance_of("y = x(" + residue + " < 0);") == doctest::Approx(2.9));
    CHECK(std::isinf(tolerance_of("if (" + residue + " < 0) y = 1;")));
    CHECK(std::isinf(tolerance_of("f32 t = 0; for (k : 3) { if (" + residue + " < 0) break; t += 1; } y = t;")));
    CHECK(tolerance_of("f32 t = 0; if (" + residue + " < 0) t = 1; y = x(0);") == 0);
}
