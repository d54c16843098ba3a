#pragma once
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// Where the points along `axis` use neighbouring records of a buffer with extents, copies each record to or from a
/// local array with one Transfer, which the lanes pass makes into whole vectors and shuffles. The body's loops are
/// serial.
void stage_records(ir::Block& body, const ir::Axis& axis, const ir::VarSet& changing);

} // namespace kgenc::cpu
