// Variables, buffers and their elements, to read or to write.
#include "codegen/check/expressions.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

using Kind = syntax::Expr::Kind;

constexpr DiagnosticKind no_enclosing_index{"no-enclosing-index"};
constexpr DiagnosticKind ambiguous_index{"ambiguous-index"};
constexpr DiagnosticKind index_count{"index-count"};
constexpr DiagnosticKind not_an_array{"not-an-array"};
constexpr DiagnosticKind index_past_extent{"index-past-extent"};
constexpr DiagnosticKind read_only{"read-only"};
constexpr DiagnosticKind not_assignable{"not-assignable"};

Expr check_index(Context& cx, const syntax::Expr& expr) { return as_index(cx, check_expr(cx, expr), "an index"); }

void add_index(Place& place, const Expr& position, std::optional<int64_t> size) {
    const auto known = constant_value(position);
    if (!known || !size || *known < 0 || *known >= *size) place.unproved |= 1U << place.indices.size();
    place.indices.push_back(position);
}

void add_dimension_index(Place& place, const Expr& position) {
    add_index(place, position, constant_value(place.symbol->variable->dimensions[place.indices.size()]));
}

Expr check_element_index(Context& cx, const syntax::Expr& expr, int64_t extent) {
    Expr position = check_index(cx, expr);
    if (const auto known = constant_value(position); known && (*known < 0 || *known >= extent))
        fail(index_past_extent, expr.location, fmt::format("index {} is outside an extent of {}", *known, extent));
    return position;
}

void add_element_index(Context& cx, Place& place, const syntax::Expr& expr) {
    const Variable& array = *place.symbol->variable;
    const int64_t extent = array.extents[place.indices.size() - array.dimensions.size()];
    add_index(place, check_element_index(cx, expr, extent), extent);
}

/// The one enclosing index whose range is written as the buffer's dimension `k` is.
Var enclosing_index(const Context& cx, const Symbol& symbol, size_t k, Location use) {
    const std::vector<std::string>& spellings = symbol.buffer.spellings;
    const std::string &name = symbol.name.text, range = (*symbol.buffer.dimensions)[k].location.text();
    if (std::count(spellings.begin(), spellings.end(), spellings[k]) > 1)
        fail(ambiguous_index, use,
             fmt::format("'{0}' has the dimension '{1}' twice; give its indices, as in {0}(i, j)", name, range),
             {declared_here(symbol)});
    std::vector<Note> notes;
    Var found;
    for (const EnclosingIndex& candidate : cx.frame->indices) {
        if (candidate.spelling != spellings[k]) continue;
        found = candidate.index;
        notes.push_back({found->location, fmt::format("'{}' runs over '{}'", found->name, range)});
    }
    if (!found)
        fail(no_enclosing_index, use,
             fmt::format("no enclosing index has its range written as '{1}', a dimension of '{0}'; add one, or index "
                         "it as {0}(...)",
                         name, range),
             {declared_here(symbol)});
    if (notes.size() > 1)
        fail(ambiguous_index, use,
             fmt::format("more than one enclosing index runs over '{1}'; say which is meant, as {0}(...)", name, range),
             std::move(notes));
    return found;
}

Place buffer_place(Context& cx, Symbol& symbol, const syntax::Expr& expr) {
    Place place{.symbol = &symbol, .location = expr.location};
    const size_t rank = symbol.variable->dimensions.size();
    if (expr.kind == Kind::Call && expr.operands.size() != rank)
        fail(index_count, expr.location,
             fmt::format("'{}' has {} dimension{}, but is given {} ind{}", expr.text, rank, rank == 1 ? "" : "s",
                         expr.operands.size(), expr.operands.size() == 1 ? "ex" : "ices"),
             {declared_here(symbol)});
    for (size_t k = 0; k < rank; k++)
        add_dimension_index(place, expr.kind == Kind::Call ? check_index(cx, expr.operands[k])
                                                           : load(enclosing_index(cx, symbol, k, expr.location)));
    return place;
}

std::optional<Place> subscript_place(Context& cx, const syntax::Expr& expr) {
    const syntax::Expr& base = expr.operands[0];
    const Symbol* named = base.kind == Kind::Name ? find_symbol(cx, base.text, base.focus) : nullptr;
    if (named != nullptr && named->kind == Symbol::Kind::Buffer && named->variable->extents.empty())
        fail(not_an_array, expr.location,
             fmt::format("round brackets index a buffer's dimensions; write {}({})", base.text,
                         expr.operands[1].location.text()));
    auto place = find_place(cx, base);
    if (!place) return {};
    if (place->indices.size() == place->symbol->variable->rank())
        fail(not_an_array, base.location, fmt::format("'{}' is not an array", base.location.text()),
             {declared_here(*place->symbol)});
    add_element_index(cx, *place, expr.operands[1]);
    place->location = expr.location;
    return place;
}

Value access(const Place& place, bool reading) {
    const Var& variable = place.symbol->variable;
    const BufferUse& use = place.symbol->buffer;
    ExprNode node{.op = Op::Load,
                  .type = variable->type,
                  .access = use.access,
                  .operands = place.indices,
                  .variable = variable,
                  .location = place.location};
    node.access.unproved = place.unproved;
    const Extents extents(variable->extents.end() - static_cast<ptrdiff_t>(variable->rank() - place.indices.size()),
                          variable->extents.end());
    for (size_t k = 0; k < extents.size(); k++) node.operands.push_back(load(slot(k)));
    if (!reading) node.access.border = Border::None;
    if (node.access.border == Border::Value) node.operands.push_back(use.border_value);
    return {make(std::move(node)), extents, place.location};
}

/// Of an array that is not a place.
Value element_at(Context& cx, const Value& array, const Expr& position, Location location) {
    const auto known = constant_value(position);
    if (known && array.is_list()) return array.items[*known];
    if (array.is_list()) return element_at(cx, flatten(cx, array), position, location);
    if (array.open != Open::No) {
        Value element = open_value(array.open, {array.extents.begin() + 1, array.extents.end()}, location,
                                   [&cx, array, position, location](Type wanted) {
                                       return element_at(cx, settle(cx, array, wanted), position, location);
                                   });
        element.choices = array.choices;
        return element;
    }
    if (known) return element_of(array, position);
    Symbol stored{.variable =
                      whole_variable(array) ? whole_variable(array) : whole_variable(copy_of(cx, "array", array))};
    Place place{.symbol = &stored, .location = location};
    add_index(place, position, {});
    return read_place(cx, place);
}

} // namespace

std::optional<Place> find_place(Context& cx, const syntax::Expr& expr) {
    if (expr.kind == Kind::Subscript) return subscript_place(cx, expr);
    if ((expr.kind != Kind::Name && expr.kind != Kind::Call) || !expr.bindings.empty()) return {};
    Symbol* symbol = find_symbol(cx, expr.text, expr.focus);
    if (symbol == nullptr) return {};
    if (symbol->kind == Symbol::Kind::Buffer) return buffer_place(cx, *symbol, expr);
    if (symbol->kind != Symbol::Kind::Variable || expr.kind == Kind::Call) return {};
    return Place{.symbol = symbol, .location = expr.location};
}

Place writable_place(Context& cx, const syntax::Expr& expr) {
    const auto place = find_place(cx, expr);
    const Symbol* symbol = place ? place->symbol : nullptr;
    if (!place) {
        check_expr(cx, expr);
        if (expr.kind == Kind::Name) symbol = find_symbol(cx, expr.text, expr.focus);
        if (symbol == nullptr)
            fail(not_assignable, expr.location, "only a variable, a buffer or an element of one can be written");
    }
    std::string_view reason = symbol->read_only;
    const bool is_buffer = symbol->kind == Symbol::Kind::Buffer;
    if (reason.empty() && cx.frame->in_reduction)
        reason = "declared outside this reduction";
    else if (reason.empty() && !is_buffer && symbol->depth < cx.frame->depth)
        reason = "declared outside this foreach, whose points run in any order";
    if (!reason.empty() || !place)
        fail(read_only, expr.location, fmt::format("'{}' cannot be written: it is {}", symbol->name.text, reason),
             {declared_here(*symbol)});
    return *place;
}

void pin_indices(Context& cx, Place& place, Callback<bool(const Expr&)> changes) {
    for (Expr& position : place.indices)
        if (changes(position)) position = copy_of(cx, place.symbol->variable->name + "_index", {position}).expr;
}

bool reads_memory(const Expr& expr) {
    return contains(
        expr, [](const Expr& part) { return part->op == Op::Call || (part->op == Op::Load && !scalar_of(part)); });
}

Value read_place(Context& cx, Place place) {
    // Each element repeats the indices, and a store to an earlier element must not change them.
    if (place.indices.size() < place.symbol->variable->rank()) pin_indices(cx, place, &reads_memory);
    Value value = access(place, true);
    const std::string& name = place.symbol->name.text;
    return cx.frame->changing.contains(name) ? copy_of(cx, "old_" + name, value) : value;
}

Value target_of(const Place& place) { return access(place, false); }

Value check_subscript(Context& cx, const syntax::Expr& expr) {
    if (const auto place = find_place(cx, expr)) return read_place(cx, *place);
    const Value array = check_expr(cx, expr.operands[0]);
    if (!array.is_array())
        fail(not_an_array, array.location, fmt::format("'{}' is not an array", array.location.text()));
    return element_at(cx, array, check_element_index(cx, expr.operands[1], array.extents[0]), expr.location);
}

} // namespace kgenc::checker
