#include "tests/random_kernels/generator.hpp"

#include <algorithm>
#include <utility>

namespace kgenc::fuzz {

using enum Type;

namespace {

/// More loops over run-time sizes than this, one inside another, leave time only for tiny sizes.
constexpr int most_wide_ranges = 4;

} // namespace

Text Generator::scoped(ir::Callback<Text()> write) {
    const Scope outer = scope;
    Text text = write();
    const std::vector<Index> ended(scope.indices.begin() + std::ssize(outer.indices), scope.indices.end());
    scope = outer;
    release(ended);
    return text;
}

Text Generator::statements(int64_t most) {
    Text text;
    for (int64_t count = between(1, most); count > 0; count--) text += statement();
    return text;
}

Text Generator::block(ir::Callback<Text()> ending) {
    return scoped([&] {
        scope.nesting++;
        const Text start = one_in(3) ? statements(2) : "";
        return "{\n" + start + ending() + "}";
    });
}

Text Generator::block() {
    return block([&] { return part("statement", !scope.result && one_in(4) ? write() : assignment()); });
}

Text Generator::statement() {
    const int compound = --fuel > 0 && scope.nesting < 4 ? 1 : 0, in_point = scope.foreach_depth > 0 ? 1 : 0;
    const auto branch = [&] {
        Text text = fmt::format("if ({}) ", condition());
        text += block();
        return text + (one_in(2) ? part("else", " else " + block()) : "") + "\n";
    };
    return part("statement", choose({{12, [&] { return declaration(); }},
                                     {5, [&] { return assignment(); }},
                                     {1, [&] { return old_value(); }},
                                     {4 * compound, branch},
                                     {4 * compound,
                                      [&] {
                                          return loop([&] {
                                              Text body = one_in(3) ? jump() : "";
                                              body += statements(2);
                                              return body + part("statement", assignment());
                                          });
                                      }},
                                     {compound, [&] { return "precise " + block() + "\n"; }},
                                     {compound, [&] { return procedure_call(); }},
                                     {scope.in_loop || scope.result || in_point != 0 ? 2 : 0, [&] { return jump(); }},
                                     {in_point, [&] { return write(); }},
                                     {in_point, [&] { return combine(); }}}));
}

Text Generator::declaration() {
    const Form form = any_form();
    const bool is_set = !one_in(8), is_fixed = is_set && one_in(6);
    const Text variable = fresh("v");
    const Text start = !is_set ? "" : " = " + (one_in(3) ? reduction(form, depth - 1) : value(form));
    scope.locals.push_back({variable, form, !is_fixed});
    if (is_set && form.extents.empty() && one_in(8)) return fmt::format("auto {}{};\n", variable, start);
    return fmt::format("{}{}{};\n", is_fixed ? "const " : "", form.declare(variable), start);
}

Text Generator::assignment(const Text& place, const Form& form) {
    if (form.type == Bool || one_in(2)) return fmt::format("{} = {};\n", place, value(form));
    if (is_integer(form.type) && one_in(8)) return place + pick({"++;\n", "--;\n"});
    const Text sign =
        is_float(form.type) ? pick({"+", "+", "-", "*"}) : pick({"+", "+", "-", "*", "^", "|", "&", ">>"});
    return fmt::format("{} {}= {};\n", place, sign, value(form));
}

Text Generator::assignment() {
    std::vector<Local> candidates = scope.locals;
    std::erase_if(candidates, [](const Local& local) { return !local.assignable; });
    if (candidates.empty()) return scope.result ? declaration() : write();
    Local target = random.one_of(candidates);
    while (!target.form.extents.empty() && one_in(2)) {
        target.name += subscript(target.form.extents.front());
        target.form.extents.erase(target.form.extents.begin());
    }
    return assignment(target.name, target.form);
}

/// Copies a variable into an array, changes it, and then uses both, which a pass that forwards the copy gets wrong.
Text Generator::old_value() {
    const Form form{computing_type(integer_type())};
    const Text variable = fresh("v"), copy = fresh("v");
    Text text = fmt::format("{} = {};\n", form.declare(variable), value(form));
    text += fmt::format("{} = {{{}}};\n", Form{form.type, {1}}.declare(copy), variable);
    text += assignment(variable, form);
    scope.locals.push_back({variable, form, true});
    return text + fmt::format("{} ^= {}[0];\n", variable, copy);
}

Text Generator::jump() {
    Text exit = "return";
    if (scope.in_loop && !one_in(5))
        exit = pick({"break", "continue"});
    else if (scope.result && scope.result->type != Void)
        exit += " " + value(*scope.result);
    return part("statement", fmt::format("if ({}) {};\n", condition(), exit));
}

Text Generator::loop(ir::Callback<Text()> body) {
    const auto inside = [&](const Text& counter) {
        if (!counter.empty()) scope.locals.push_back({counter, {I32}});
        scope.in_loop = true;
        scope.nesting++;
        return body();
    };
    const Text counter = fresh("t");
    const auto over_range = [&] {
        // Two long loops around a stage can make millions of launches, even after an early exit.
        const Text range = serial_range(scope.foreach_depth > 0 || wide_ranges() == 0);
        return fmt::format("for ({}) {{\n{}}}\n", range, inside(""));
    };
    const auto as_in_c = [&] {
        const Text step = pick({"++", " += 2", " *= 2"});
        return fmt::format("for (int {0} = 1; {0} < {1}; {0}{2}) {{\n{3}}}\n", counter, between(1, 6), step,
                           inside(counter));
    };
    const auto stepping = [&] {
        const bool rises = one_in(2);
        const Text end =
            !scope.result && one_in(3) ? fmt::format("int({} % 9)", random.one_of(sizes)) : pick({"0", "5", "6"});
        const Text first = fmt::format("{} = {}", counter, rises ? pick({"-1", "0", "2"}) : end);
        const Text test = counter + (rises ? pick({" < ", " <= "}) + end : pick({" > 0", " >= 0", " >= -2"}));
        const Text step = fmt::format("{} {}= {}", counter, rises ? '+' : '-', between(1, 3));
        if (one_in(2)) return fmt::format("for (int {}; {}; {}) {{\n{}}}\n", first, test, step, inside(counter));
        const Text turns = scoped(
            [&] { return fmt::format("int {};\nfor (; {}; {}) {{\n{}}}\n", first, test, step, inside(counter)); });
        const auto user = std::ranges::find(scope.locals, true, &Local::assignable);
        if (user == scope.locals.end()) return turns;
        return turns + fmt::format("{} = {};\n", user->name, fit(counter, {I32}, user->form));
    };
    const auto with_condition = [&] {
        const Text test = fmt::format("{} < {} && {}", counter, between(1, 4), condition());
        const bool tests_first = one_in(2);
        return fmt::format("int {0} = 0;\n{1} {{\n{0}++;\n{2}}}{3}\n", counter,
                           tests_first ? "while (" + test + ")" : "do", inside(counter),
                           tests_first ? "" : " while (" + test + ");");
    };
    return scoped([&] { return choose({{5, over_range}, {1, as_in_c}, {2, stepping}, {2, with_condition}}); });
}

int Generator::wide_ranges() const {
    return static_cast<int>(
        std::ranges::count_if(scope.indices, [](const Index& index) { return index.end == 0 || index.end > 16; }));
}

Text Generator::range_over(const Text& size, bool parallel) {
    const Text earlier = scope.indices.empty() || scope.indices.back().begin < 0 ? "1" : scope.indices.back().name;
    const Text range = choose({{40, [&] { return size; }},
                               {2, [&] { return "1 .. " + size; }},
                               {2, [&] { return fmt::format("{0} .. {1} - {0}", between(1, 2), size); }},
                               {1, [&] { return size + " / 2"; }},
                               {1, [&] { return earlier + " .. " + size; }},
                               {1, [&] { return fmt::format("min({} + 1, {})", earlier, size); }},
                               {1, [&] { return fmt::format("min({} & 15, {})", value({I64}, 0), size); }},
                               {1, [&] { return fmt::format("{} & 3 .. {}", value({I64}, 0), size); }}});
    scope.indices.push_back({.name = fresh("r"), .size = size, .whole = range == size, .parallel = parallel});
    return fmt::format("{} : {}", scope.indices.back().name, range);
}

Text Generator::serial_range(bool may_be_wide) {
    const auto constant = [&](int64_t begin, int64_t end) {
        const Text last = std::to_string(end);
        scope.indices.push_back({fresh("j"), begin == 0 ? last : "", begin == 0, begin, end});
        return fmt::format("{} : {}{}", scope.indices.back().name, begin == 0 ? "" : fmt::format("{} .. ", begin),
                           last);
    };
    const auto over_size = [&] {
        std::vector<Text> unused = sizes;
        std::erase_if(unused, [&](const Text& size) { return std::ranges::count(scope.indices, size, &Index::size); });
        if (!unused.empty()) return range_over(random.one_of(unused), false);
        if (one_in(2) && std::ranges::count(sizes, "m") == 0) sizes.emplace_back("m");
        return range_over(Text(sizes.back()), false);
    };
    const int wide = may_be_wide && !scope.result && wide_ranges() < most_wide_ranges - 1 ? 1 : 0;
    const int64_t reach = between(1, 2);
    return choose({{4, [&] { return constant(0, between(1, 5)); }},
                   {4, [&] { return constant(-reach, reach + 1); }},
                   {12 * wide, over_size},
                   {wide, [&] {
                        return constant(0, random.one_of(std::array{17, 64, 65, 130}));
                    }}});
}

Text Generator::points(const Text& ranges, size_t count, ir::Callback<Text()> body) {
    claim(std::span(scope.indices).last(count));
    for (Local& local : scope.locals) local.assignable = false;
    scope.in_loop = false;
    scope.foreach_depth++;
    return fmt::format("foreach ({}) {{\n{}}}\n", ranges, body());
}

Text Generator::foreach_statement() {
    return scoped([&] {
        std::vector<Text> free = sizes;
        std::erase_if(free, [&](const Text& size) { return std::ranges::count(scope.indices, size, &Index::size); });
        if (free.empty()) free.push_back(sizes.back());
        // What is left out is there for reductions and inner points.
        while (free.size() > 3 || (free.size() > 1 && one_in(3))) free.erase(one_in(3) ? free.begin() : free.end() - 1);
        if (one_in(8)) std::ranges::reverse(free);
        const Text ranges = join(free, ", ", [&](const Text& size) { return range_over(size, true); });
        const auto work = [&] {
            const bool has_room = scope.foreach_depth < 3 && wide_ranges() < std::ssize(sizes) + (one_in(6) ? 1 : 0);
            const int nests = has_room && fuel > 0 ? 1 : 0;
            return part("statement", choose({{12, [&] { return write(); }},
                                             {2, [&] { return combine(); }},
                                             {1, [&] { return scatter(); }},
                                             {12 * nests, [&] { return stage(); }}}));
        };
        return points(ranges, free.size(), [&] {
            Text body = one_in(2) ? statements(3) : "";
            body += work();
            while (one_in(4)) {
                if (one_in(2)) body += statement();
                body += work();
            }
            return body;
        });
    });
}

Text Generator::function(const Form& result, const std::vector<Form>& parameters, const Text& first_direction) {
    const Scope caller = std::exchange(scope, {.result = result, .nesting = 1});
    const Text signature = join(parameters, ", ", [&](const Form& form) {
        scope.locals.push_back({fresh("p"), form, true});
        if (scope.locals.size() > 1 || !first_direction.empty() || !one_in(4))
            return form.declare(scope.locals.back().name);
        return fmt::format("auto {}{}", scope.locals.back().name, form.extents.size() == 1 ? "[N]" : form.brackets());
    });
    Text body = one_in(3) ? "" : statements(3);
    if (result.type == Void)
        body += fmt::format("{} = {};\n", scope.locals[0].name, value(parameters[0]));
    else
        body += fmt::format("return {};\n", value(result));
    scope = caller;
    Text function = fresh(name + "_f");
    declarations += part("declaration", fmt::format("{}{} {}({}{}) {{\n{}}}\n", name_of(result.type), result.brackets(),
                                                    function, first_direction, signature, body));
    return function;
}

Text Generator::procedure_call() {
    const auto target = std::ranges::find(scope.locals, true, &Local::assignable);
    if (target == scope.locals.end()) return declaration();
    const Local first = *target;
    const Form second = one_in(2) ? first.form : any_form();
    const Text callee = function({Void}, {first.form, second}, pick({"inout ", "inout ", "out "}));
    return fmt::format("{}({}, {});\n", callee, first.name, value(second));
}

} // namespace kgenc::fuzz
