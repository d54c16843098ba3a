// Kernels: their arguments, what is implicit in their bodies, and calls of one by another.
#include "codegen/check/limits.hpp"
#include "codegen/check/statements.hpp"
#include "codegen/passes/remove_returns.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

using StmtKind = syntax::Stmt::Kind;

constexpr DiagnosticKind written_value_argument{"written-value-argument"};
constexpr DiagnosticKind no_implicit_space{"no-implicit-space"};
constexpr DiagnosticKind misplaced_kernel_call{"misplaced-kernel-call"};
constexpr DiagnosticKind not_at_top{"not-at-top"};
constexpr DiagnosticKind bad_temp{"bad-temp"};
constexpr DiagnosticKind require_reads_data{"require-reads-data"};
constexpr DiagnosticKind require_never_holds{"require-never-holds"};
constexpr DiagnosticKind arguments_too_large{"arguments-too-large"};
constexpr DiagnosticKind local_array_too_large{"local-array-too-large"};
constexpr DiagnosticKind kernel_too_large{"kernel-too-large"};

Symbol value_argument(Context& cx, const syntax::Declarator& argument) {
    const syntax::Name& name = argument.name;
    if (direction_of(argument) != Direction::In)
        fail(written_value_argument, name.location,
             fmt::format("'{0}' is passed by value, so it cannot be written; a buffer of one point is {0}()",
                         name.text));
    expect_no_attributes(argument);
    const Var variable({.name = name.text,
                        .type = resolve_type(cx, argument.type),
                        .storage = Storage::Value,
                        .extents = check_extents(cx, argument.extents),
                        .comment = argument.comment,
                        .location = name.location});
    return {.kind = Symbol::Kind::Variable, .name = name, .variable = variable, .read_only = "passed by value"};
}

void declare_sizes(Context& cx, const syntax::Expr& dimension, Kernel& kernel) {
    for (const syntax::Name& name : undeclared_names(cx, dimension)) {
        if (find_local(cx, name.text) != nullptr) continue;
        const Var& size = kernel.sizes.emplace_back(
            Variable{.name = name.text, .type = Type::I64, .storage = Storage::Size, .location = name.location});
        declare_symbol(cx, {.kind = Symbol::Kind::Variable, .name = name, .variable = size, .read_only = "a size"});
    }
}

/// By-value arguments go first, since a dimension may use one that is declared after it.
void declare_arguments(Context& cx, const syntax::Routine& routine, Kernel& kernel) {
    for (const syntax::Declarator& argument : routine.parameters)
        if (!argument.dimensions) declare_or_poison(cx, argument.name, [&] { return value_argument(cx, argument); });
    for (const syntax::Declarator& argument : routine.parameters)
        if (argument.dimensions)
            for (const syntax::Expr& dimension : *argument.dimensions) declare_sizes(cx, dimension, kernel);
    int64_t bytes = 0;
    for (const syntax::Declarator& argument : routine.parameters) {
        if (argument.dimensions)
            declare_or_poison(cx, argument.name, [&] {
                return buffer_symbol(cx, argument, make_buffer(cx, argument, direction_of(argument)), nullptr);
            });
        const Var& variable = kernel.arguments.emplace_back(find_local(cx, argument.name.text)->variable);
        if (variable && variable->storage == Storage::Value) bytes += variable->elements() * bytes_of(variable->type);
    }
    if (bytes > limits::by_value_bytes)
        cx.report({arguments_too_large, routine.name.location,
                   fmt::format("'{}' passes {} bytes by value, and the limit is {}; pass large arrays as buffers",
                               routine.name.text, bytes, limits::by_value_bytes)});
}

bool has_implicit_foreach(Context& cx, const syntax::Routine& routine) {
    bool implicit = true;
    visit_syntax(routine.body, [&](const syntax::Stmt& stmt) {
        implicit &= stmt.kind != StmtKind::Foreach && called_kernel(cx, stmt) == nullptr;
    });
    return implicit;
}

/// The first written buffer, whose dimensions the others must share; null if there is none.
const Symbol* implicit_space(Context& cx, const syntax::Routine& routine) {
    const auto dimension_set = [](const Symbol& symbol) {
        return std::set(symbol.buffer.spellings.begin(), symbol.buffer.spellings.end());
    };
    const Symbol* first = nullptr;
    for (const syntax::Declarator& argument : routine.parameters) {
        if (direction_of(argument) == Direction::In || !cx.frame->assigned.contains(argument.name.text)) continue;
        const Symbol* symbol = find_symbol(cx, argument.name.text, argument.name.location);
        if (first == nullptr) first = symbol;
        if (dimension_set(*symbol) != dimension_set(*first))
            fail(no_implicit_space, argument.name.location,
                 fmt::format("'{}' and '{}' are written but have different dimensions, so the kernel needs a foreach",
                             first->name.text, argument.name.text),
                 {declared_here(*first)});
    }
    return first;
}

std::vector<Axis> implicit_axes(Context& cx, const Symbol& buffer) {
    std::vector<Axis> axes;
    std::set<std::string> seen;
    const std::vector<syntax::Expr>& dimensions = *buffer.buffer.dimensions;
    for (size_t k = 0; k < dimensions.size(); k++) {
        if (!seen.insert(buffer.buffer.spellings[k]).second) continue;
        const bool named = dimensions[k].kind == syntax::Expr::Kind::Name;
        const std::string name = dimensions.size() == 1 ? "i"
                                 : named                ? "i_" + dimensions[k].text
                                                        : fmt::format("i{}", k);
        const Var position({.name = name, .type = Type::I64, .location = dimensions[k].location});
        axes.push_back({position, index(0), buffer.variable->dimensions[k]});
        cx.frame->indices.push_back({buffer.buffer.spellings[k], position});
    }
    return axes;
}

void check_stages(Context& cx, const syntax::Routine& routine) {
    cx.frame->assigned = written_names(cx, routine.body);
    const Symbol* space = has_implicit_foreach(cx, routine) ? implicit_space(cx, routine) : nullptr;
    std::vector<Axis> axes = space != nullptr ? implicit_axes(cx, *space) : std::vector<Axis>();
    if (axes.empty()) return check_statements(cx, routine.body);
    Block body = check_point(cx, [&] {
        cx.frame->conditional = false;
        check_statements(cx, routine.body);
    });
    cx.emit(Foreach{std::move(axes), std::move(body)});
}

/// Gives the requirements, then the fills of temps and `out` `reduce` buffers, then the stages.
Block check_kernel_body(Context& cx, const syntax::Routine& routine, Location call, Callback<void()> declare) {
    Block prologue, stages;
    const Setting location(cx.statement, routine.name.location);
    in_frame(cx, {.routine = &routine, .is_kernel = true, .requirements = &prologue}, call, [&] {
        const Setting into(cx.block, &stages);
        declare();
        std::vector<const Symbol*> totals;
        for (const syntax::Declarator& argument : routine.parameters)
            if (const Symbol* symbol = find_local(cx, argument.name.text);
                symbol->buffer.reduce != Combine::None && direction_of(argument) == Direction::Out)
                totals.push_back(symbol);
        cx.attempt([&] { check_stages(cx, routine); });
        const VarSet used = totals.empty() && cx.frame->temps.empty() ? VarSet() : free_variables(stages);
        for (const Symbol* total : totals)
            if (const Var& buffer = total->variable; used.contains(buffer))
                prologue.push_back(fill_buffer(cx, buffer, identity_of(total->buffer.reduce, buffer->type)));
        for (const Var& temp : cx.frame->temps) {
            if (!used.contains(temp)) continue;
            prologue.push_back(fill_buffer(cx, temp, number(temp->type, 0)));
            cx.temps->push_back(temp);
        }
    });
    append(prologue, remove_returns(std::move(stages)));
    return prologue;
}

void check_limits(Context& cx, const Kernel& kernel) {
    const Setting location(cx.statement, kernel.location);
    if (expansion_of(cx, kernel.body).nodes > limits::expanded_nodes)
        fail(kernel_too_large, kernel.location,
             fmt::format("'{}' has more than {} operations once its calls are expanded; use a loop for repeated calls",
                         kernel.name, limits::expanded_nodes));
    const auto check_array = [&](const Stmt& stmt) {
        const Declare* declaration = stmt.as<Declare>();
        if (declaration == nullptr) return;
        const Variable& array = *declaration->variable;
        if (const int64_t bytes = array.elements() * bytes_of(array.type); bytes > limits::local_array_bytes)
            fail(
                local_array_too_large, array.location.file != nullptr ? array.location : stmt.location,
                fmt::format("a local array of {} bytes is over the limit of {}; use a 'const' table or a 'temp' buffer",
                            bytes, limits::local_array_bytes));
    };
    visit_stmts(kernel.body, check_array);
    for (const FunctionRef& function : called_functions(kernel.body)) visit_stmts(function->body, check_array);
}

/// A callee's by-value argument stays an expression of its caller's where it can, so that the launcher can use it.
Symbol pass_value(Context& cx, const syntax::Declarator& parameter, const Shape& shape, const Value& given) {
    Symbol symbol{.kind = Symbol::Kind::Variable, .name = parameter.name, .read_only = "passed by value"};
    const Value value = convert_implicitly(cx, given, shape.type);
    if (const Expr known = shape.extents.empty() ? short_launch_expression(cx, value.expr) : Expr()) {
        symbol.kind = Symbol::Kind::Value;
        symbol.value.expr = known;
    } else if (whole_variable(value) && value.extents == shape.extents) {
        symbol.variable = whole_variable(value);
    } else {
        symbol.variable = local(parameter.name.text, shape.type, shape.extents);
        initialise(cx, symbol.variable, value);
    }
    return symbol;
}

void expect_top(const Context& cx, std::string_view keyword, Location location) {
    if (!cx.frame->is_kernel || cx.frame->conditional)
        fail(not_at_top, location,
             fmt::format("'{}' belongs at the top of a kernel, outside any loop, foreach or run-time branch", keyword));
}

/// A condition that needs statements becomes a function, so that a Require stays one expression.
Expr as_call(Context& cx, Block block, const Expr& condition, Location location) {
    block.emplace_back(Return{condition}, location);
    substitute(block, cx.launch_values);
    Function function{.name = "requirement", .result = Type::Bool, .location = location};
    std::vector<Expr> arguments;
    Renaming parameters;
    for (const Var& input : free_variables(block)) {
        if (input->storage == Storage::Table) continue;
        if (input->storage == Storage::Buffer) return {};
        function.parameters.push_back(parameters[input] = local(input->name, input->type, input->extents));
        arguments.push_back(input->extents.empty() ? load(input) : reference(input));
    }
    rename(block, parameters);
    function.body = std::move(block);
    const auto shared = std::make_shared<const Function>(std::move(function));
    cx.expansions[shared.get()] = expansion_of(cx, shared->body);
    return call(shared, std::move(arguments));
}

/// The text on one line.
std::string quoted(Location location) {
    std::string text;
    for (const char letter : location.text()) {
        const bool blank = letter == ' ' || letter == '\t' || letter == '\n' || letter == '\r';
        if (!blank || !text.ends_with(' ')) text += blank ? ' ' : letter;
    }
    return text;
}

} // namespace

Kernel check_kernel(Context& cx, const syntax::Routine& routine) {
    Kernel kernel{.name = routine.name.text, .comment = routine.comment, .location = routine.name.location};
    const Setting temps(cx.temps, &kernel.temps);
    cx.inlined_nodes = 0;
    kernel.body = check_kernel_body(cx, routine, {}, [&] { declare_arguments(cx, routine, kernel); });
    check_limits(cx, kernel);
    return kernel;
}

const syntax::Routine* called_kernel(Context& cx, const syntax::Stmt& stmt) {
    if (stmt.kind != StmtKind::Call) return nullptr;
    const syntax::Expr& call = stmt.operands[0];
    const Global* global = find_local(cx, call.text) != nullptr ? nullptr : find_global(cx, call.text, call.focus);
    const bool is_kernel = global != nullptr && global->symbol->kind == Symbol::Kind::Kernel && call.bindings.empty();
    return is_kernel ? global->symbol->routine : nullptr;
}

void inline_kernel(Context& cx, const syntax::Routine& routine, const syntax::Expr& call) {
    if (!cx.frame->is_kernel || cx.frame->depth > 0)
        fail(misplaced_kernel_call, call.focus,
             fmt::format("'{}' is a kernel, so only a kernel can call it, outside any foreach", call.text));
    const std::vector<Argument> arguments = check_arguments(cx, routine, call);
    const Signature signature = deduce_signature(cx, routine, arguments);
    std::vector<Symbol> values;
    for (size_t k = 0; k < arguments.size(); k++)
        if (arguments[k].buffer == nullptr)
            values.push_back(pass_value(cx, routine.parameters[k], signature.parameters[k], arguments[k].value));
    const Setting inlining(cx.inlining, true);
    const Pushed note(cx.trail, {call.location, fmt::format("in this call of '{}'", call.text)});
    cx.attempt([&] {
        append(*cx.block, check_kernel_body(cx, routine, call.location, [&] {
            for (const Symbol& value : values) declare_symbol(cx, value);
            bind_buffers(cx, routine, arguments);
        }));
    });
}

void check_temp(Context& cx, const syntax::Stmt& stmt) {
    for (const syntax::Declarator& declarator : stmt.declarators)
        declare_or_poison(cx, declarator.name, [&] {
            expect_top(cx, "temp", stmt.location);
            if (!declarator.dimensions || declarator.value)
                fail(bad_temp, declarator.name.location,
                     "a temp is a buffer that starts at zero: 'temp T name(dimensions);'");
            const Var temp = make_buffer(cx, declarator, Direction::InOut);
            if (temp->layout == Layout::View) fail(bad_temp, declarator.name.location, "a temp cannot be a view");
            cx.frame->temps.push_back(temp);
            Symbol symbol = buffer_symbol(cx, declarator, temp, nullptr);
            symbol.warn_if_unused = true;
            return symbol;
        });
}

void check_require(Context& cx, const syntax::Stmt& stmt) {
    expect_top(cx, "require", stmt.location);
    const Location location = stmt.operands[0].location;
    Expr condition;
    Block block = cx.collect([&] { condition = check_condition(cx, stmt.operands[0]); });
    if (!block.empty()) condition = as_call(cx, std::move(block), condition, location);
    // A callee's arguments may be data. Its own text is checked when it is compiled as a kernel in its own right.
    const bool is_called = cx.active.size() > 1;
    if (!condition || (!is_called && !launch_expression(cx, condition)))
        fail(require_reads_data, location,
             "the launcher checks 'require', so it may use only constants, sizes and by-value arguments");
    const std::string message = fmt::format("require({}) does not hold", quoted(location));
    if (is_constant(condition, 0)) fail(require_never_holds, location, message);
    demand(cx, condition, message, location);
}

} // namespace kgenc::checker
