// Points never race, because a buffer that they write is pinned to their indices for reads and writes alike.
#include "tests/random_kernels/generator.hpp"

#include <algorithm>

namespace kgenc::fuzz {

using enum Type;

namespace {

constexpr size_t plenty_of_buffers = 7;

Text plus(const Text& text, const Text& offset) { return offset == "0" ? text : text + " + " + offset; }
Text times(int64_t scale, const Text& text) { return scale == 1 ? text : fmt::format("{} * {}", scale, text); }

std::vector<Buffer*> select(std::deque<Buffer>& buffers, ir::Callback<bool(const Buffer&)> wanted) {
    std::vector<Buffer*> found;
    for (Buffer& buffer : buffers)
        if (wanted(buffer)) found.push_back(&buffer);
    return found;
}

} // namespace

Text Dimension::length() const { return plus(times(scale, size), std::to_string(halo)); }

Text Buffer::declaration() const {
    return fmt::format("{} {} {}({}){}{}", direction, name_of(form.type), name,
                       join(dimensions, ", ", [](const Dimension& each) { return each.length(); }), form.brackets(),
                       direction == "temp" && !has_border ? "" : attributes);
}

Text Generator::layout(const Buffer& buffer, bool may_be_view) {
    if (buffer.dimensions.empty()) return "";
    const int arrays = buffer.form.extents.empty() ? 0 : 1;
    return part("layout", choose({{arrays != 0 ? 4 : 40, [] { return Text(); }},
                                  {2 * arrays, [] { return Text(" soa"); }},
                                  {2 * arrays,
                                   [&] {
                                       return " aosoa(" + pick({"3", "4", "8", "32"}) + ")";
                                   }},
                                  {may_be_view ? 1 : 0, [&] {
                                       return " view(" + pick({"1", "4", "32", "2, i64"}) + ")";
                                   }}}));
}

Text Generator::border(Type type) {
    return fmt::format(" border({})", one_in(4) ? literal(type) : pick({"clamp", "clamp", "wrap", "mirror"}));
}

Buffer& Generator::new_input(const Form& wanted) {
    Buffer buffer{fresh("x"), any_form(), "in"};
    if (std::ranges::count(palette, wanted.type) != 0 && !one_in(4)) buffer.form.type = wanted.type;
    if (!wanted.extents.empty()) buffer.form.extents = wanted.extents;
    const bool in_window = std::ranges::any_of(scope.indices, [](const Index& index) { return index.end != 0; });
    const bool is_window = one_in(in_window ? 2 : 5);
    buffer.has_border = is_window && !one_in(3);
    for (const Index& index : scope.indices) {
        if (index.size.empty() || buffer.dimensions.size() == 4 || one_in(index.end != 0 ? 2 : 6)) continue;
        Dimension& dimension = buffer.dimensions.emplace_back(Dimension{index.size});
        if (is_window && !buffer.has_border) dimension.halo = 2 * between(1, 2);
        if (one_in(12)) dimension.scale = between(2, 3);
    }
    if (buffer.dimensions.empty() && !one_in(4)) buffer.dimensions.push_back({random.one_of(sizes)});
    if (buffer.dimensions.size() > 1 && one_in(5))
        std::swap(buffer.dimensions.back(), buffer.dimensions[random.below(std::ssize(buffer.dimensions) - 1)]);
    buffer.has_border = buffer.has_border && !buffer.dimensions.empty();
    buffer.attributes = layout(buffer, !buffer.has_border);
    if (buffer.has_border) buffer.attributes += border(buffer.form.type);
    return buffers.emplace_back(std::move(buffer));
}

Buffer& Generator::new_output() {
    Buffer buffer{fresh("y"), any_form(), !last_stage && one_in(2) ? "temp" : pick({"out", "out", "out", "inout"})};
    for (const Index& index : scope.indices) {
        if (!index.parallel && (index.size.empty() || buffer.dimensions.size() > 2 || one_in(2))) continue;
        Dimension& dimension = buffer.dimensions.emplace_back(Dimension{index.size});
        if (one_in(24)) dimension.scale = between(2, 4);
        if (one_in(24)) dimension.halo = between(1, 2);
        pin(dimension, index);
    }
    if (buffer.dimensions.size() > 1 && one_in(6))
        std::swap(buffer.dimensions.back(), buffer.dimensions[random.below(std::ssize(buffer.dimensions) - 1)]);
    buffer.attributes = layout(buffer, true);
    buffer.readable = buffer.direction != "out";
    return buffers.emplace_back(std::move(buffer));
}

/// Whether every dimension has an index in scope.
bool Generator::covers(const Buffer& buffer) const {
    return std::ranges::all_of(buffer.dimensions, [&](const Dimension& dimension) {
        return std::ranges::count(scope.indices, dimension.size, &Index::size) != 0;
    });
}

/// Whether the current point has a part of the buffer to itself.
bool Generator::owns(const Buffer& buffer) const {
    return buffer.direction != "in" && buffer.combine.empty() &&
           std::ranges::all_of(scope.indices, [&](const Index& index) {
               return !index.parallel || std::ranges::count(buffer.dimensions, index.name, &Dimension::owner) != 0;
           });
}

void Generator::pin(Dimension& dimension, const Index& index) {
    const Text position = one_in(30) ? fmt::format("({} - 1 - {})", index.size, index.name) : index.name;
    dimension.owner = index.name;
    dimension.pin = plus(times(dimension.scale, position), std::to_string(between(0, dimension.halo)));
}

/// Shares out some of the buffers that the enclosing point owns among the points of a new foreach.
void Generator::claim(std::span<const Index> indices) {
    for (Buffer& buffer : buffers) {
        Buffer claimed = buffer;
        for (const Index& index : indices) {
            const auto free = std::ranges::find_if(claimed.dimensions, [&](const Dimension& dimension) {
                return dimension.owner.empty() && dimension.size == index.size;
            });
            if (free != claimed.dimensions.end()) pin(*free, index);
        }
        if (owns(claimed) && one_in(2)) buffer = std::move(claimed);
    }
}

void Generator::release(std::span<const Index> indices) {
    for (Buffer& buffer : buffers) {
        if (!buffer.combine.empty() && scope.foreach_depth == 0 && !scope.result) buffer.readable = true;
        for (Dimension& dimension : buffer.dimensions)
            if (std::ranges::count(indices, dimension.owner, &Index::name) != 0) dimension.owner = dimension.pin = "";
    }
}

/// A constant or a short loop's index, between `low` and `high`.
Text Generator::offset(int64_t low, int64_t high) {
    std::vector<Text> fitting;
    for (const Index& index : scope.indices) {
        if (index.end == 0 || index.end - index.begin > high - low + 1) continue;
        fitting.push_back(plus(index.name, std::to_string(std::max<int64_t>(low - index.begin, 0))));
        if (index.end > high + 1) fitting.pop_back();
    }
    return fitting.empty() || one_in(5) ? std::to_string(between(low, high)) : random.one_of(fitting);
}

/// An index that depends on data. Some are in range only if the data are kind.
Text Generator::loose_index(const Text& length, bool has_border) {
    if (--fuel < 0) return "0";
    const Type stored = integer_type();
    const auto any = [&] { return value({stored == U64 ? I64 : stored}, one_in(3) ? 1 : 0); };
    const auto from_table = [&] {
        Buffer table{fresh("place"), {one_in(4) ? I64 : I32}, "in"};
        for (const Index& index : scope.indices)
            if (index.parallel || (index.end == 0 && one_in(2))) table.dimensions.push_back({index.size});
        return element(buffers.emplace_back(std::move(table)), false);
    };
    return choose({{3, [&] { return fmt::format("mod({}, {})", any(), length); }},
                   {2, [&] { return fmt::format("clamp(i64({}), 0, {} - 1)", any(), length); }},
                   {has_border ? 6 : 0, any},
                   {scope.result ? 0 : 2, from_table}});
}

Text Generator::spelt_border(const Text& position, const Text& size) {
    const Text form = pick({"({0} + {1} + {2}) % {1}", "mod({0} + {2}, {1})", "clamp({0} + {2}, 0, {1} - 1)",
                            "max({0} - 1, 0)", "min({0} + 2, {1} - 1)"});
    return fmt::format(fmt::runtime(form), position, size, offset(-1, 2));
}

Text Generator::index_into(const Dimension& dimension, bool has_border) {
    if (!dimension.pin.empty()) return plus(dimension.pin, offset(0, dimension.scale - 1));
    std::vector<Text> matching;
    for (const Index& index : scope.indices)
        if (index.size == dimension.size) matching.push_back(index.name);
    if (matching.empty() || one_in(40)) return loose_index(dimension.length(), has_border);
    Text position = one_in(3) ? random.one_of(matching) : matching.back();
    if (one_in(16)) position = one_in(4) ? position + " / 2" : fmt::format("{} - 1 - {}", dimension.size, position);
    if (position.find(' ') != Text::npos) position = "(" + position + ")";
    position = times(dimension.scale, position);
    if (has_border && !dimension.slide.empty() && !one_in(8)) return position + dimension.slide;
    if (!has_border && dimension.length() == dimension.size && one_in(20))
        return spelt_border(position, dimension.size);
    if (has_border && one_in(20)) return plus(position, by_value({I32}));
    return plus(position, has_border ? offset(-2, 4) : offset(0, dimension.scale - 1 + dimension.halo));
}

Text Generator::element(const Buffer& buffer, const std::vector<Text>& indices) const {
    bool is_implied = bare_names;
    for (size_t k = 0; k < indices.size(); k++) {
        const Text length = buffer.dimensions[k].length();
        std::vector<Text> spelt_alike;
        for (const Index& index : scope.indices)
            if (index.whole && index.size == length) spelt_alike.push_back(index.name);
        is_implied =
            is_implied && spelt_alike == std::vector{indices[k]} && std::ranges::count(indices, indices[k]) == 1;
    }
    return is_implied ? buffer.name : fmt::format("{}({})", buffer.name, join(indices));
}

Text Generator::element(const Buffer& buffer, bool writes) {
    std::vector<Text> indices;
    for (const Dimension& dimension : buffer.dimensions)
        indices.push_back(index_into(dimension, buffer.has_border && !writes));
    return element(buffer, indices);
}

Text Generator::read_through_function(const Buffer& buffer) {
    std::vector<Text> lengths, parameters, positions, arguments;
    for (const Dimension& dimension : buffer.dimensions) {
        lengths.push_back(fresh("d"));
        positions.push_back(fresh("p"));
        parameters.push_back("index " + positions.back());
        arguments.push_back(index_into(dimension, buffer.has_border));
    }
    const Text function = fresh(name + "_at"), brackets = buffer.form.brackets();
    declarations += part("declaration", fmt::format("{0}{1} {2}(in {0} b({3}){1}, {4}) {{ return b({5}); }}\n",
                                                    name_of(buffer.form.type), brackets, function, join(lengths),
                                                    join(parameters), join(positions)));
    return fmt::format("{}({}, {})", function, buffer.name, join(arguments));
}

Text Generator::read(const Form& form) {
    const bool anywhere = one_in(8), results_only = one_in(2);
    std::vector<Buffer*> known = select(buffers, [&](const Buffer& buffer) {
        return buffer.readable && (anywhere || covers(buffer)) && !buffer.name.starts_with("place");
    });
    const auto is_input = [](const Buffer* buffer) { return buffer->direction == "in"; };
    if (results_only && !std::ranges::all_of(known, is_input)) std::erase_if(known, is_input);
    const bool reuses = !known.empty() && (buffers.size() >= plenty_of_buffers || !one_in(3));
    const Buffer& buffer = reuses ? *random.one_of(known) : new_input(form);
    if (buffer.dimensions.empty() || !is_input(&buffer) || !one_in(10))
        return fit(element(buffer, false), buffer.form, form);
    if (one_in(2)) return fit(read_through_function(buffer), buffer.form, form);

    std::vector<Text> indices;
    for (const Dimension& dimension : buffer.dimensions) indices.push_back(index_into(dimension, false));
    indices.back() += " + 1";
    return fmt::format("({} < {} ? {} : {})", indices.back(), buffer.dimensions.back().length(),
                       fit(element(buffer, indices), buffer.form, form),
                       list(form, [&] { return fmt::format("{}(0)", name_of(form.type)); }));
}

Text Generator::store_and_reuse(const Text& place, const Text& stored) {
    const Text own = place.substr(0, place.find('('));
    const Buffer& buffer = *std::ranges::find(buffers, own, &Buffer::name);
    const Form form = buffer.form, wide = form.of(computing_type(form.type));
    Text text = fmt::format("{} = {};\n", place, stored);
    if (!one_in(3)) return text;
    if (form.type != Bool && one_in(2)) {
        const Text guard = one_in(3) ? fmt::format("if ({}) ", condition()) : "";
        const Text changed = fit("(" + fit(place, form, wide) + " + 1)", wide, form);
        text += part("statement", fmt::format("{}{} = {};\n", guard, place, changed));
        if (one_in(2)) return text;
    }
    Buffer copy = buffer;
    copy.name = fresh("y");
    copy.direction = "out";
    copy.readable = false;
    const Text to = buffers.emplace_back(std::move(copy)).name + place.substr(own.size());
    return text + part("statement", fmt::format("{} = {};\n", to, place));
}

Text Generator::write() {
    const std::vector<Buffer*> owned = select(buffers, [&](const Buffer& each) { return owns(each) && covers(each); });
    Buffer& buffer =
        owned.empty() || (buffers.size() < plenty_of_buffers && one_in(2)) ? new_output() : *random.one_of(owned);
    return scoped([&] {
        Text heading;
        const auto loop_over = [&](int64_t count) {
            scope.indices.push_back({fresh("j"), std::to_string(count), true, 0, count});
            heading += fmt::format("for ({} : {}) ", scope.indices.back().name, count);
            return scope.indices.back().name;
        };
        for (const Dimension& dimension : buffer.dimensions)
            if (dimension.scale > 1 && !one_in(4)) loop_over(dimension.scale);
        Text place = element(buffer, true);
        Form form = buffer.form;
        for (; !form.extents.empty() && one_in(2); form.extents.erase(form.extents.begin()))
            place += one_in(4) ? subscript(form.extents[0]) : "[" + loop_over(form.extents[0]) + "]";
        if (buffer.readable) return heading + assignment(place, form);
        const Text stored = one_in(6) ? reduction(form, depth - 1) : value(form);
        buffer.readable = true;
        if (heading.empty() && form == buffer.form && buffer.direction == "out") return store_and_reuse(place, stored);
        return fmt::format("{}{} = {};\n", heading, place, stored);
    });
}

Text Generator::scatter() {
    Buffer table{fresh("place"), {I32}, "in"}, target{fresh("y"), any_form(), "out", {}, "", "", false, false};
    std::vector<Text> indices;
    for (const Index& index : scope.indices) {
        if (!index.parallel) continue;
        target.dimensions.push_back({index.size});
        indices.push_back(index.name);
    }
    table.dimensions = {target.dimensions.back()};
    indices.back() = fmt::format("{}({})", table.name, indices.back());
    target.attributes = layout(target, false) + pick({" unique", " unique unchecked"});
    const Text stored = value(target.form);
    buffers.push_back(std::move(table));
    buffers.push_back(target);
    return fmt::format("{} = {};\n", element(target, indices), stored);
}

Text Generator::combine() {
    const std::vector<Buffer*> open =
        select(buffers, [](const Buffer& buffer) { return !buffer.combine.empty() && !buffer.readable; });
    if (open.empty() || one_in(2)) {
        Buffer total{fresh("total"), any_form(), pick({"out", "out", "inout"})};
        if (total.form.type == Bool) total.form.type = U32;
        for (const Index& index : scope.indices)
            if (!index.size.empty() && total.dimensions.size() < 2 && one_in(4))
                total.dimensions.push_back({index.size});
        if (one_in(2)) total.dimensions.push_back({one_in(4) ? sizes.back() : pick({"1", "5", "16", "256", "3000"})});
        total.combine = pick({"sum", "sum", "min", "max"});
        total.attributes = layout(total, false) + " reduce(" + total.combine + ")";
        total.readable = false;
        buffers.push_back(std::move(total));
    }
    const Buffer& total =
        *select(buffers, [](const Buffer& each) { return !each.combine.empty() && !each.readable; }).back();
    Text place = element(total, true);
    for (const int64_t extent : total.form.extents) place += subscript(extent);
    const Text term = value({total.form.type});
    if (total.combine == "sum") return fmt::format("{} += {};\n", place, term);
    return fmt::format("{0} = {1}({0}, {2});\n", place, total.combine, term);
}

} // namespace kgenc::fuzz
