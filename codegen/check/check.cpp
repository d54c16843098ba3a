#include "codegen/check/check.hpp"

#include "codegen/check/limits.hpp"
#include "codegen/check/statements.hpp"

namespace kgenc {
namespace checker {
namespace {

/// What a standard module declares is checked only when it is used.
Module check_declarations(Context& cx, const syntax::Module& source) {
    declare_globals(cx, source);
    for (const auto* constants : {&source.params, &source.constants})
        for (const syntax::Declarator& constant : *constants)
            if (const syntax::Name& name = constant.name; !is_standard(name.location))
                resolve_global(cx, *find_global(cx, name.text, name.location), name.location);
    Module module;
    for (const syntax::Routine& kernel : source.kernels)
        cx.attempt([&] {
            const int errors = cx.errors;
            Kernel checked = check_kernel(cx, kernel);
            if (cx.errors == errors) module.kernels.push_back(std::move(checked));
        });
    for (const syntax::Routine& function : source.functions) {
        cx.inlined_nodes = 0;
        if (!cx.checked.contains(&function) && !is_standard(function.name.location))
            cx.attempt([&] { check_unused_function(cx, function); });
    }
    return module;
}

} // namespace
} // namespace checker

ir::Module check_module(const syntax::Module& source, Diagnostics& diagnostics) {
    checker::Context cx{.diagnostics = &diagnostics,
                        .module_diagnostics = &diagnostics,
                        .constant_steps = checker::limits::constant_steps,
                        .folding_steps = checker::limits::folding_steps};
    try {
        ir::Module module = checker::check_declarations(cx, source);
        ensure(cx.errors == 0 || diagnostics.has_errors(), "the checker gave up without an error");
        return module;
    } catch (checker::LimitPassed& limit) {
        diagnostics.report(std::move(limit.diagnostic));
        return {};
    }
}

} // namespace kgenc
