// Loads and stores.
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

#include <algorithm>

namespace kgenc::ir {

Expr Vectoriser::address_of(const Expr& access, const Expr& offset) {
    return unary(Op::Address, load(access->variable, {offset}));
}

Expr Vectoriser::read(const Expr& access) {
    const Var& variable = access->variable;
    if (variable == setting.lane) return lane_indices();
    if (is_buffer(variable)) return read_buffer(access);
    if (is_small_table(*variable) && bytes_of(access->type) <= bytes)
        return unpack(access->type, look_up(access, reference(variable), table_length(*variable)));
    std::vector<Expr> indices;
    for (const Expr& at : access->operands) {
        if (varies(at)) return read_any_of(access, indices.size());
        indices.push_back(scalar(at));
    }
    return load(vectors.at(variable), std::move(indices));
}

/// Of a local array, whose index at `position` varies. A few elements are quicker to choose among than to index.
Expr Vectoriser::read_any_of(const Expr& access, size_t position) {
    constexpr int64_t most_choices = 8;
    int64_t choices = 1;
    for (size_t k = position; k < access->operands.size(); k++)
        if (varies(access->operands[k])) choices *= access->variable->extents[k];
    const Expr& at = access->operands[position];
    if (choices > most_choices || can_fault(at)) return lane_by_lane(access);
    Expr chosen;
    for (int64_t k = 0; k < access->variable->extents[position]; k++) {
        Operands indices = access->operands;
        indices[position] = number(at->type, k);
        const Expr element = load(access->variable, std::move(indices));
        chosen = k == 0 ? element : select(equal(at, k), element, chosen);
    }
    return vector(chosen);
}

/// Null unless the elements lie close together, at even steps.
Expr Vectoriser::read_run(const Expr& access, const Form& form) {
    const Type type = packed(access->type);
    if (form.rest) return {};
    if (form.stride == 1 && mask && access->access.readable != Readable::InEveryLane)
        return routine("load_some", type, type, {address_of(access, form.base), mask});
    if (form.stride == 1) {
        const bool is_whole = bytes_of(access->type) == bytes;
        const bool is_held =
            is_whole && bytes >= 4 && is_float(access->type) && setting.read_once.contains(access->variable);
        return routine(is_held                            ? "load_once"
                       : is_whole && setting.reads_halves ? "load_halves"
                                                          : "load",
                       type, type, {address_of(access, form.base)});
    }
    if (form.stride == -1 && !mask)
        return routine("reverse", {routine("load", type, type, {address_of(access, form.base - (lane_count() - 1))})});
    if (form.stride < 2 || form.stride > widest_spacing) return {};
    const Expr first = address_of(access, form.base), gap = number(Type::I32, form.stride);
    // Without a mask the elements in between are read too, so no other thread may be writing them.
    if (mask || setting.changing.contains(access->variable))
        return routine("load_some_spaced", type, type, {first, gap, active()});
    return routine("load_spaced", type, type, {first, gap});
}

Expr Vectoriser::read_between(const Expr& use) {
    const Expr& access = use->operands[0];
    if (mask || bytes_of(access->type) != bytes || access->op != Op::Load) return vector(access);
    const Form form = form_of(access->operands[0]);
    if (form.rest || form.stride != 1) return vector(access);
    const Type type = packed(access->type);
    const Expr value = routine("load_between", type, type,
                               {address_of(access, form.base), scalar(use->operands[1]), use->operands[2]});
    return unpack(access->type, name(access->variable->name + "_lanes", value));
}

/// It adds no statement, so that it can stand where it may not be evaluated.
Expr Vectoriser::read_edge(const Expr& use) {
    const Operands& operands = use->operands;
    const Type type = packed(use->type);
    const Expr& step = operands[3];
    const Expr first = form_of(operands[2]).base * step + operands[4];
    return unpack(use->type, routine("load_edge", type, type,
                                     {operands[0], operands[1], first, cast(Type::I32, step), operands[5], operands[6],
                                      pack(use->type, splat(operands[7]))}));
}

/// An element is looked up by the low bytes of its lane, whatever the rest hold.
Expr Vectoriser::look_up(const Expr& access, const Expr& table, int64_t length) {
    const Type elements = VectorOps(bytes_of(access->type)).words(false);
    const Expr found = routine("look_up", elements, elements,
                               {table, number(Type::I32, length), as(elements, vector(access->operands[0]))});
    return either_way(routine("looks_up", elements, Type::Bool), pack(access->type, as(held(access->type), found)),
                      [&] { return pack(access->type, lane_by_lane(access)); });
}

Expr Vectoriser::read_scattered(const Expr& access, const Form& form) {
    if (const auto table = setting.tables.find(access->variable); table != setting.tables.end())
        return look_up(access, address_of(access, index(0)), table->second);
    if (Expr groups = read_groups(access)) return groups;
    const Expr offsets = varying_part(form);
    if (!form.rest || bytes < 4 || !ranges.of(offsets).fits(word(true))) {
        // Wider lanes cost less than a division for each.
        if (!mask && contains(offsets, [&](const Expr& part) { return is_shared_division(part); })) throw TooWide{};
        return pack(access->type, lane_by_lane(access));
    }
    const Type type = packed(access->type);
    // Offsets that stay this close pick from a table, and seldom follow one another.
    constexpr int64_t longest_table = 1 << 16;
    if (const Range range = ranges.of(offsets); form.stride == 0 && range.high - range.low < longest_table)
        return routine("gather_apart", type, type,
                       {address_of(access, index(0)), form.base, as(words(true), vector(offsets)), active()});
    const bool may_read_between = !mask && !setting.changing.contains(access->variable);
    return routine("gather", type, type,
                   {address_of(access, index(0)), form.base, as(words(true), vector(offsets)), active(),
                    boolean(may_read_between)});
}

Expr Vectoriser::read_buffer(const Expr& access) {
    for (const auto& [known, value] : loaded)
        if (same(known, access)) return value;
    if (bytes_of(access->type) > bytes) throw TooWide{};
    Expr condition = boolean(true);
    const Form likely = form_of(access->operands[0], &condition);
    Expr value = read_run(access, likely);
    if (value)
        value = either_way(condition, value, [&] {
            const Expr groups = read_groups(access);
            return groups ? groups : pack(access->type, lane_by_lane(access));
        });
    if (!value) value = read_scattered(access, form_of(access->operands[0]));
    value = unpack(access->type, name(access->variable->name + "_lanes", value));
    if (is_stable(access)) loaded.emplace_back(access, value);
    return value;
}

bool Vectoriser::streams(const Var& buffer) {
    const bool wanted =
        setting.streamed.contains(buffer) && (setting.streams_narrow || bytes_of(buffer->type) == bytes);
    has_streams = has_streams || wanted;
    return wanted;
}

void Vectoriser::write_lanes(const Store& stmt) {
    for_each_lane([&](const Expr& lane) {
        const Expr value = at_lane(stmt.value, lane, true);
        return Block{Store{operation_at_lane(stmt.target, lane, true), value, stmt.combine}};
    });
}

void Vectoriser::write_buffer(const Store& stmt) {
    const Expr& target = stmt.target;
    const Form form = form_of(target->operands[0]);
    const Type type = packed(target->type);
    const bool is_run = !form.rest && (form.stride == 1 || (form.stride == -1 && !mask));
    const bool scatters = form.rest && bytes >= 4 && ranges.of(varying_part(form)).fits(word(true));
    if (stmt.combine != Combine::None) return write_lanes(stmt);

    // Packing keeps the low bytes anyway.
    const bool narrows =
        stmt.value->op == Op::Cast && is_integer(target->type) && is_integer(stmt.value->operands[0]->type);
    const Expr values = vector(narrows ? stmt.value->operands[0] : stmt.value), value = pack(target->type, values);
    const auto emit = [&](std::string_view family, std::vector<Expr> operands) {
        out->emplace_back(Evaluate{routine(family, type, Type::Void, std::move(operands))});
    };
    if (scatters)
        return emit("scatter", {address_of(target, index(0)), form.base, as(words(true), vector(varying_part(form))),
                                value, active()});
    if (!is_run) {
        const Expr once = name("value", values);
        return for_each_lane([&](const Expr& lane) {
            return Block{Store{operation_at_lane(target, lane, true), extract(target->type, once, lane, false)}};
        });
    }
    if (form.stride == -1)
        return emit("store", {address_of(target, form.base - (lane_count() - 1)), routine("reverse", {value})});
    const Expr place = address_of(target, form.base);
    if (mask) return emit("store_some", {place, value, mask});
    if (streams(target->variable)) return emit("stream", {place, value, setting.streams});
    emit("store", {place, value});
}

} // namespace kgenc::ir
