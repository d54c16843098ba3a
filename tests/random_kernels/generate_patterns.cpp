// Stages in the shapes that have plans of their own, which chance alone would seldom write. What they compute is
// random.
#include "tests/random_kernels/generator.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using enum Type;

/// An input over all the sizes, which most leaves will read.
Buffer& Generator::new_focus(const Form& form) {
    Buffer& buffer = buffers.emplace_back(Buffer{fresh("x"), form, pick({"in", "in", "in", "inout"})});
    for (const Text& size : sizes) buffer.dimensions.push_back({size});
    buffer.attributes = layout(buffer, false);
    focus = &buffer;
    return buffer;
}

Buffer& Generator::new_window(const Form& form) {
    Buffer& buffer = new_focus(form);
    buffer.direction = "in";
    buffer.has_border = !one_in(3);
    if (buffer.has_border) buffer.attributes += border(form.type);
    for (Dimension& dimension : buffer.dimensions) {
        dimension.halo = buffer.has_border ? 0 : between(1, 4);
        if (one_in(10)) dimension.scale = 2;
    }
    return buffer;
}

Text Generator::points_over(std::vector<Text> over, ir::Callback<Text()> body) {
    return scoped([&] {
        const Text ranges = join(over, ", ", [&](const Text& size) { return range_over(size, true); });
        return points(ranges, over.size(), body);
    });
}

Text Generator::total_by_loop(const Text& size, const Form& form) {
    const Text total = fresh("v"), start = fmt::format("{} = {};\n", form.declare(total), value(form, 0));
    const Text loop = scoped([&] {
        const Text range = range_over(size, false), guard = one_in(3) ? fmt::format("if ({}) ", condition()) : "";
        const Text fold = pick({"{0} = {0} + ({1})", "{0} = min({0}, {1})", "{0} = max({1}, {0})"});
        return fmt::format("for ({}) {}{};\n", range, guard, fmt::format(fmt::runtime(fold), total, value(form)));
    });
    scope.locals.push_back({total, form, true});
    return start + part("statement", loop);
}

Text Generator::reduction_over(const Text& size) {
    const Form form{computing_type(one_in(2) && focus->form.type != Bool ? focus->form.type : one_in(2) ? F32 : I32)};
    if (one_in(4)) return total_by_loop(size, form);
    const Text total = scoped([&] {
        const Text range = range_over(size, false), term = value(form);
        if (one_in(8)) return fit(fmt::format("{}({}, {})", pick({"argmin", "argmax"}), range, term), {I64}, form);
        return fmt::format("{}({}, {})", pick({"sum", "sum", "min", "max"}), range, term);
    });
    scope.locals.push_back({fresh("v"), form, true});
    return part("statement", fmt::format("{} = {};\n", form.declare(scope.locals.back().name), total));
}

/// An integer that mostly stays within 16 bits, so that two points can share a register.
Text Generator::pixel_value(int levels) {
    const auto inner = [&] { return pixel_value(levels - 1); };
    const auto tap = [&] {
        if (!scope.locals.empty() && one_in(2)) return fit(scope.locals.back().name, scope.locals.back().form, {I32});
        return fit(element(*focus, false), focus->form, {I32});
    };
    const auto both = [&](std::string_view form) {
        const Text left = inner();
        return fmt::format(fmt::runtime(form), left, inner());
    };
    const auto window = [&] {
        return scoped([&] {
            scope.indices.push_back({fresh("j"), "", false, -1, 2});
            const Text index = scope.indices.back().name;
            return fmt::format("i32({}({} : -1 .. 2, {}))", pick({"sum", "min", "max"}), index, inner());
        });
    };
    if (levels == 0 || --fuel < 0) return part("i32 ", tap(), "i32(1)");
    return part(
        "i32 ",
        choose(
            {{6, [&] { return both("({} + {})"); }},
             {6,
              [&] {
                  return both(pick({"min({}, {})", "max({}, {})"}));
              }},
             {3, window},
             {2,
              [&] {
                  return fmt::format("({} * {})", inner(), pick({"2", "3", "6", "77", "257"}));
              }},
             {2,
              [&] {
                  return fmt::format("({} {} {})", inner(), pick({">>", ">>", "<<", "/"}), between(1, 8));
              }},
             {2,
              [&] {
                  return both(pick({"({} & {})", "({} | {})", "({} ^ {})", "abs({} - {})", "({} - {})", "({} - {})"}));
              }},
             {2,
              [&] {
                  const Text test =
                      both(pick({"{} < {}", "{} >= {}", "{} == {}", "{} > 99 && !{}", "{} <= 7 || {} != 0"}));
                  return one_in(2) ? "i32(" + test + ")" : "(" + test + both(" ? {} : {})");
              }},
             {1,
              [&] {
                  return fmt::format(fmt::runtime(pick({"i32(u8({}))", "i32(saturate(u8, {}))", "i32(u16({}))",
                                                        "(-({}))", "round_shift({}, 3)"})),
                                     inner());
              }},
             {1, [&] { return fmt::format(fmt::runtime("({0} < {1} ? {0} : {1})"), tap(), tap()); }}}),
        "i32(1)");
}

Text Generator::pixel_stage() {
    new_window({one_in(6) ? random.one_of(std::array{I8, U16, I16}) : U8});
    fuel += 20;
    return points_over(sizes, [&] {
        Text body;
        for (int64_t count = between(0, 3); count > 0; count--) {
            const Form form{random.one_of(std::array{U8, U16, I32, I32})};
            const Text start = fit(pixel_value(2), {I32}, form);
            scope.locals.push_back({fresh("v"), form, true});
            body += part("statement", fmt::format("{} = {};\n", form.declare(scope.locals.back().name), start));
            if (one_in(4))
                body += part("statement", fmt::format("{0} = max({0}, {1});\n", scope.locals.back().name,
                                                      fit(pixel_value(1), {I32}, form)));
        }
        Buffer& result = new_output();
        result.form = {one_in(6) ? U16 : U8};
        result.attributes = "";
        result.readable = false;
        const Text place = element(result, true), stored = fit(pixel_value(3), {I32}, result.form);
        result.readable = true;
        return body + store_and_reuse(place, stored);
    });
}

/// A window whose size is known only at launch, or is too large for registers.
Text Generator::filter() {
    Buffer& image = new_focus(one_in(4) ? any_form() : Form{stored_type()});
    image.direction = "in";
    image.has_border = true;
    image.attributes += border(image.form.type);
    return points_over(sizes, [&] {
        const Text before = one_in(3) ? declaration() : "";
        std::vector<Text> ranges;
        Text weight;
        for (Dimension& dimension : std::span(image.dimensions).last(between(1, 2))) {
            if (!ranges.empty() && one_in(3)) continue;
            const Text tap = fresh("tap"), size = random.one_of(sizes);
            ranges.push_back(
                fmt::format(fmt::runtime(pick({"{} : {} % 7", "{} : -2 .. {} % 11", "{} : -4 .. 5"})), tap, size));
            dimension.slide = fmt::format(fmt::runtime(pick({" + {}", " - {}", " + {} - {} % 5"})), tap, size);
            weight = "(" + tap + " + 2)";
        }
        const Form form{computing_type(image.form.type == Bool ? I32 : image.form.type)};
        Text term = value(form, one_in(2) ? 1 : depth);
        if (one_in(2)) term = fmt::format("{} * {}", fit(weight, {I64}, form), term);
        for (Dimension& dimension : image.dimensions) dimension.slide = "";
        const Text total = fresh("v"), over = join(ranges);
        const Text sum = one_in(3) ? fmt::format("{};\nfor ({}) {} += {};\n", form.declare(total), over, total, term)
                                   : fmt::format("{} = {}({}, {});\n", form.declare(total),
                                                 pick({"sum", "sum", "min", "max"}), over, term);
        scope.locals.push_back({total, form, true});
        return before + sum + write();
    });
}

/// Factors for a window's term, some of which are the same along its rows.
Text Generator::box_weight(const std::vector<Index>& taps) {
    const auto numbers = [&](const Index& tap) {
        std::vector<int64_t> row(tap.end);
        for (int64_t& number : row) number = between(one_in(4) ? -3 : 0, one_in(16) ? 40000 : 6);
        return row;
    };
    const auto times = [](const std::vector<int64_t>& row, int64_t factor) {
        return "{" + join(row, ", ", [&](int64_t number) { return std::to_string(number * factor); }) + "}";
    };
    const auto table = [&](const Text& extents, const Text& entries) {
        Text own = fresh(name + "_weights");
        declarations += part("declaration", fmt::format("const i32 {}{} = {};\n", own, extents, entries));
        return own;
    };
    Text factors;
    if (one_in(3)) {
        const Index &down = random.one_of(taps), &across = random.one_of(taps);
        const std::vector<int64_t> row = numbers(across);
        const auto multiple = [&](int64_t factor) { return times(one_in(8) ? numbers(across) : row, factor); };
        const Text entries = "{" + join(numbers(down), ", ", multiple) + "}";
        factors = fmt::format(" * {}[{}][{}]", table(fmt::format("[{}][{}]", down.end, across.end), entries), down.name,
                              across.name);
    }
    for (const Index& tap : taps)
        if (one_in(4))
            factors += fmt::format(" * {}[{}]", table(fmt::format("[{}]", tap.end), times(numbers(tap), 1)), tap.name);
    return factors;
}

/// Totals over small windows of several dimensions, with or without weights, often of pixels with a few channels.
Text Generator::boxes() {
    Form form{random.one_of(std::array{U8, U8, I8, U16, F16, F32, I32})};
    if (one_in(3)) form.extents = {between(2, 4)};
    Buffer& image = new_window(form);
    const Form wide = form.of(computing_type(form.type));
    return points_over(sizes, [&] {
        const std::vector<Index> point(scope.indices.end() - std::ssize(sizes), scope.indices.end());
        Text body, total;
        do {
            std::vector<Index> taps;
            std::vector<Text> at;
            for (size_t k = 0; k < point.size(); k++) {
                const Dimension& dimension = image.dimensions[k];
                at.push_back(fmt::format("{} * {}", dimension.scale, point[k].name));
                if (k + 2 < point.size() && one_in(2)) continue;
                taps.push_back({.name = fresh("tap"), .end = image.has_border ? between(2, 5) : dimension.halo + 1});
                at.back() += fmt::format(" + {} - {}", taps.back().name, image.has_border ? between(0, 3) : 0);
            }
            if (one_in(4)) std::ranges::reverse(taps);
            const Text over =
                join(taps, ", ", [](const Index& tap) { return fmt::format("{} : {}", tap.name, tap.end); });
            const Text term = fit(element(image, at), form, wide) + (one_in(2) ? box_weight(taps) : "");
            const Text own = fresh("v");
            const Text kind = pick({"sum", "sum", "min", "max"});
            if (one_in(6))
                body += fmt::format("{};\nif ({}) {} = {}({}, {});\n", wide.declare(own), condition(), own, kind, over,
                                    term);
            else if (one_in(3))
                body += fmt::format("{} = {};\nfor ({}) {} = {};\n", wide.declare(own), value(wide, 0), over, own,
                                    kind == "sum" ? own + " + " + term : fmt::format("{}({}, {})", kind, term, own));
            else
                body += fmt::format("{} = {}({}, {});\n", wide.declare(own), kind, over, term);
            total += (total.empty() ? "" : " - ") + own;
        } while (one_in(4));
        Buffer& result = new_output();
        result.form = one_in(2) ? form : wide;
        result.attributes = "";
        const Text place = element(result, true);
        return body + store_and_reuse(place, fit("(" + total + ")", wide, result.form));
    });
}

Text Generator::pattern() {
    const std::vector<Text> all = sizes, outer(all.begin(), all.end() - 1), inner{all.back()};
    const auto plain = [&] { return Form{stored_type()}; };
    const auto finish = [&] {
        const Text start = one_in(2) ? statements(2) : "";
        return start + write();
    };
    const auto window = [&] {
        new_window(one_in(3) ? any_form() : plain());
        return points_over(all, finish);
    };
    const auto transposition = [&] {
        std::vector<Dimension>& dimensions = new_focus(one_in(4) ? any_form() : plain()).dimensions;
        std::swap(dimensions.back(), dimensions[random.below(std::ssize(outer))]);
        return points_over(all, finish);
    };
    const auto row_used_again = [&] {
        new_focus(one_in(6) ? any_form() : plain());
        return points_over(outer, [&] {
            Text body = reduction_over(all.back());
            while (one_in(3)) body += one_in(3) ? statement() : reduction_over(all.back());
            const Text last = one_in(5) ? write() : points_over(inner, finish);
            // The points of a range may as well take turns.
            const size_t word = one_in(4) ? last.find("foreach") : Text::npos;
            return body + (word == Text::npos ? last : last.substr(0, word) + "for" + last.substr(word + 7));
        });
    };
    const auto totals = [&] {
        new_focus(one_in(6) ? any_form() : plain());
        std::vector<Text> rest = all;
        const auto reduced = rest.begin() + random.below(std::ssize(rest));
        const Text size = *reduced;
        rest.erase(reduced);
        return points_over(rest, [&] {
            const Text total = reduction_over(size);
            return total + write();
        });
    };
    const auto histogram = [&] {
        new_focus({integer_type()});
        return points_over(all, [&] { return combine(); });
    };
    const Text text = choose({{3, window},
                              {3, [&] { return pixel_stage(); }},
                              {4, [&] { return boxes(); }},
                              {2, transposition},
                              {3, [&] { return filter(); }},
                              {3, row_used_again},
                              {3, totals},
                              {2, histogram},
                              {2, [&] { return two_filters(); }},
                              {1, [&] { return enlargement(); }},
                              {1, [&] { return small_product(); }},
                              {1, [&] { return filled_rows(); }},
                              {1, [&] { return block_totals(); }},
                              {3, [&] { return window_by_hand(); }},
                              {2, [&] { return scan(); }}});
    focus = nullptr;
    return text;
}

} // namespace kgenc::fuzz
