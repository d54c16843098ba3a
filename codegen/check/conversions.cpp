// The type in which values meet, and what converts to what.
#include "codegen/check/context.hpp"
#include "codegen/ir/print.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind mixed_signs{"mixed-signs"};
constexpr DiagnosticKind lossy_conversion{"lossy-conversion"};
constexpr DiagnosticKind not_an_integer{"not-an-integer"};
constexpr DiagnosticKind auto_from_literal{"auto-from-literal"};

bool holds(Type wide, Type narrow) { return range_of(narrow).fits(wide); }

/// What is known of several operands' types, lists' items included.
struct Mix {
    std::set<Type> types;
    bool has_real = false; ///< an open one
    std::vector<Literal> choices;
    bool all_choices_known = true;

    void add(const Values& values) {
        for (const Value& value : values) {
            if (value.is_list()) {
                add(value.items);
            } else if (value.open == Open::No) {
                types.insert(value.type());
            } else {
                has_real |= value.open == Open::Real;
                all_choices_known &= !value.choices.empty();
                choices.insert(choices.end(), value.choices.begin(), value.choices.end());
            }
        }
    }

    bool literals_fit(Type type) const {
        return all_choices_known &&
               std::all_of(choices.begin(), choices.end(), [&](const Literal& choice) { return fits(choice, type); });
    }

    /// Void while it is open.
    Type common_type(Narrow narrow, Location location) const {
        if (types.empty()) return Type::Void;
        const Type widest = *types.rbegin();
        if (narrow == Narrow::Kept && types.size() == 1 && literals_fit(widest)) return widest;
        if (is_float(widest)) return computing_type(widest);
        if (has_real) return Type::Void;
        for (const Type type : {Type::I32, Type::U32, Type::I64, Type::U64})
            if (std::all_of(types.begin(), types.end(), [&](Type operand) { return holds(type, operand); }))
                return type;
        fail(mixed_signs, location,
             fmt::format("no type holds both u64 and {}; convert one of them",
                         name_of(*std::find_if(types.begin(), types.end(), is_signed))));
    }

    /// The type that an open result takes from its surroundings.
    Type late_type(Narrow narrow, Type wanted) const {
        if (wanted == Type::Void) return has_real ? Type::F32 : Type::I32;
        if (narrow == Narrow::Kept && types.empty() && literals_fit(wanted)) return wanted;
        if (has_real) return is_float(wanted) ? computing_type(wanted) : Type::F32;
        // Integers divide as integers, whatever receives them.
        return is_float(wanted) && narrow == Narrow::Widens ? Type::I32 : computing_type(wanted);
    }
};

Mix mix_of(const Values& values) {
    Mix mix;
    mix.add(values);
    return mix;
}

Value convert_items(const Value& list, Callback<Value(const Value&)> convert) {
    Value converted{.extents = list.extents, .location = list.location};
    for (const Value& item : list.items) converted.items.push_back(convert(item));
    return converted;
}

} // namespace

Value open_value(Open open, Extents extents, Location location, std::function<Value(Type)> resolve) {
    return {.extents = std::move(extents),
            .location = location,
            .open = open,
            .resolve = std::make_shared<std::function<Value(Type)>>(std::move(resolve))};
}

Value with_common_type(const Values& operands, Narrow narrow, Location location, std::function<Value(Type)> build) {
    const Mix mix = mix_of(operands);
    if (const Type type = mix.common_type(narrow, location); type != Type::Void) return build(type);
    Value value = open_value(
        mix.has_real ? Open::Real : Open::Integer, common_extents(operands, location), location,
        [mix, narrow, build = std::move(build)](Type wanted) { return build(mix.late_type(narrow, wanted)); });
    if (narrow == Narrow::Kept && mix.types.empty() && mix.all_choices_known) value.choices = mix.choices;
    return value;
}

Value settle(Context& cx, const Value& value, Type wanted) {
    if (value.is_list()) return settle(cx, flatten(cx, value), wanted);
    if (value.open == Open::No) return value;
    if (value.resolve) return (*value.resolve)(wanted);
    if (value.open == Open::Real && !is_float(wanted)) wanted = Type::F32;
    return value.with(literal_as(cx, value, wanted == Type::Void ? Type::I32 : wanted, false));
}

Value coerce(Context& cx, const Value& value, Type type) {
    if (value.is_list())
        return flatten(cx, convert_items(value, [&](const Value& item) { return coerce(cx, item, type); }));
    const Value typed = settle(cx, value, type);
    return typed.with(cast(type, typed.expr));
}

bool converts_implicitly(Context& cx, const Expr& value, Type type) {
    const Type from = value->type;
    if (from == type) return true;
    if (is_float(from))
        return type == Type::F64 || type == Type::F32 ? from != Type::F64 : from == Type::F32 && is_half(type);
    if (is_float(type) || holds(type, from)) return true;
    return type == Type::I32 && from == Type::I64 && mentions(value, cx.indices) && cx.ranges.of(value).fits(type);
}

Value convert_implicitly(Context& cx, const Value& value, Type type) {
    if (value.is_list())
        return convert_items(value, [&](const Value& item) { return convert_implicitly(cx, item, type); });
    const bool real_to_integer = value.open == Open::Real && !is_float(type);
    const Value typed = real_to_integer ? value : settle(cx, value, type);
    if (real_to_integer || !converts_implicitly(cx, typed.expr, type)) {
        const std::string_view loss = real_to_integer || (is_float(typed.type()) && !is_float(type)) ? "a fraction"
                                      : is_float(type) ? "range and digits"
                                                       : "range or sign";
        fail(lossy_conversion, value.location,
             fmt::format("converting {} to {} can lose {}; write {}(...) if that is meant",
                         real_to_integer ? "a real" : name_of(typed.type()), name_of(type), loss, name_of(type)));
    }
    return typed.with(cast(type, typed.expr));
}

Value convert_as_written(Context& cx, const Value& value, Type type) {
    if (value.is_list())
        return convert_items(value, [&](const Value& item) { return convert_as_written(cx, item, type); });
    if (value.literal) return value.with(literal_as(cx, value, type, true));
    const bool wraps = value.open == Open::Integer && !value.choices.empty() && !mix_of({value}).literals_fit(type);
    const Value typed = settle(cx, value, wraps ? Type::I64 : type);
    return typed.with(cast(type, typed.expr));
}

Value as_condition(Context& cx, const Value& value) { return flatten(cx, convert_as_written(cx, value, Type::Bool)); }

Expr as_index(Context& cx, const Value& value, std::string_view role) {
    if (value.is_array())
        fail(not_an_integer, value.location, fmt::format("{} must be one integer, not an array", role));
    const Value typed = settle(cx, value, Type::I64);
    if (is_float(typed.type()))
        fail(not_an_integer, value.location,
             fmt::format("{} must be an integer, not {}", role,
                         value.open == Open::No ? name_of(typed.type()) : "a real"));
    return cast(Type::I64, typed.expr);
}

bool is_open_real(const Value& value) {
    const Mix mix = mix_of({value});
    return mix.has_real && std::none_of(mix.types.begin(), mix.types.end(), is_float);
}

Type deduce_type(const Values& values, Location location) {
    const Mix mix = mix_of(values);
    if (const Type type = mix.common_type(Narrow::Kept, location); type != Type::Void) return type;
    if (mix.has_real)
        fail(auto_from_literal, location,
             "'auto' cannot take its type from a real literal, which has none; write f32(...) or f64(...)");
    return Type::I32;
}

std::string describe(Type type, const Extents& extents) {
    return std::string(type == Type::Void ? "" : name_of(type)) + extents_text(extents);
}

} // namespace kgenc::checker
