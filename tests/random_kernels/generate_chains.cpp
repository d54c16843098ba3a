// Stages that a pass joins to the one before, or takes apart.
#include "tests/random_kernels/generator.hpp"

namespace kgenc::fuzz {

using enum Type;

/// Points over every size, with the names of their indices.
Text Generator::whole_points(const std::vector<Text>& lengths, ir::Callback<Text(std::vector<Text>)> body) {
    return scoped([&] {
        std::vector<Text> at, ranges;
        for (const Text& length : lengths) {
            scope.indices.push_back({.name = at.emplace_back(fresh("r")), .size = length, .parallel = true});
            ranges.push_back(at.back() + " : " + length);
        }
        return points(join(ranges), lengths.size(), [&] { return body(at); });
    });
}

/// One filter fills a temp, and another reads it, mostly along another axis.
Text Generator::two_filters() {
    const Form form{stored_type(), one_in(6) ? std::vector<int64_t>{3} : std::vector<int64_t>{}};
    Buffer& source = new_focus(form);
    const Text rule = border(form.type);
    source.direction = "in";
    source.attributes += rule;
    source.has_border = true;
    Buffer& temp = buffers.emplace_back(Buffer{fresh("t"), form, "temp", source.dimensions});
    temp.attributes = one_in(4) ? border(form.type) : rule;
    temp.has_border = true;
    temp.readable = false;
    const auto filter = [&](const Buffer& buffer, std::vector<Text> at) {
        const Text own = fmt::format("{}({})", buffer.name, join(at)), step = fresh("j");
        at[random.below(std::ssize(at))] += " + " + step;
        const Form wide = form.of(computing_type(form.type));
        return fit(fmt::format("({} + {}({} : {} .. 2, {}({})))", fit(own, form, wide), pick({"sum", "max"}), step,
                               between(-2, 0), name_of(wide.type), fmt::format("{}({})", buffer.name, join(at))),
                   wide, form);
    };
    const Text first = whole_points(sizes, [&](const std::vector<Text>& at) {
        return fmt::format("{}({}) = {};\n", temp.name, join(at), filter(source, at));
    });
    return first + whole_points(sizes, [&](const std::vector<Text>& at) {
               const Text filtered = filter(temp, at);
               const Text local = scope.locals.emplace_back(Local{fresh("v"), form}).name;
               const Buffer& result = buffers.emplace_back(Buffer{fresh("y"), form, "out", source.dimensions});
               return fmt::format("{} = {};\n{}", form.declare(local), filtered,
                                  store_and_reuse(fmt::format("{}({})", result.name, join(at)), local));
           });
}

/// Each point of an input serves several of an output.
Text Generator::enlargement() {
    const Form form{integer_type()};
    const Buffer& source = new_focus(form);
    Buffer& result = buffers.emplace_back(Buffer{fresh("y"), form, "out", source.dimensions});
    std::vector<Text> lengths;
    for (Dimension& dimension : result.dimensions) {
        dimension.scale = between(1, 4);
        lengths.push_back(dimension.length());
    }
    return whole_points(lengths, [&](const std::vector<Text>& at) {
        std::vector<Text> from;
        for (size_t k = 0; k < at.size(); k++)
            from.push_back(fmt::format("{} / {}", at[k], result.dimensions[k].scale));
        return store_and_reuse(fmt::format("{}({})", result.name, join(at)),
                               fmt::format("{}(i64({}({})) + ({} {}))", name_of(form.type), source.name, join(from),
                                           at.back(), pick({"% 2", "& 1", "% 3", "& 3", ">> 1", "* 1"})));
    });
}

/// A few outputs for each short column of an input.
Text Generator::small_product() {
    const Form form{stored_type()}, wide{computing_type(form.type)};
    Buffer source{fresh("x"), form, "in"}, result{fresh("y"), wide, "out"};
    std::vector<Text> lengths = sizes;
    const int64_t place = random.below(std::ssize(sizes));
    if (one_in(3) && place + 1 < std::ssize(sizes))
        lengths[place] += " + 2";
    else
        lengths.insert(lengths.begin() + place, std::to_string(between(2, 9)));
    for (const Text& length : lengths) result.dimensions.push_back({length});
    source.dimensions = result.dimensions;
    const Text height = source.dimensions[place].size = std::to_string(between(3, 12));
    source.readable = result.readable = false;
    buffers.insert(buffers.end(), {source, result});
    return whole_points(lengths, [&](std::vector<Text> at) {
        const Text target = element(result, at), row = at[place], down = at[place] = fresh("j");
        const Text weight = fit(fmt::format("({} + 2 * {})", row, down), {I64}, wide);
        const Text term = fmt::format("{} * {} + {}", weight, fit(element(source, at), form, wide), value(wide, 1));
        return store_and_reuse(target, fmt::format("{}({} : {}, {})", pick({"sum", "sum", "max"}), down, height, term));
    });
}

/// Totals down the first size and over a few neighbours along the last.
Text Generator::block_totals() {
    Buffer& source = new_focus({stored_type(), one_in(4) ? std::vector<int64_t>{2} : std::vector<int64_t>{}});
    const Form wide = source.form.of(computing_type(source.form.type));
    Buffer& result = buffers.emplace_back(Buffer{fresh("y"), wide, "out", source.dimensions});
    result.dimensions.erase(result.dimensions.begin());
    Dimension& row = source.dimensions.back();
    row.scale = between(1, 3);
    row.halo = between(1, 2);
    return whole_points({sizes.begin() + 1, sizes.end()}, [&](std::vector<Text> at) {
        const Text target = element(result, at), down = fresh("r"), tap = fresh("j");
        at.back() = fmt::format("{} * {} + {}", row.scale, at.back(), tap);
        at.insert(at.begin(), down);
        std::vector<Text> ranges{down + " : " + sizes[0], fmt::format("{} : {}", tap, row.scale + row.halo)};
        if (one_in(4)) std::ranges::reverse(ranges);
        const Text term = fit(element(source, at), source.form, wide);
        return store_and_reuse(target, fmt::format("{}({}, {})", pick({"sum", "sum", "min"}), join(ranges), term));
    });
}

/// Each point fills a row of a temp, and then goes over it again and again.
Text Generator::filled_rows() {
    const Form form{stored_type()}, wide{computing_type(form.type)};
    Buffer temp{fresh("t"), form, "temp", new_focus({stored_type()}).dimensions};
    temp.readable = false;
    buffers.push_back(temp);
    return whole_points({sizes.begin(), sizes.end() - 1}, [&](std::vector<Text> at) {
        at.emplace_back();
        const auto own = [&](const Text& along) {
            at.back() = along;
            return element(temp, at);
        };
        Text body =
            whole_points({one_in(6) ? sizes.back() + " / 2" : sizes.back()}, [&](const std::vector<Text>& along) {
                return fmt::format("{} = {};\n", own(along[0]), value(form));
            });
        Text total = "1";
        for (int64_t count = between(2, 3); count > 0; count--) {
            const Text along = fresh("r"), term = fit(own(along), form, wide) + " - " + total;
            total = scope.locals.emplace_back(Local{fresh("v"), wide}).name;
            body += fmt::format("{} = {}({} : {}, {});\n", wide.declare(total), pick({"sum", "min", "max"}), along,
                                sizes.back(), term);
        }
        const Buffer& result = buffers.emplace_back(Buffer{fresh("y"), wide, "out", temp.dimensions});
        return body + whole_points({sizes.back()}, [&](const std::vector<Text>& along) {
                   const Text term = fit(own(along[0]), form, wide);
                   return store_and_reuse(element(result, at), term + " - " + total);
               });
    });
}

/// Each point goes along the last size, or the first, and carries a value from turn to turn.
Text Generator::scan() {
    const Form form = new_focus({stored_type()}).form;
    std::vector<Text> rest = sizes;
    const auto along = one_in(3) ? rest.begin() : rest.end() - 1;
    const Text size = *along;
    rest.erase(along);
    return points_over(rest, [&] {
        const Text carried = scope.locals.emplace_back(Local{fresh("v"), form, true}).name;
        return form.declare(carried) + ";\n" + scoped([&] {
                   const Text range = range_over(size, false), update = assignment(carried, form);
                   return fmt::format("for ({}) {{\n{}{}}}\n", range, update, write());
               });
    });
}

} // namespace kgenc::fuzz
