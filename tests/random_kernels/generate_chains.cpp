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
               return fmt::format("{} = {};\n{}({}) = {};\n", form.declare(local), filtered, result.name, join(at),
                                  local);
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
        return fmt::format("{0}({1}) = {2}(i64({3}({4})) + ({5} {6}));\n", result.name, join(at), name_of(form.type),
                           source.name, join(from), at.back(), pick({"% 2", "& 1", "% 3", "& 3", ">> 1", "* 1"}));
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
