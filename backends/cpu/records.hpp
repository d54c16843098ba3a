#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Where the points along `axis` use neighbouring records of a buffer, as `x(i)[k]` and `x(2 * i + k)` do, copies each
/// record to or from a local array with one Transfer, which the lanes pass makes into whole vectors and shuffles. The
/// body's loops are serial.
void stage_records(ir::Block& body, const ir::Axis& axis, const ir::VarSet& changing);

} // namespace kgenc::cpu
