// Loads and stores, and the loops over lanes that do whatever has no vector form.
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

/// Definitions are worked out again for each lane, and a chain of them could double at every link.
constexpr int most_scalar_steps = 20000;

Expr address_of(const Expr& access, const Expr& offset) { return unary(Op::Address, load(access->variable, {offset})); }

} // namespace

/// `is_certain` says that every active lane evaluates it, so that parts may be worked out as vectors beforehand.
Expr Vectoriser::at_lane(const Expr& expr, const Expr& lane, bool is_certain) {
    if (!varies(expr)) return scalar(expr);
    if (++scalar_steps > most_scalar_steps) throw TooWide{};
    const Var variable = scalar_of(expr);
    if (variable == setting.lane) return lane;
    if (const auto found = forms.find(variable); found != forms.end() && (!found->second.rest || !fits(expr))) {
        const auto& [base, stride, rest] = found->second;
        const Expr linear = base + lane * stride;
        return cast(expr->type, rest ? binary(Op::Add, linear, at_lane(rest, lane, false)) : linear);
    }
    // Index arithmetic is as cheap in scalars, and a load is cheaper.
    const bool is_light = is_buffer(expr->variable) || expr->type == Type::I64 || expr->op == Op::Inside ||
                          expr->op == Op::Cast || expr->op == Op::Intrinsic;
    if (!variable && (!is_certain || is_light || !fits(expr))) return operation_at_lane(expr, lane, is_certain);
    const bool has_sign = is_integer(expr->type) && needs_sign({expr});
    return extract(expr->type, name("value", vector(expr)), lane, has_sign);
}

Expr Vectoriser::operation_at_lane(const Expr& expr, const Expr& lane, bool is_certain) {
    if (expr->op == Op::Reference || expr->op == Op::Shuffle) throw TooWide{};
    if (expr->op == Op::Intrinsic && expr->text == "each_lane") return at_lane(expr->operands[0], lane, is_certain);
    const bool is_lazy = short_circuits(expr->op);
    std::vector<Expr> operands;
    for (const Expr& part : expr->operands)
        operands.push_back(at_lane(part, lane, is_certain && (!is_lazy || operands.empty())));
    if (expr->op != Op::Load || !divergence.varies(expr->variable)) return with_operands(expr, std::move(operands));
    const bool has_sign = is_integer(expr->type) && needs_sign({expr});
    return extract(expr->type, load(vectors.at(expr->variable), std::move(operands)), lane, has_sign);
}

void Vectoriser::for_each_lane(Callback<Block(const Expr&)> action) {
    const Var lane = local("lane", Type::I64);
    Block body;
    append_if(body, mask ? extract(Type::Bool, mask, load(lane), true) : boolean(true), action(load(lane)));
    out->emplace_back(For{{lane, index(0), lane_count()}, std::move(body)});
}

Expr Vectoriser::lane_by_lane(const Expr& expr) {
    const Type stored = is_integer(expr->type) && bytes_of(expr->type) > bytes ? word(false) : expr->type;
    const Type element = element_of(packed(stored));
    const Var results = local("results", element, {most_lanes()});
    out->emplace_back(Declare{.variable = results, .zeroed = bool(mask)});
    for_each_lane([&](const Expr& lane) {
        const Expr value = operation_at_lane(expr, lane, true);
        return Block{Store{load(results, {lane}), is_half(stored) ? bitcast(element, value) : cast(element, value)}};
    });
    const Expr joined = routine("join", packed(stored), packed(stored), {reference(results)});
    if (stored == Type::Bool) return compare(Op::NotEqual, unpack(Type::U8, joined), word_constant(0));
    return unpack(stored, joined);
}

Expr Vectoriser::read(const Expr& access) {
    const Var& variable = access->variable;
    if (variable == setting.lane) return lane_indices();
    if (is_buffer(variable)) return read_buffer(access);
    if (is_small_table(*variable) && bytes_of(access->type) <= bytes)
        return unpack(access->type, look_up(access, reference(variable), table_length(*variable)));
    std::vector<Expr> indices;
    for (const Expr& at : access->operands) {
        if (varies(at)) return lane_by_lane(access);
        indices.push_back(scalar(at));
    }
    return load(vectors.at(variable), std::move(indices));
}

/// Null unless the elements lie close together, at even steps.
Expr Vectoriser::read_run(const Expr& access, const Form& form) {
    const Type type = packed(access->type);
    if (form.rest) return {};
    if (form.stride == 1 && mask) return routine("load_some", type, type, {address_of(access, form.base), mask});
    if (form.stride == 1) return routine("load", type, type, {address_of(access, form.base)});
    if (mask) return {};
    if (form.stride == -1)
        return routine("reverse", {routine("load", type, type, {address_of(access, form.base - (lane_count() - 1))})});
    // The elements in between are read too, so no other thread may be writing them.
    if (form.stride < 2 || form.stride > widest_spacing || setting.changing.contains(access->variable)) return {};
    return routine("load_spaced", type, type, {address_of(access, form.base), number(Type::I32, form.stride)});
}

/// Null unless each element serves a few neighbouring lanes, as in upsampling.
Expr Vectoriser::read_repeated(const Expr& access, const Form& form) {
    constexpr int64_t most_repeats = 16;
    if (mask || !form.rest || form.stride != 0) return {};
    Expr quotient = form.rest;
    while (quotient->op == Op::Cast && is_integer(quotient->operands[0]->type) &&
           ranges.of(quotient->operands[0]).fits(quotient->type))
        quotient = Expr(quotient->operands[0]);
    if (quotient->op != Op::Divide && quotient->op != Op::FloorDivide && quotient->op != Op::ShiftRight) return {};
    const int64_t by = std::clamp<int64_t>(constant_value(quotient->operands[1]).value_or(0), 0, most_repeats + 1);
    const int64_t repeats = quotient->op == Op::ShiftRight ? int64_t{1} << by : by;
    const Form dividend = form_of(quotient->operands[0]);
    if (repeats < 2 || repeats > most_repeats || dividend.rest || dividend.stride != 1 ||
        ranges.of(quotient->operands[0]).low < 0)
        return {};
    const Type type = packed(access->type);
    return routine("load_repeated", type, type,
                   {address_of(access, form.base + dividend.base / repeats), cast(Type::I32, dividend.base % repeats),
                    number(Type::I32, repeats)});
}

/// The packed `value` where the condition holds, and otherwise what the lanes read one at a time.
Expr Vectoriser::either_way(const Expr& access, const Expr& condition, const Expr& value) {
    const Var place = local(access->variable->name + "_lanes", value->type);
    out->emplace_back(Declare{.variable = place, .zeroed = false});
    Block otherwise = collect(mask, [&] {
        out->emplace_back(Store{load(place), pack(access->type, lane_by_lane(access))});
    });
    append_if(*out, condition, {Store{load(place), value}}, std::move(otherwise));
    return load(place);
}

/// An element is looked up by the low bytes of its lane, whatever the rest hold.
Expr Vectoriser::look_up(const Expr& access, const Expr& table, int64_t length) {
    const Type elements = VectorOps(bytes_of(access->type)).words(false);
    const Expr found = routine("look_up", elements, elements,
                               {table, number(Type::I32, length), as(elements, vector(access->operands[0]))});
    return either_way(access, routine("looks_up", elements, Type::Bool),
                      pack(access->type, as(held(access->type), found)));
}

Expr Vectoriser::read_scattered(const Expr& access, const Form& form) {
    if (const auto table = setting.tables.find(access->variable); table != setting.tables.end())
        return look_up(access, address_of(access, index(0)), table->second);
    if (Expr repeated = read_repeated(access, form)) return repeated;
    const Expr offsets = varying_part(form);
    if (!form.rest || bytes < 4 || !ranges.of(offsets).fits(word(true)))
        return pack(access->type, lane_by_lane(access));
    const Type type = packed(access->type);
    return routine("gather", type, type,
                   {address_of(access, index(0)), form.base, as(words(true), vector(offsets)), active()});
}

Expr Vectoriser::read_buffer(const Expr& access) {
    for (const auto& [known, value] : loaded)
        if (same(known, access)) return value;
    if (bytes_of(access->type) > bytes) throw TooWide{};
    Expr condition = boolean(true);
    const Form likely = form_of(access->operands[0], &condition);
    Expr value = read_run(access, likely);
    if (value && !is_constant(condition, 1)) value = either_way(access, condition, value);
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

/// Each lane moves `count` elements, which follow those of the lane before.
void Vectoriser::transfer(const Transfer& stmt) {
    const bool loads = is_buffer(stmt.from->variable);
    const Expr &there = loads ? stmt.from : stmt.to, &here = loads ? stmt.to : stmt.from;
    if (setting.rows.contains(there->variable)) return transfer_row(stmt, loads);
    const Form form = form_of(there->operands[0]);
    const Var field = local("e", Type::I64);
    const auto for_each_field = [&](Callback<void()> action) {
        out->emplace_back(
            For{.axis = {field, index(0), index(stmt.count)}, .body = collect(mask, action), .unroll = true});
    };
    const Expr own = load(here->variable, {load(field)});
    if (form.rest || form.stride != stmt.count) {
        const Expr element = load(there->variable, {there->operands[0] + field});
        return for_each_field([&] { assignment(loads ? Store{own, element} : Store{element, own}); });
    }
    const Type type = packed(there->type);
    const Var fields = local(here->variable->name + "_fields", type, {stmt.count});
    const Expr packed_field = load(fields, {load(field)});
    std::vector<Expr> operands{address_of(there, form.base), reference(fields), number(Type::I32, stmt.count)};
    if (mask) operands.push_back(mask);
    if (!mask && !loads) operands.push_back(streams(there->variable) ? setting.streams : boolean(false));
    const std::string family = std::string(loads ? "load" : "store") + (mask ? "_some_fields" : "_fields");
    out->emplace_back(Declare{.variable = fields, .zeroed = false});
    if (!loads) for_each_field([&] { out->emplace_back(Store{packed_field, pack(there->type, vector(own))}); });
    out->emplace_back(Evaluate{routine(family, type, Type::Void, std::move(operands))});
    if (loads) for_each_field([&] { out->emplace_back(Store{read(own), unpack(there->type, packed_field)}); });
}

/// The routines hold each element in the low bytes of its lane.
void Vectoriser::transfer_row(const Transfer& stmt, bool loads) {
    const Expr &there = loads ? stmt.from : stmt.to, &here = loads ? stmt.to : stmt.from;
    const auto& [length, stride] = setting.rows.at(there->variable);
    const Var& array = vectors.at(here->variable);
    const Type bits = packed(integer_type(bytes_of(there->type), false));
    std::vector<Expr> operands{address_of(there, at_lane(there->operands[0], index(0), true)), stride, reference(array),
                               cast(Type::I32, length)};
    if (mask) operands.push_back(mask);
    const std::string family = std::string(loads ? "load" : "store") + (mask ? "_some_rows" : "_rows");
    out->emplace_back(Evaluate{routine(family, bits, Type::Void, std::move(operands))});
    if (!loads || !is_signed(there->type) || bytes_of(there->type) == bytes) return;
    const Var field = local("e", Type::I64);
    const Expr element = load(array, {load(field)});
    out->emplace_back(For{{field, index(0), length}, {Store{element, wrap(there->type, element)}}});
}

} // namespace kgenc::ir
