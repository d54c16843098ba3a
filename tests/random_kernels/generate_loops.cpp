// Long loops as a C programmer writes them: folds of bits, the best value and its place, the last match and the first.
// Some choices only look like what a pass knows, and must be left as they are.
#include "tests/random_kernels/generator.hpp"

#include <utility>

namespace kgenc::fuzz {

using enum Type;

/// A test of `term` that passes often, seldom or hardly ever.
Text Generator::turn_test(const Text& term, const Text& place) {
    const Text form = pick({"{0} > 0", "{0} != 0", "{0} == 3", "!({0} < 100)", "(i32({0}) + {1}) % 97 == 5",
                            "(i32({0}) + 7 * {1}) % 1499 == 3", "{0} > 1 && {1} > 250", "{0} != {0}"});
    return fmt::format(fmt::runtime(form), term, place);
}

/// A statement of a turn, with the locals that it changes.
Text Generator::turn_step(const Text& term, Type type, const Text& place, std::vector<Local>& changed) {
    const auto own = [&](Type wanted) { return changed.emplace_back(Local{fresh("v"), {wanted}}).name; };
    const auto fold = [&] {
        const Text total = own(integer_type()), value = fit(term, {type}, changed.back().form);
        const Text form = pick({"{0} ^= {1};", "{0} |= {1};", "{0} &= {1};", "{0} += {1};", "{0} = {1} ^ {0};",
                                "if ({2}) {0}++;", "if ({2}) {0} &= {1};", "{0} = {1} - {0};"});
        return fmt::format(fmt::runtime(form), total, value, turn_test(term, place));
    };
    const auto flag = [&] {
        const Text form = pick({"{0} = {0} || {1};", "{0} = {1} && {0};", "if ({1}) {0} = true;",
                                "if ({1}) {0} = false;", "{0} = {1};", "if ({1}) {0} = !{0};"});
        return fmt::format(fmt::runtime(form), own(Bool), turn_test(term, place));
    };
    const auto last = [&] {
        const Text at = own(I64), held = own(type);
        const Text form = pick({"if ({2}) {0} = {3};", "if ({2}) {{ {0} = {3}; {1} = {4}; }}", "if ({2}) {1} = {4};",
                                "if ({2} && {0} < 0) {0} = {3};", "if ({2}) {0} = {3}; else {1} = {4};"});
        return fmt::format(fmt::runtime(form), at, held, turn_test(term, place), place, term);
    };
    const auto best = [&] {
        const Text at = own(I64), held = own(type);
        const Text form =
            pick({"if ({4} {2} {1}) {{ {1} = {4}; {0} = {3}; }}", "if ({1} {2} {4}) {{ {0} = {3}; {1} = {4}; }}",
                  "if ({4} {2} {1}) {1} = {4};", "if ({5} && {4} {2} {1}) {{ {1} = {4}; {0} = {3}; }}",
                  "if ({4} {2} {1}) {{ {1} = {4}; {0}++; }}", "if ({4} {2} {1}) {0} = {3};"});
        return fmt::format(fmt::runtime(form), at, held, pick({">", ">", "<", "<", ">=", "<="}), place, term,
                           turn_test(term, place));
    };
    return part("statement", choose({{2, fold}, {1, flag}, {2, last}, {3, best}}) + "\n");
}

/// Stops at the first match, and may do more than look.
Text Generator::turn_exit(const Text& term, Type type, const Text& place, std::vector<Local>& changed) {
    const Text at = changed.emplace_back(Local{fresh("v"), {I64}}).name;
    const Text held = changed.emplace_back(Local{fresh("v"), {type}}).name;
    const Text form = pick({"if ({2}) {{ {0} = {3}; break; }}\n", "if ({2}) {{ {0} = {3}; {1} = {4}; break; }}\n",
                            "if ({2}) {{ {0}++; break; }}\n", "if ({2} && {4} != {1}) {{ {1} = {4}; break; }}\n",
                            "if ({2}) break;\n{0} = {3};\n", "{0}++;\nif ({2}) break;\n"});
    return fmt::format(fmt::runtime(form), at, held, turn_test(term, place), place, term);
}

Text Generator::long_loop() {
    Form form{stored_type()};
    if (form.type == Bool) form.type = U8;
    const Type wide = computing_type(form.type), type = is_integer(form.type) && one_in(2) ? form.type : wide;
    std::vector<NestAxis> axes = nest_axes();
    const bool searches = one_in(3);
    if (searches && !one_in(3)) {
        // Rows of several stretches.
        const Text length = pick({"513", "1100", "2600"});
        axes = {axes[0], {fresh("a"), length, pick({"", "", "5 .. "}) + length}};
    }
    const auto count = std::min<ptrdiff_t>(!searches && one_in(4) ? 2 : 1, std::ssize(axes));
    const std::vector<NestAxis> outer(axes.begin(), axes.end() - count), inner(axes.end() - count, axes.end());
    const Text place = join(inner, " * 1000 + ", [](const NestAxis& axis) { return axis.name; });

    // Few values make ties, and zeros of both signs.
    Text term = nest_term(axes, form);
    if (one_in(2)) term = fmt::format(fmt::runtime(is_float(wide) ? "trunc(clamp({}, -1, 0.5))" : "({} & 3)"), term);
    term = fit(term, {wide}, {type});
    Text turn = one_in(6) ? fmt::format("if ({}) continue;\n", turn_test(term, place)) : "";
    if (one_in(2)) {
        const Text value = fresh("v");
        turn += fmt::format("{} = {};\n", Form{type}.declare(value), std::exchange(term, value));
    }
    std::vector<Local> changed;
    do turn += searches ? turn_exit(term, type, place, changed) : turn_step(term, type, place, changed);
    while (!searches && one_in(3));

    Text body;
    for (const Local& local : changed)
        body += fmt::format("{} = {};\n", local.form.declare(local.name), literal(local.form.type));
    for (const NestAxis& axis : inner)
        body += one_in(4) ? counting(axis.name, pick({"0", "2"}), axis.length)
                          : fmt::format("for ({} : {}) ", axis.name, axis.range);
    body += "{\n" + turn + "}\n";
    for (const Local& local : changed) {
        const Text result = nest_element(outer, {fresh("y"), local.form, "out"}, false);
        body += part("statement", fmt::format("{} = {};\n", result, local.name));
    }
    return nest_points(outer, body);
}

} // namespace kgenc::fuzz
