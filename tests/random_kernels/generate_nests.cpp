// Nests of up to five loops, whose buffers take the indices in any order: joined, shifted, divided or looked up.
#include "tests/random_kernels/generator.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using enum Type;

namespace {

Text ranges_of(std::span<const NestAxis> axes) {
    return join(axes, ", ", [](const NestAxis& axis) { return axis.name + " : " + axis.range; });
}

} // namespace

std::vector<NestAxis> Generator::nest_axes() {
    constexpr int64_t most_constant_points = 300;
    std::vector<NestAxis> axes;
    for (const Text& size : sizes)
        if (axes.empty() || !one_in(6)) {
            const Text length = one_in(10) ? fmt::format("({} * {})", pick({"2", "4"}), size) : size;
            axes.push_back({fresh("a"), length, length});
        }
    for (int64_t points = 1; axes.size() < 5 && one_in(2);) {
        const int64_t count = random.one_of(std::array{1, 2, 2, 3, 3, 3, 4, 4, 5, 7, 8, 8, 9, 13, 16, 33, 64, 70});
        if ((points *= count) > most_constant_points) break;
        const Text length = std::to_string(count);
        axes.insert(one_in(2) ? axes.end() : axes.begin() + random.below(std::ssize(axes)),
                    {fresh("a"), length, length});
    }
    for (NestAxis& axis : axes)
        if (one_in(14))
            axis.range = fmt::format(fmt::runtime(pick({"1 .. {}", "1 .. {} - 1", "{} / 2", "3 .. {}"})), axis.length);
    return axes;
}

/// A range that depends on an outer index, or on data.
Text Generator::dependent_range(const NestAxis& axis, const NestAxis& outer) {
    if (one_in(4)) {
        buffers.push_back({fresh("lengths"), {U8}, "in", {{outer.length}}});
        return fmt::format("min(i64({}({})), {})", buffers.back().name, outer.name, axis.length);
    }
    const Text form = pick({"min({0} + 1, {1})", "{0} .. {1}", "max({0} - 2, 0) .. min({0} + 3, {1})",
                            "4 * {0} .. min(4 * {0} + 4, {1})"});
    return fmt::format(fmt::runtime(form), outer.name, axis.length);
}

/// A dimension that only reads may have, as its length and its index.
std::pair<Text, Text> Generator::read_dimension(const NestAxis& axis) {
    using Forms = std::pair<std::string_view, std::string_view>;
    constexpr Forms forms[] = {{"{1} / {2} + 1", "{0} / {2}"},
                               {"{2}", "{0} % {2}"},
                               {"{1}", "({0} + {2}) % {1}"},
                               {"{1}", "({0} + {1} / 2) % {1}"},
                               {"{1} + {2}", "{0} + {2}"},
                               {"{2} * {1} + 1", "{2} * {0} + 1"},
                               {"{1}", "{0} * 2 / 3"},
                               {"{1}", "max({0} - {2}, 0)"},
                               {"{1} + 1", "{0} ^ 1"},
                               {"{1}", "{0} / {2} * {2}"},
                               {"{1} + 4", "{2}"}};
    if (one_in(6)) {
        buffers.push_back({fresh("picks"), {U8}, "in", {{axis.length}}});
        return {"8", fmt::format("{}({}) & 7", buffers.back().name, axis.name)};
    }
    if (one_in(3)) {
        const int64_t group = random.one_of(std::array{2, 2, 4, 8, 12, 16, 32, 64});
        if (one_in(4)) return {std::to_string(group), fmt::format("{} % {}", axis.name, group)};
        return {fmt::format("({} + {}) / {}", axis.length, group - 1, group), fmt::format("{} / {}", axis.name, group)};
    }
    const Forms form = random.one_of(forms);
    const int64_t factor = between(2, 4);
    return {fmt::format(fmt::runtime(form.first), axis.name, axis.length, factor),
            fmt::format(fmt::runtime(form.second), axis.name, axis.length, factor)};
}

/// Makes up a buffer over the axes, and gives its element. With `may_meet`, several points may name the same one.
Text Generator::nest_element(std::vector<NestAxis> axes, Buffer buffer, bool may_meet) {
    while (axes.size() > 1 && one_in(4))
        std::swap(axes[random.below(std::ssize(axes))], axes[random.below(std::ssize(axes))]);
    if (!axes.empty() && axes.size() < 4 && one_in(8)) {
        const NestAxis diagonal = random.one_of(axes);
        axes.insert(axes.begin() + between(0, std::ssize(axes)), diagonal);
    }
    std::vector<Text> at;
    for (size_t k = 0; k < axes.size(); k++) {
        const NestAxis& axis = axes[k];
        std::pair<Text, Text> own{axis.length, axis.name};
        if (k + 1 < axes.size() && one_in(6)) {
            const NestAxis& next = axes[++k];
            own = may_meet && one_in(2) ? std::pair(axis.length + " + " + next.length, axis.name + " + " + next.name)
                                        : std::pair(axis.length + " * " + next.length,
                                                    fmt::format("{} * {} + {}", axis.name, next.length, next.name));
        } else if (one_in(14)) {
            own.second = fmt::format("{} - 1 - {}", axis.length, axis.name);
        } else if (may_meet && one_in(6)) {
            own = read_dimension(axis);
        }
        buffer.dimensions.push_back({own.first});
        at.push_back(own.second);
    }
    buffer.attributes = layout(buffer, buffer.direction == "in" && one_in(4)) + buffer.attributes;
    if (!may_meet && at.size() < axes.size()) buffer.attributes += " unique";
    buffer.readable = false;
    return fmt::format("{}({})", buffers.emplace_back(std::move(buffer)).name, join(at));
}

/// Reads up to three inputs, of which the first has every axis.
Text Generator::nest_term(const std::vector<NestAxis>& axes, const Form& form) {
    const Form wide = form.of(computing_type(form.type));
    const auto input = [&](bool has_all) {
        std::vector<NestAxis> own = axes;
        if (!has_all) std::erase_if(own, [&](const NestAxis&) { return one_in(2); });
        const Form stored{has_all ? form.type : stored_type(), has_all || one_in(2) ? form.extents : Form{}.extents};
        return fit(nest_element(own, {fresh("x"), stored, "in"}, true), stored, wide);
    };
    Text term = input(!one_in(6));
    for (int count = 0; count < 2 && one_in(2); count++) {
        const NestAxis &a = random.one_of(axes), &b = random.one_of(axes);
        const Text other = input(one_in(4));
        const Text joined = pick({"({0} * {1})", "({0} + {1})", "({0} - {1})", "max({0}, {1})",
                                  "({2} < {3} / 2 ? {0} : {1})", "({2} <= {4} ? {0} : {1})"});
        term = fmt::format(fmt::runtime(joined), term, other, a.name, a.length, b.name);
    }
    return term;
}

/// Declares `total`, over the axes, as one reduction, as two or as a loop.
Text Generator::nest_total(std::span<const NestAxis> axes, const Local& total, const Text& term) {
    const Text kind = pick({"sum", "sum", "sum", "min", "max"}), start = total.form.declare(total.name);
    if (one_in(6)) return fmt::format("{};\nfor ({}) {} += {};\n", start, ranges_of(axes), total.name, term);
    if (axes.size() == 1 && total.form.extents.empty() && one_in(6)) {
        const Text place = fmt::format("{}({}, {})", pick({"argmin", "argmax"}), ranges_of(axes), term);
        return fmt::format("{} = {};\n", start, fit(place, {I64}, total.form));
    }
    if (axes.size() == 1 || !one_in(4)) return fmt::format("{} = {}({}, {});\n", start, kind, ranges_of(axes), term);
    return fmt::format("{} = {}({}, {}({}, {}));\n", start, pick({"sum", "max"}), ranges_of(axes.first(1)), kind,
                       ranges_of(axes.subspan(1)), term);
}

/// Goes along an axis of an `inout` buffer, each element following from the last, and perhaps back again.
Text Generator::nest_sweeps(const std::vector<NestAxis>& axes, const Form& wide, const Text& term) {
    Buffer row{fresh("y"), wide, "inout"};
    for (const NestAxis& axis : axes) row.dimensions.push_back({axis.length});
    row.attributes = layout(row, false);
    row.readable = false;
    buffers.push_back(row);
    std::vector<NestAxis> outer = axes;
    const auto found = one_in(2) ? outer.end() - 1 : outer.begin() + random.below(std::ssize(outer));
    const NestAxis along = *found;
    outer.erase(found);
    const auto at = [&](const Text& place) {
        const auto index_of = [&](const NestAxis& axis) { return axis.name == along.name ? place : axis.name; };
        return fmt::format("{}({})", row.name, join(axes, ", ", index_of));
    };
    const Text lag = pick({"1", "1", "1", "2", "5"}), back = along.length + " - 1 - " + along.name;
    const Text loop = fmt::format("for ({} : {} .. {})", along.name, lag, along.length);
    Text body = fmt::format("{} {} = max({}, {}) - {};\n", loop, at(along.name), at(along.name + " - " + lag), term,
                            one_in(2) ? at(along.name) : "1");
    if (one_in(2)) body += part("statement", fmt::format("{} {} += {};\n", loop, at(back), at(back + " + " + lag)));
    return fmt::format("foreach ({}) {{\n{}}}\n", outer.empty() ? "only : 1" : ranges_of(outer), body);
}

/// Writes a row in two parts, which mostly lie a whole range apart, and perhaps reads them first.
Text Generator::nest_parts(const std::vector<NestAxis>& axes, const Form& form, const Text& term) {
    const Form wide = form.of(computing_type(form.type));
    const NestAxis& last = axes.back();
    Buffer row{fresh("y"), form, pick({"out", "inout"})};
    for (const NestAxis& axis : axes)
        row.dimensions.push_back({&axis == &last ? "3 * " + axis.length + " + 1" : axis.length});
    row.attributes = layout(row, false);
    row.readable = false;
    buffers.push_back(row);
    const Text first = fmt::format("{}({}", row.name, join(axes, ", ", [](const NestAxis& axis) { return axis.name; }));
    const Text low = first + ")", high = first + pick({" + ", " + ", " + 2 * ", " + 1 + "}) + last.length + ")";
    const Text value = fresh("v"), other = row.direction == "out" ? value : fit(one_in(2) ? low : high, form, wide);
    return fmt::format("foreach ({}) {{\n{} = {};\n{} = {};\n{} = {};\n}}\n", ranges_of(axes), wide.declare(value),
                       term, high, fit("(" + value + " + " + other + ")", wide, form), low,
                       fit("(" + other + " * 3)", wide, form));
}

Text Generator::nest_points(const std::vector<NestAxis>& axes, const Text& body) {
    return axes.empty() ? body : fmt::format("foreach ({}) {{\n{}}}\n", ranges_of(axes), body);
}

Text Generator::nest() {
    Form form{stored_type(), one_in(6) ? std::vector{between(2, 5)} : std::vector<int64_t>{}};
    if (form.type == Bool) form.type = U8;
    const Form wide = form.of(computing_type(form.type));
    const std::vector<NestAxis> axes = nest_axes();
    const Text term = nest_term(axes, form);
    std::vector<NestAxis> outer, inner;
    for (const NestAxis& axis : axes) (one_in(&axis == &axes.back() ? 2 : 3) ? inner : outer).push_back(axis);
    const auto store = [&](const std::vector<NestAxis>& over, const Text& value) {
        const Form stored = one_in(2) ? form : wide;
        const Text place = nest_element(over, {fresh("y"), stored, pick({"out", "out", "inout"})}, false);
        return store_and_reuse(place, fit(value, wide, stored));
    };
    if (one_in(10)) return nest_parts(axes, form, term);
    if (one_in(8)) return nest_sweeps(axes, wide, term);
    if (one_in(6)) {
        const Text place = nest_element(outer, {fresh("total"), wide, "out", {}, " reduce(sum)"}, true);
        return nest_points(axes, fmt::format("{} += {};\n", place, term));
    }
    if (inner.empty() || one_in(6)) return nest_points(axes, store(axes, term));
    if (!outer.empty() && one_in(5)) inner.back().range = dependent_range(inner.back(), random.one_of(outer));
    const Local total{fresh("v"), wide};
    const Text first = nest_total(inner, total, term);
    if (!one_in(3)) return nest_points(outer, first + store(outer, total.name));
    return nest_points(outer, first + nest_points(inner, store(axes, fmt::format("({} - {})", term, total.name))));
}

} // namespace kgenc::fuzz
