#include "tests/random_kernels/generator.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using enum Type;

Text Form::brackets() const {
    return join(extents, "", [](int64_t extent) { return fmt::format("[{}]", extent); });
}

Generator::Generator(Text name, uint64_t seed) : name(std::move(name)), seed(seed), random(seed) {
    constexpr Type types[] = {F32, F32, F32, F32, F64, F64, F16, BF16, U8,  U8,
                              U8,  I8,  I16, U16, I32, I32, U32, I64,  U64, Bool};
    for (int64_t count = between(1, 3); count > 0; count--) palette.push_back(random.one_of(types));
    const std::vector<Text> spaces[] = {{"n"}, {"n"}, {"h", "w"}, {"h", "w"}, {"h", "w"}, {"c", "h", "w"}};
    sizes = random.one_of(spaces);
    if (one_in(10)) sizes.push_back(pick({"2", "3", "4", "32"}));
    depth = static_cast<int>(between(1, 4));
    fuel = static_cast<int>(between(6, 60));
    bare_names = one_in(2);
}

Text Generator::choose(std::initializer_list<Option> options, std::source_location place) {
    Random mask(seed, place.line());
    std::vector<int> weights;
    int total = 0;
    for (const Option& option : options)
        total += weights.emplace_back(mask.below(weights.empty() ? 12 : 3) == 0 ? 0 : option.weight);
    if (total == 0) return options.begin()->write();
    int64_t drawn = random.below(total);
    size_t chosen = 0;
    while ((drawn -= weights[chosen]) >= 0) chosen++;
    return std::data(options)[chosen].write();
}

Type Generator::stored_type() {
    return one_in(16) ? static_cast<Type>(random.below(static_cast<int64_t>(Void))) : random.one_of(palette);
}

Type Generator::integer_type() {
    const Type type = stored_type();
    return is_integer(type) ? type : I32;
}

Form Generator::any_form() {
    Form form{stored_type()};
    const bool likes_arrays = Random(seed, 1).below(3) == 0;
    if (!likes_arrays || one_in(3)) return form;
    // One length keeps recurring, so that whole arrays meet.
    form.extents = {one_in(4) ? random.one_of(std::array{1, 2, 4, 7, 20}) : 2 + Random(seed, 2).below(4)};
    if (one_in(6)) form.extents.insert(form.extents.begin(), between(1, 3));
    return form;
}

Text Generator::stage() {
    const auto around = [&](const Text& heading) {
        scope.nesting++;
        return heading + block([&] {
                   const Text first = stage();
                   return first + (one_in(2) ? stage() : "");
               });
    };
    const bool simple = scope.nesting > 1 || fuel <= 0;
    return part("statement",
                choose({{30, [&] { return foreach_statement(); }},
                        {3, [&] { return write(); }},
                        {simple ? 0 : 2,
                         [&] { return scoped([&] { return around(fmt::format("if ({}) ", condition())) + "\n"; }); }},
                        {simple ? 0 : 3, [&] {
                             return loop([&] {
                                 const Text first = stage(), exit = one_in(3) ? jump() : "";
                                 return first + exit + (one_in(2) ? stage() : "");
                             });
                         }}}));
}

Text Generator::kernel_call() {
    Generator callee(fresh(name + "_inner"), random.bits());
    callee.sizes = sizes;
    callee.palette = palette;
    callee.fuel /= 3;
    declarations += callee.kernel(false);
    std::vector<Text> arguments;
    for (const Local& parameter : callee.values) arguments.push_back(by_value(parameter.form));
    const auto earlier = static_cast<ptrdiff_t>(buffers.size());
    for (const Buffer& parameter : callee.buffers) {
        if (parameter.direction == "temp") continue;
        const auto found = std::find_if(buffers.begin(), buffers.begin() + earlier, [&](const Buffer& own) {
            return parameter.direction == "in" && own.readable && own.form == parameter.form &&
                   std::ranges::equal(own.dimensions, parameter.dimensions, {}, &Dimension::length, &Dimension::length);
        });
        if (found != buffers.begin() + earlier) {
            arguments.push_back(found->name);
            continue;
        }
        Buffer& own = buffers.emplace_back(Buffer{fresh("b"), parameter.form, parameter.direction});
        own.dimensions = parameter.dimensions;
        own.attributes = layout(own, false);
        if (own.direction == "out" && !last_stage && one_in(2)) own.direction = "temp";
        arguments.push_back(own.name);
    }
    return part("statement", fmt::format("{}({});\n", callee.name, join(arguments)));
}

Text Generator::requirement() {
    std::vector<Text> used;
    for (const Buffer& buffer : buffers)
        for (const Dimension& dimension : buffer.dimensions)
            if (std::isalpha(dimension.size[0]) != 0) used.push_back(dimension.size);
    if (used.empty() || !one_in(10)) return "";
    return part("statement", fmt::format("require({} {});\n", random.one_of(used),
                                         pick({"% 2 == 0", "% 4 == 0", ">= 2", "> 0", "<= 64"})));
}

/// One stage with bare names, which does without its foreach if it turns out to name no index.
Text Generator::implicit_points() {
    bare_names = last_stage = true;
    return scoped([&] {
        for (const Text& size : sizes) scope.indices.push_back({fresh("point"), size, true, 0, 0, true});
        scope.foreach_depth++;
        const Text ranges = join(scope.indices, ", ", [](const Index& each) { return each.name + " : " + each.size; });
        Text body = one_in(3) ? declaration() : "";
        body += write();
        return body.find("point") == Text::npos ? body : fmt::format("foreach ({}) {{\n{}}}\n", ranges, body);
    });
}

Text Generator::kernel(bool may_call) {
    const bool is_nest = may_call && one_in(4), is_whole = is_nest || one_in(10);
    Text body = is_nest ? (one_in(3) ? long_loop() : nest()) : is_whole ? implicit_points() : "";
    const int64_t stages = is_whole ? 0 : one_in(2) ? 1 : between(1, 3);
    for (int64_t k = 1; k <= stages; k++) {
        last_stage = k == stages;
        if (one_in(6)) body += statements(2);
        const bool has_shape = sizes.size() > 1 && one_in(2);
        body += may_call && one_in(12) ? kernel_call() : has_shape ? part("statement", pattern()) : stage();
    }
    if (!is_whole && body.find("foreach") == Text::npos) body += foreach_statement();

    // A size exists only if an argument has it.
    for (const Text& size : sizes) {
        const auto has_size = [&](const Buffer& buffer) {
            return buffer.direction != "temp" &&
                   std::ranges::any_of(buffer.dimensions, [&](const Dimension& each) { return each.length() == size; });
        };
        if (std::isalpha(size[0]) != 0 && std::ranges::none_of(buffers, has_size))
            buffers.push_back({fresh("unused"), {U8}, "in", {{size}}});
    }
    Text arguments, temps = is_nest ? "" : requirement();
    for (const Local& argument : values) arguments += part("argument", argument.form.declare(argument.name) + ", ");
    for (const Buffer& buffer : buffers) {
        if (buffer.direction == "temp")
            temps += part("temp", buffer.declaration() + ";\n");
        else
            arguments += part("argument", buffer.declaration() + ", ");
    }
    return declarations + part("declaration", fmt::format("kernel {}({}) {{\n{}{}}}\n", name, arguments, temps, body));
}

} // namespace kgenc::fuzz
