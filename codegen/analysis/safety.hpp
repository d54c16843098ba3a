#pragma once
#include "codegen/ir/module.hpp"
#include "parser/diagnostic.hpp"

namespace kgenc {

/// Gives every access, in kernels and functions, its verdict. One that is proved, or holds under a Require that this
/// adds at the top of the kernel, loses its `unproved` bits; the rest are left to be checked at run time. Reports
/// accesses that always stray, races, and reads of an `out` buffer that no write can precede. Fills in `in_place`.
void prove_safety(ir::Module& module, Diagnostics& diagnostics);

} // namespace kgenc
