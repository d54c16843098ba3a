// Moves each lane's own record or row between a buffer and a local array.
#include "codegen/analysis/effects.hpp"
#include "codegen/passes/lanes/vectoriser.hpp"

namespace kgenc::ir {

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
    const bool is_backwards = form.stride == -stmt.count && loads && !mask;
    if (form.rest || (form.stride != stmt.count && !is_backwards)) {
        const Expr element = load(there->variable, {there->operands[0] + field});
        return for_each_field([&] { assignment(loads ? Store{own, element} : Store{element, own}); });
    }
    const Type type = packed(there->type);
    const Var fields = local(here->variable->name + "_fields", type, {stmt.count});
    const Expr packed_field = load(fields, {load(field)});
    const Expr lowest = is_backwards ? form.base - (lane_count() - 1) * stmt.count : form.base;
    const Expr in_order = is_backwards ? routine("reverse", {packed_field}) : packed_field;
    std::vector<Expr> operands{address_of(there, lowest), reference(fields), number(Type::I32, stmt.count)};
    if (mask) operands.push_back(mask);
    if (!mask && !loads) operands.push_back(streams(there->variable) ? setting.streams : boolean(false));
    const std::string family = std::string(loads ? "load" : "store") + (mask ? "_some_fields" : "_fields");
    out->emplace_back(Declare{.variable = fields, .zeroed = false});
    if (!loads) for_each_field([&] { out->emplace_back(Store{packed_field, pack(there->type, vector(own))}); });
    out->emplace_back(Evaluate{routine(family, type, Type::Void, std::move(operands))});
    if (loads) for_each_field([&] { out->emplace_back(Store{read(own), unpack(there->type, in_order)}); });
}

/// The routines hold each element in the low bytes of its lane.
void Vectoriser::transfer_row(const Transfer& stmt, bool loads) {
    const Expr &there = loads ? stmt.from : stmt.to, &here = loads ? stmt.to : stmt.from;
    const Expr length = scalar(here->operands[0]) + 1, stride = setting.rows.at(there->variable);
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
    const If widen{less(field, length), {Store{element, wrap(there->type, element)}}};
    out->emplace_back(For{.axis = {field, index(0), index(stmt.count)}, .body = {widen}, .unroll = true});
}

} // namespace kgenc::ir
