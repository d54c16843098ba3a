// Windows as a C programmer writes them: with borders by hand, tables in locals, counters, and sorting by swaps. Some
// choices only look like what a pass knows, and must be left as they are.
#include "tests/random_kernels/generator.hpp"

namespace kgenc::fuzz {

using enum Type;

/// The head of a loop that takes `counter` through `low .. high`, in either direction.
Text Generator::counting(const Text& counter, const Text& low, const Text& high) {
    const Text form =
        pick({"{0} : {1} .. {2}", "{0} : {1} .. {2}", "{3} {0} = {3}({1}); {0} < {2}; {0}++",
              "{3} {0} = {3}({2}) - 1; {0} >= {1}; {0}--", "{3} {0} = {3}({2}) - 1; {0} > {1} - 1; {0} -= 1",
              "{3} {0} = {3}({1}); {0} <= {2} - 1; {0} += 2"});
    return "for (" + fmt::format(fmt::runtime(form), counter, low, high, pick({"int", "int", "index"})) + ") ";
}

/// Declares `name` as an index below `size` that is mostly `point + offset`.
Text Generator::folded_index(const Text& name, const Text& point, const Text& offset, const Text& size, int64_t rule) {
    constexpr std::string_view forms[] = {
        "index {0} = {1} + {2};\nif ({0} < 0) {0} = 0;\nif ({0} >= {3}) {0} = {3} - 1;\n",
        "index {0} = {1} + {2};\nif ({0} < 0) {0} += {3};\nelse if ({0} >= {3}) {0} -= {3};\n",
        "index {0} = abs({1} + {2});\nif ({0} > {3} - 1) {0} = 2 * {3} - 2 - {0};\n",
        "index {0} = {1} + {2} < 0 ? 0 : {1} + {2} < {3} ? {1} + {2} : {3} - 1;\n",
        "index {0} = clamp({1} + {2}, 0, {3} - 1);\n",
        "index {0} = ({1} + {2} + 2 * {3}) % {3};\n",
        "index {0} = {1} + {2} < 0 || {1} + {2} >= {3} ? {1} : {1} + {2};\n",
        "index {0} = {1} + {2};\nif ({0} < 0) {0} = -1 - {0};\nif ({0} >= {3}) {0} = 2 * {3} - 1 - {0};\n",
        "index {0} = {1} + {2} < 1 ? 0 : {1} + {2} < {3} - 2 ? {1} + {2} : {3} - 1;\n",
        "index {0} = {1} + {2} < 0 ? {3} - 1 : {1} + {2} >= {3} ? 0 : {1} + {2};\n"};
    return fmt::format(fmt::runtime(forms[rule % std::ssize(forms)]), name, point, offset, size);
}

Text Generator::sorting(const Text& array, int64_t count, const Form& form) {
    const Text outer = fresh("a"), inner = fresh("b"), last = std::to_string(count - 1);
    const bool selects = one_in(2);
    const Text first = fmt::format("{}[{}]", array, selects ? outer : inner);
    const Text second = fmt::format("{}[{} + 1]", array, inner);
    const Text order = pick({"if ({0} {3} {1}) {{ {2} held = {0}; {0} = {1}; {1} = held; }}",
                             "if ({0} {3} {1}) {{ {2} held = {1}; {1} = {0}; {0} = held; }}",
                             "if ({0} {3} {1}) {{ {2} held = {0}; {0} = {2}({1} + 1); {1} = held; }}",
                             "{{ {2} held = min({0}, {1}); {1} = max({0}, {1}); {0} = held; }}",
                             "if ({0} {3} {1}) {0} = {1};", "if ({0} {3} {1}) {1} = {0};"});
    const Text head = counting(outer, "0", last);
    return head + (selects ? counting(inner, outer, last) : counting(inner, "0", last + " - " + outer)) +
           fmt::format(fmt::runtime(order), first, second, name_of(form.type), pick({">", ">", "<", ">=", "<="})) +
           "\n";
}

Text Generator::window_by_hand() {
    const Form form{random.one_of(std::array{U8, U8, I8, I16, U32, I32, F32})}, wide{computing_type(form.type)};
    Buffer& image = new_focus(form);
    image.direction = "in";
    const int64_t reach = one_in(4) ? 2 : 1, rule = between(0, 99), most = 9;
    const Text radius = fresh("v"), weights = fresh("v");
    Text constants = fmt::format("int {} = {};\n", radius, reach);
    constants += fmt::format("{} = {};\n", Form{wide.type, {5}}.declare(weights),
                             list({wide.type, {5}}, [&] { return std::to_string(between(0, 4)); }));
    if (one_in(8)) constants += fmt::format("if ({} > 9) {}[2] = 7;\n", sizes[0], weights);
    const bool is_outside = one_in(2);
    const Text stage = points_over(sizes, [&] {
        const std::span<const Index> point = std::span(scope.indices).last(sizes.size());
        const Text total = fresh("v"), window = fresh("v"), count = fresh("v");
        Text loops, indices, weight = "1";
        std::vector<Text> at;
        for (size_t k = 0; k < point.size(); k++) {
            at.push_back(point[k].name);
            if (k + 2 < point.size() || (k + 1 < point.size() && reach == 2)) continue;
            const Text tap = fresh("tap");
            loops += counting(tap, "-" + radius, radius + " + 1");
            indices += folded_index(at.back() = fresh("at"), point[k].name, tap, sizes[k], one_in(8) ? rule + 1 : rule);
            weight = fmt::format("{}[{} + 2]", weights, tap);
        }
        const Text tap = fmt::format("{}({})", image.name, join(at));
        Text body = is_outside ? "" : constants;
        body +=
            fmt::format("{};\n{} {}[{}];\nint {} = 0;\n", wide.declare(total), name_of(form.type), window, most, count);
        const Text use = pick({"{0} += {1} * {2};", "if ({2} > {0}) {0} = {2};", "{3}[{4}] = {2}; {4}++;",
                               "{3}[{4}] = {2}; {4}++;", "if ({2} > 50) {{ {3}[{4}] = {2}; {4}++; }}"});
        body += fmt::format("{}{{\n{}{}\n}}\n", loops, indices,
                            fmt::format(fmt::runtime(use), total, weight, tap, window, count));
        if (use.find("{3}") != Text::npos) body += part("statement", sorting(window, between(3, most), form));
        if (one_in(4))
            body += part("statement",
                         fmt::format("for ({0} = int({1} % 7); {0} {2}; {0} -= {3}) {4} = 3 * {4} + {5}[{0} & 3];\n",
                                     count, point.back().name, pick({"> 0", ">= 2"}), between(1, 3), total, weights));
        Buffer& result = new_output();
        result.form = one_in(2) ? form : wide;
        result.attributes = "";
        const Text value =
            fmt::format("({} + {}[{}] + {}({}))", total, window, between(0, most - 1), name_of(wide.type), count);
        const Text place = element(result, true);
        return body + store_and_reuse(place, fit(value, wide, result.form));
    });
    return (is_outside ? constants : "") + stage;
}

} // namespace kgenc::fuzz
