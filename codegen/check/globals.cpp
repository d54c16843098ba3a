// Top-level declarations, which may come in any order.
#include "codegen/check/statements.hpp"

#include <algorithm>

namespace kgenc::checker {
namespace {

constexpr DiagnosticKind defined_twice{"defined-twice"};
constexpr DiagnosticKind unknown_param{"unknown-param"};
constexpr DiagnosticKind unset_param{"unset-param"};
constexpr DiagnosticKind circular_constant{"circular-constant"};

Global* add_global(Context& cx, Symbol symbol) {
    Symbol& stored = cx.symbols.emplace_back(std::move(symbol));
    auto& globals = is_standard(stored.name.location) ? cx.standard_globals : cx.globals;
    const auto [entry, added] = globals.emplace(stored.name.text, Global{.symbol = &stored});
    if (added) return &entry->second;
    const Symbol *first = entry->second.symbol, *second = &stored;
    const Location a = first->name.location, b = second->name.location;
    if (a.file == b.file && a.begin > b.begin) std::swap(first, second);
    cx.report({defined_twice,
               second->name.location,
               fmt::format("'{}' is already declared", stored.name.text),
               {declared_here(*first)}});
    return nullptr;
}

void add_constants(Context& cx, const std::vector<syntax::Declarator>& declarators, bool are_params) {
    for (const syntax::Declarator& declarator : declarators)
        if (Global* global = add_global(cx, {.name = declarator.name}))
            *global = {Global::State::Waiting, global->symbol, &declarator, nullptr, are_params};
}

void apply_definition(Context& cx, const syntax::Definition& definition, const syntax::Module& source) {
    const syntax::Name& name = definition.name;
    Global* global = find_global(cx, name.text, name.location);
    if (global != nullptr && global->is_param) {
        global->definition = &definition;
        return;
    }
    if (global != nullptr)
        fail(unknown_param, name.location, fmt::format("-D sets only a param, and '{}' is not one", name.text),
             {declared_here(*global->symbol)});
    std::vector<std::string> params;
    params.reserve(source.params.size());
    for (const syntax::Declarator& param : source.params) params.push_back(param.name.text);
    std::string hint = did_you_mean(name.text, params);
    if (hint.empty() && !params.empty()) hint = "; it has " + join(params);
    fail(unknown_param, name.location, fmt::format("the module has no param '{}'{}", name.text, hint));
}

Symbol evaluate_global(Context& cx, const Global& global) {
    const syntax::Declarator& declarator = *global.declarator;
    const syntax::Name& name = declarator.name;
    const syntax::Expr* value = declarator.value ? &*declarator.value : nullptr;
    if (global.definition != nullptr) value = &global.definition->value;
    if (value == nullptr)
        fail(unset_param, name.location,
             fmt::format(fmt::runtime(global.is_param ? "'{0}' has no default; set it with -D {0}=value"
                                                      : "the constant '{0}' needs a value"),
                         name.text));
    if (global.is_param && declarator.extents.empty()) {
        if (declarator.type.text == "type")
            return {.kind = Symbol::Kind::Type, .name = name, .type = resolve_type(cx, *value)};
        if (declarator.type.text == "function") {
            Symbol function = resolve_function(cx, *value);
            function.name = name;
            return function;
        }
    }
    const Declared declared = check_declarator(cx, declarator, value);
    auto elements = compute_constant(cx, declared.block, *declared.value, declared.type, declared.extents);
    if (!elements) fail_not_constant(declared.block, *declared.value, fmt::format("the value of '{}'", name.text));
    return constant_symbol(cx, name, declared.type, declared.extents, std::move(*elements));
}

/// The result must not depend on where the name was first needed.
void resolve_afresh(Context& cx, Global& global) {
    const Pushed resolving(cx.resolving, &global);
    const Setting diagnostics(cx.diagnostics, cx.module_diagnostics);
    const Setting errors(cx.errors, cx.errors);
    const Setting trail(cx.trail, {});
    const Setting active(cx.active, {});
    const Setting precise(cx.precise, false);
    const Setting inlining(cx.inlining, false);
    if (global.definition != nullptr) cx.trail.push_back(declared_here(*global.symbol));
    global.state = Global::State::Resolving;
    in_frame(cx, {}, {}, [&] {
        cx.attempt([&] { *global.symbol = evaluate_global(cx, global); });
        global.symbol->definitions = cx.frame->definitions;
    });
    if (global.definition != nullptr)
        global.symbol->definitions.push_back(
            {global.definition->value.location, fmt::format("'{}' is set here", global.definition->name.text)});
    global.state = Global::State::Resolved;
}

} // namespace

void declare_globals(Context& cx, const syntax::Module& source) {
    add_constants(cx, source.params, true);
    add_constants(cx, source.constants, false);
    for (const syntax::Routine& function : source.functions)
        add_global(cx, {.kind = Symbol::Kind::Function, .name = function.name, .routine = &function});
    for (const syntax::Routine& kernel : source.kernels)
        add_global(cx, {.kind = Symbol::Kind::Kernel, .name = kernel.name, .routine = &kernel});
    for (const syntax::Definition& definition : source.definitions)
        cx.attempt([&] { apply_definition(cx, definition, source); });
}

Symbol& resolve_global(Context& cx, Global& global, Location use) {
    const std::string name = global.symbol->name.text;
    if (global.state == Global::State::Resolving) {
        const std::span cycle(std::find(cx.resolving.begin(), cx.resolving.end(), &global), cx.resolving.end());
        fail(circular_constant, use,
             fmt::format("'{0}' depends on itself: {1} -> {0}", name,
                         join(cycle, " -> ", [](const Global* link) { return link->symbol->name.text; })));
    }
    if (global.state == Global::State::Waiting) {
        const auto level = descend(cx, use);
        resolve_afresh(cx, global);
    }
    return *global.symbol;
}

} // namespace kgenc::checker
