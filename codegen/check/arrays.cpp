// Arrays as values: lists, elements, and the loops that store them.
#include "codegen/check/context.hpp"
#include "codegen/check/limits.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind extent_mismatch{"extent-mismatch"};

/// Loops over more elements than this are left for the target's compiler to decide.
constexpr int64_t most_unrolled = 64;
/// A longer list of constants is copied from a table.
constexpr size_t most_listed_stores = 32;

std::string shape_text(const Extents& extents) {
    return extents.empty() ? "a scalar" : "an array " + describe(Type::Void, extents);
}

void for_each_leaf(const Value& value, Callback<void(const Value&)> action) {
    if (!value.is_list()) action(value);
    for (const Value& item : value.items) for_each_leaf(item, action);
}

Value change_leaves(Value value, Callback<Value(const Value&)> change) {
    if (!value.is_list()) return change(value);
    for (Value& item : value.items) item = change_leaves(std::move(item), change);
    return value;
}

Value table_of(Type type, const Value& list, std::vector<Scalar> elements, std::string name) {
    return value_of(Var({.name = std::move(name),
                         .type = type,
                         .storage = Storage::Table,
                         .extents = list.extents,
                         .values = std::move(elements),
                         .location = list.location}),
                    list.location);
}

std::string name_for(const Expr& expr) {
    if (expr->op == Op::Cast || expr->op == Op::Negate) return name_for(expr->operands[0]);
    if (expr->op == Op::Call) return expr->function->name + "_value";
    return expr->op == Op::Load ? expr->variable->name + "_value" : "scalar";
}

Value evaluate_scalar(Context& cx, const Value& value) {
    Expr core = value.expr;
    if (core->op == Op::Negate) core = core->operands[0];
    return value.is_array() || scalar_of(core) ? value : evaluated(cx, name_for(core), value);
}

void store_elements(Context& cx, const Value& target, const Value& value, Combine combine) {
    Substitution positions;
    std::vector<Axis> axes;
    int64_t count = 1;
    for (size_t k = 0; k < target.extents.size(); k++) {
        const Var position = local(target.extents.size() == 1 ? "e" : fmt::format("e{}", k), Type::I64);
        positions[slot(k)] = target.extents[k] == 1 ? index(0) : load(position);
        if (target.extents[k] > 1) axes.push_back({position, index(0), index(target.extents[k])});
        count *= target.extents[k];
    }
    Stmt stmt(Store{substitute(target.expr, positions), substitute(value.expr, positions), combine}, cx.statement);
    for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis)
        stmt = Stmt(For{.axis = *axis, .body = {std::move(stmt)}, .unroll = count <= most_unrolled}, cx.statement);
    cx.emit(std::move(stmt));
}

void store_items(Context& cx, const Value& target, const Value& value, Combine combine) {
    if (!value.is_list()) return store_elements(cx, target, value, combine);
    for (size_t k = 0; k < value.items.size(); k++)
        store_items(cx, element_of(target, index(static_cast<int64_t>(k))), value.items[k], combine);
}

/// Whether storing to `target` could change what `expr` gives. Two buffers may be the same memory.
bool may_read(const Expr& expr, const Var& target) {
    return contains(expr, [&](const Expr& part) {
        return part->variable && (part->variable == target ||
                                  (target->storage == Storage::Buffer && part->variable->storage == Storage::Buffer));
    });
}

} // namespace

const Var& slot(size_t k) {
    static const std::vector<Var> slots = [] {
        std::vector<Var> made(limits::extents);
        for (Var& variable : made) variable = local("slot", Type::I64);
        return made;
    }();
    return slots.at(k);
}

Value value_of(const Var& variable, Location location) {
    std::vector<Expr> indices;
    for (size_t k = 0; k < variable->extents.size(); k++) indices.push_back(load(slot(k)));
    return {load(variable, std::move(indices)), variable->extents, location};
}

Var whole_variable(const Value& value) {
    const Expr& expr = value.expr;
    const bool whole = expr && expr->op == Op::Load && expr->variable->storage != Storage::Buffer &&
                       expr->variable->extents == value.extents;
    return whole ? expr->variable : Var();
}

Value element_of(const Value& array, const Expr& position) {
    Substitution positions{{slot(0), position}};
    for (size_t k = 1; k < array.extents.size(); k++) positions[slot(k)] = load(slot(k - 1));
    return {substitute(array.expr, positions), {array.extents.begin() + 1, array.extents.end()}, array.location};
}

Value make_list(Values items, Location location) {
    if (items.empty()) fail(extent_mismatch, location, "a list gives every element, so it cannot be empty");
    Extents extents = items[0].extents;
    for (const Value& item : items)
        if (item.extents != extents)
            fail(extent_mismatch, item.location,
                 fmt::format("this item is {}, but the first is {}", shape_text(item.extents), shape_text(extents)));
    if (extents.size() == limits::extents)
        fail(extent_mismatch, location, fmt::format("an array has at most {} extents", limits::extents));
    extents.insert(extents.begin(), static_cast<int64_t>(items.size()));
    return {.extents = std::move(extents), .location = location, .items = std::move(items)};
}

Value flatten(Context& cx, const Value& value) {
    if (!value.is_list()) return value;
    return with_common_type({value}, Narrow::Kept, value.location, [&cx, value](Type type) {
        const Value list = change_leaves(value, [&](const Value& leaf) { return coerce(cx, leaf, type); });
        if (auto elements = constant_elements(list)) return table_of(type, list, std::move(*elements), "table");
        const Var variable = local("list", type, list.extents);
        initialise(cx, variable, list);
        return value_of(variable, list.location);
    });
}

std::optional<std::vector<Scalar>> constant_elements(const Value& value) {
    std::vector<Scalar> elements;
    bool known = true;
    for_each_leaf(value, [&](const Value& leaf) {
        const Var table = whole_variable(leaf);
        if (table && table->storage == Storage::Table)
            elements.insert(elements.end(), table->values.begin(), table->values.end());
        else if (leaf.expr->op == Op::Constant && !leaf.is_array())
            elements.push_back(leaf.expr->value);
        else
            known = false;
    });
    return known ? std::optional(std::move(elements)) : std::nullopt;
}

Extents common_extents(const Values& operands, Location location) {
    Extents extents;
    for (const Value& operand : operands) {
        if (extents.empty()) extents = operand.extents;
        if (operand.is_array() && operand.extents != extents)
            fail(extent_mismatch, location,
                 fmt::format("the operands have different extents, {} and {}", describe(Type::Void, extents),
                             describe(Type::Void, operand.extents)));
    }
    return extents;
}

Extents broadcast(Context& cx, Values& operands, Location location) {
    Extents extents = common_extents(operands, location);
    if (!extents.empty())
        for (Value& operand : operands) operand = evaluate_scalar(cx, operand);
    return extents;
}

void expect_extents(const Value& value, const Extents& extents) {
    if (!value.is_array() || value.extents == extents) return;
    const bool short_list = value.is_list() && !extents.empty() && value.extents[0] < extents[0];
    fail(extent_mismatch, value.location,
         fmt::format("expected {}, but this is {}{}", shape_text(extents), shape_text(value.extents),
                     short_list ? "; a list gives every element" : ""));
}

void store(Context& cx, const Value& target, const Value& value, Combine combine) {
    expect_extents(value, target.extents);
    if (!value.is_list())
        return store_elements(cx, target, target.is_array() ? evaluate_scalar(cx, value) : value, combine);
    const Var variable = target.expr->variable;
    if (auto elements = constant_elements(value); elements && elements->size() > most_listed_stores)
        return store_elements(
            cx, target, table_of(target.type(), value, std::move(*elements), variable->name + "_values"), combine);
    const Value safe = change_leaves(value, [&](const Value& leaf) {
        return may_read(leaf.expr, variable) ? copy_of(cx, "new_" + variable->name, leaf) : leaf;
    });
    store_items(cx, target, safe, combine);
}

void initialise(Context& cx, const Var& variable, const Value& value) {
    expect_extents(value, variable->extents);
    if (variable->extents.empty()) return cx.emit(Declare{variable, value.expr});
    const bool zero = !value.is_list() && value.expr->op == Op::Constant && value.expr->value == Scalar{};
    cx.emit(Declare{.variable = variable, .zeroed = zero});
    if (!zero) store(cx, value_of(variable, value.location), value);
}

Value copy_of(Context& cx, std::string name, const Value& value) {
    const Var variable = local(std::move(name), value.type(), value.extents);
    initialise(cx, variable, value);
    return value_of(variable, value.location);
}

Value evaluated(Context& cx, std::string name, const Value& value) {
    return value.expr->op == Op::Constant || whole_variable(value) ? value : copy_of(cx, std::move(name), value);
}

} // namespace kgenc::checker
