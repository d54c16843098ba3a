#include "codegen/front_end.hpp"

#include "codegen/analysis/safety.hpp"
#include "codegen/check/check.hpp"
#include "codegen/ir/validate.hpp"
#include "parser/syntax.hpp"

namespace kgenc {

CheckedModule run_front_end(const ModuleSource& source) {
    CheckedModule checked;
    const syntax::Module tree = load_module(source, checked.files, checked.diagnostics);
    if (checked.diagnostics.has_errors()) return checked;
    checked.module = check_module(tree, checked.diagnostics);
    for (const ir::Kernel& kernel : checked.module.kernels) ir::validate(kernel, "checking");
    prove_safety(checked.module, checked.diagnostics);
    return checked;
}

} // namespace kgenc
