// Buffers: their attributes, and how a callee's dimensions meet its caller's.
#include "codegen/check/limits.hpp"
#include "codegen/check/statements.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

using Kind = syntax::Expr::Kind;

constexpr DiagnosticKind bad_attribute{"bad-attribute"};
constexpr DiagnosticKind bad_dimension{"bad-dimension"};
constexpr DiagnosticKind dimension_mismatch{"dimension-mismatch"};

/// Attributes with one `group` exclude each other.
struct AttributeForm {
    std::string_view name, group, usage;
    size_t least, most;
};
constexpr AttributeForm attribute_forms[] = {
    {"soa", "layout", "soa", 0, 0},
    {"aosoa", "layout", "aosoa(K)", 1, 1},
    {"view", "layout", "view(K) or view(K, i64)", 1, 2},
    {"border", "border", "border(clamp), border(wrap), border(mirror) or border(value)", 1, 1},
    {"reduce", "reduce", "reduce(sum), reduce(min) or reduce(max)", 1, 1},
    {"unique", "unique", "unique", 0, 0},
    {"unchecked", "unchecked", "unchecked", 0, 0},
};

const AttributeForm& form_of(const syntax::Attribute& attribute) {
    std::vector<std::string> names;
    for (const AttributeForm& form : attribute_forms) {
        if (form.name == attribute.name.text) return form;
        names.emplace_back(form.name);
    }
    const std::string hint = did_you_mean(attribute.name.text, names);
    fail(bad_attribute, attribute.name.location,
         fmt::format("'{}' is not an attribute{}", attribute.name.text,
                     hint.empty() ? "; they are " + join(names) : hint));
}

[[noreturn]] void fail_usage(const syntax::Attribute& attribute) {
    fail(bad_attribute, attribute.location, fmt::format("write {}", form_of(attribute).usage));
}

const syntax::Attribute* find_attribute(const syntax::Declarator& declarator, std::string_view group) {
    const syntax::Attribute* found = nullptr;
    for (const syntax::Attribute& attribute : declarator.attributes) {
        const AttributeForm& form = form_of(attribute);
        if (attribute.arguments.size() < form.least || attribute.arguments.size() > form.most) fail_usage(attribute);
        if (form.group != group) continue;
        if (found != nullptr)
            fail(bad_attribute, attribute.location,
                 fmt::format("'{}' already has '{}'", declarator.name.text, found->location.text()));
        found = &attribute;
    }
    return found;
}

/// Null if the value is not known at launch.
Expr check_launch_value(Context& cx, Callback<Expr()> check) {
    Expr value;
    return cx.collect([&] { value = fold_if_constant(cx, check); }).empty() ? short_launch_expression(cx, value)
                                                                            : Expr();
}

std::string not_known_at_launch(std::string_view what) {
    return fmt::format(
        "{} must be made of constants, sizes and by-value arguments, with at most {} terms and operators", what,
        limits::launch_nodes);
}

Expr check_size(Context& cx, const syntax::Expr& expr) { return as_index(cx, check_expr(cx, expr), "a dimension"); }

Expr check_dimension(Context& cx, const syntax::Expr& expr) {
    Expr size = check_launch_value(cx, [&] { return check_size(cx, expr); });
    if (!size) fail(bad_dimension, expr.location, not_known_at_launch("a dimension"));
    if (const auto known = constant_value(size); known && (*known < 0 || *known > largest_size))
        fail(bad_dimension, expr.location,
             fmt::format("a dimension must be from 0 to {}, but this is {}", largest_size, *known));
    return size;
}

void add_view_memory(Context& cx, Variable& view, const syntax::Attribute& attribute) {
    if (view.extents.size() > 2) fail(bad_attribute, attribute.location, "a view has at most two extents");
    const Type offset = attribute.arguments.size() > 1 ? resolve_type(cx, attribute.arguments[1]) : Type::I32;
    if (offset != Type::I32 && offset != Type::I64) fail_usage(attribute);
    const auto table = [&](std::string_view suffix) {
        return Var({.name = view.name + std::string(suffix),
                    .type = offset,
                    .storage = Storage::Buffer,
                    .dimensions = view.dimensions,
                    .location = view.location});
    };
    const Var length(
        {.name = view.name + "_length", .type = Type::I64, .storage = Storage::Size, .location = view.location});
    view.pool = Var({.name = view.name,
                     .type = view.type,
                     .storage = Storage::Buffer,
                     .dimensions = {load(length)},
                     .direction = view.direction,
                     .comment = view.comment,
                     .location = view.location});
    view.offsets = table("_offsets");
    if (view.extents.size() == 2) view.steps = table("_steps");
}

void apply_layout(Context& cx, Variable& buffer, const syntax::Attribute& attribute) {
    const std::string& name = attribute.name.text;
    buffer.layout = name == "soa" ? Layout::Soa : name == "aosoa" ? Layout::Aosoa : Layout::View;
    if (buffer.layout == Layout::Soa) return;
    buffer.block = check_count(cx, attribute.arguments[0], fmt::format("the K of '{}'", name), limits::layout_block);
    if (buffer.layout == Layout::View) return add_view_memory(cx, buffer, attribute);
    if (buffer.dimensions.empty())
        fail(bad_attribute, attribute.location, "'aosoa' needs a dimension to split into blocks");
}

void apply_border(Context& cx, BufferUse& use, Type type, const syntax::Expr& rule) {
    const std::string name = rule.kind == Kind::Name ? rule.text : "";
    use.access.border = name == "clamp"    ? Border::Clamp
                        : name == "wrap"   ? Border::Wrap
                        : name == "mirror" ? Border::Mirror
                                           : Border::Value;
    if (use.access.border != Border::Value) return;
    if (!name.empty() && !undeclared_names(cx, rule).empty() && !builtin_constant(name, rule.location))
        fail(bad_attribute, rule.location,
             fmt::format("a border is clamp, wrap, mirror or a value such as 0{}",
                         did_you_mean(name, {"clamp", "wrap", "mirror"})));
    use.border_value = check_launch_value(cx, [&] {
        const Value value = check_expr(cx, rule);
        expect_extents(value, {});
        return convert_implicitly(cx, value, type).expr;
    });
    if (!use.border_value) fail(bad_attribute, rule.location, not_known_at_launch("a border's value"));
}

Combine check_reduce(const syntax::Attribute& attribute, Type type, bool writable) {
    const syntax::Expr& rule = attribute.arguments[0];
    if (rule.kind != Kind::Name || (rule.text != "sum" && rule.text != "min" && rule.text != "max"))
        fail_usage(attribute);
    if (!writable) fail(bad_attribute, attribute.location, "'reduce' is for an 'out' or 'inout' buffer");
    if (type == Type::Bool) fail(bad_attribute, attribute.location, "'reduce' is for numbers; use u8 in place of bool");
    return rule.text == "sum" ? Combine::Sum : rule.text == "min" ? Combine::Min : Combine::Max;
}

/// A callee's dimension, and the size that it must have.
struct Equation {
    const syntax::Expr* written;
    Expr actual;
    const syntax::Declarator* parameter;
    Location argument;
    bool holds = false;
};

/// Declares the one unknown name in `expr` so that it equals `target`, if it can.
bool solve(Context& cx, const syntax::Expr& expr, const Expr& target, Equation& equation) {
    if (expr.kind == Kind::Name) {
        declare_symbol(cx, {.kind = Symbol::Kind::Value,
                            .name = {expr.text, expr.location},
                            .value = {target},
                            .read_only = "a size"});
        if (&expr != equation.written)
            demand(cx, at_least(target, 0),
                   fmt::format("'{}' is too small to have the dimension {}", equation.argument.text(),
                               equation.written->location.text()),
                   equation.argument);
        return true;
    }
    if (expr.kind != Kind::Binary || (expr.text != "+" && expr.text != "-" && expr.text != "*")) return false;
    const bool on_left = !undeclared_names(cx, expr.operands[0]).empty();
    const Expr known = check_size(cx, expr.operands[on_left ? 1 : 0]);
    Expr rest = binary(Op::Subtract, target, known);
    if (expr.text == "-") rest = on_left ? binary(Op::Add, target, known) : binary(Op::Subtract, known, target);
    if (expr.text == "*") {
        rest = binary(Op::Divide, target, maximum(known, 1));
        equation.holds = false;
    }
    return solve(cx, expr.operands[on_left ? 0 : 1], rest, equation);
}

/// Plain names go first, so that `dst(h, w)` decides what `src(h + 4, w + 4)` must be.
void solve_sizes(Context& cx, std::vector<Equation>& equations) {
    for (size_t round = 0; round <= equations.size(); round++) {
        bool progress = round == 0;
        for (Equation& equation : equations) {
            if (round == 0 && equation.written->kind != Kind::Name) continue;
            if (undeclared_names(cx, *equation.written).size() != 1) continue;
            equation.holds = true;
            equation.holds = solve(cx, *equation.written, equation.actual, equation) && equation.holds;
            progress |= undeclared_names(cx, *equation.written).empty();
        }
        if (!progress) return;
    }
}

} // namespace

Var make_buffer(Context& cx, const syntax::Declarator& declarator, Direction direction) {
    Variable buffer{.name = declarator.name.text,
                    .type = resolve_type(cx, declarator.type),
                    .storage = Storage::Buffer,
                    .extents = check_extents(cx, declarator.extents),
                    .direction = direction,
                    .comment = declarator.comment,
                    .location = declarator.name.location};
    for (const syntax::Expr& dimension : *declarator.dimensions) {
        if (buffer.dimensions.size() == limits::dimensions)
            fail(bad_dimension, dimension.location,
                 fmt::format("a buffer has at most {} dimensions", limits::dimensions));
        buffer.dimensions.push_back(check_dimension(cx, dimension));
    }
    if (const syntax::Attribute* layout = find_attribute(declarator, "layout")) apply_layout(cx, buffer, *layout);
    return Var(std::move(buffer));
}

Symbol buffer_symbol(Context& cx, const syntax::Declarator& declarator, const Var& variable, const Symbol* outer) {
    const bool writable =
        outer == nullptr ? variable->direction != Direction::In : direction_of(declarator) != Direction::In;
    BufferUse use;
    if (outer != nullptr) use = {outer->buffer.access, outer->buffer.border_value};
    if (cx.frame->is_kernel) use.access.border = Border::None;
    use.dimensions = &*declarator.dimensions;
    for (const syntax::Expr& dimension : *use.dimensions) use.spellings.push_back(spelling_of(cx, dimension));
    use.access.unique |= variable->layout == Layout::View || find_attribute(declarator, "unique") != nullptr;
    use.access.unchecked |= find_attribute(declarator, "unchecked") != nullptr;
    if (const syntax::Attribute* border = find_attribute(declarator, "border"))
        apply_border(cx, use, variable->type, border->arguments[0]);
    if (const syntax::Attribute* reduce = find_attribute(declarator, "reduce"))
        use.reduce = check_reduce(*reduce, variable->type, writable);
    return {.kind = Symbol::Kind::Buffer,
            .name = declarator.name,
            .variable = variable,
            .buffer = std::move(use),
            .read_only = writable ? "" : "an 'in' buffer"};
}

void bind_buffers(Context& cx, const syntax::Routine& routine, const std::vector<Argument>& arguments) {
    std::vector<Equation> equations;
    for (size_t k = 0; k < arguments.size(); k++) {
        const syntax::Declarator& parameter = routine.parameters[k];
        for (size_t d = 0; parameter.dimensions && d < parameter.dimensions->size(); d++)
            equations.push_back({&(*parameter.dimensions)[d], arguments[k].buffer->variable->dimensions[d], &parameter,
                                 arguments[k].location});
    }
    solve_sizes(cx, equations);
    for (const Equation& equation : equations) {
        const syntax::Expr& written = *equation.written;
        if (const auto unknown = undeclared_names(cx, written); !unknown.empty())
            fail(bad_dimension, written.location,
                 fmt::format("a call cannot tell '{}' from this dimension; pass it by value", unknown[0].text));
        if (equation.holds) continue;
        const Expr size = check_size(cx, written);
        if (!same(size, equation.actual))
            demand(cx, equal(equation.actual, size),
                   fmt::format("'{}' does not fit '{}' of '{}': its dimension {} must equal {}",
                               equation.argument.text(), equation.parameter->name.text, routine.name.text,
                               to_text(equation.actual), to_text(size)),
                   equation.argument);
    }
    for (size_t k = 0; k < arguments.size(); k++)
        if (const Symbol* outer = arguments[k].buffer)
            declare_symbol(cx, buffer_symbol(cx, routine.parameters[k], outer->variable, outer));
}

void demand(Context& cx, const Expr& condition, const std::string& message, Location location) {
    if (is_constant(condition, 1)) return;
    if (is_constant(condition, 0)) fail(dimension_mismatch, location, message);
    const Expr at_launch = launch_expression(cx, condition);
    if (at_launch && cx.frame->requirements != nullptr)
        cx.frame->requirements->emplace_back(Require{at_launch, message}, location);
    else
        cx.emit({Evaluate{ir::check(condition, message, location)}, location});
}

Stmt fill_buffer(Context& cx, const Var& buffer, const Expr& value) {
    Symbol symbol{.variable = buffer, .buffer = {.access = {.unique = buffer->layout == Layout::View}}};
    Place place{.symbol = &symbol, .location = buffer->location};
    Foreach fill;
    for (const Expr& size : buffer->dimensions) {
        const Var position = local(fmt::format("i{}", fill.axes.size()), Type::I64);
        fill.axes.push_back({position, index(0), size});
        place.indices.push_back(load(position));
    }
    if (fill.axes.empty()) fill.axes.push_back({local("i", Type::I64), index(0), index(1)});
    const Setting location(cx.statement, buffer->location);
    fill.body = cx.collect([&] { store(cx, target_of(place), {value}); });
    return {std::move(fill), buffer->location};
}

} // namespace kgenc::checker
