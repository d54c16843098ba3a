#pragma once
// Places in a `reduce` buffer that take some working out, as a histogram of floats has. Vectors note them for a run of
// points, and scalars then combine: a processor overlaps those well only if it knows their places early.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

constexpr int64_t noted_run = 256;

/// Whether the body combines in a few statements, none of them in a loop.
bool can_note_combines(const ir::Block& body);

/// Makes the body only note what it would combine, as point number `place` of a run, and gives the statements that
/// combine from those notes. The notes of each of the `tasks` lie in scratch memory, which the host declares.
ir::Block note_combines(ir::Block& body, const ir::Var& row, const ir::Expr& place, const ir::Axis& tasks,
                        ir::Block& host);

} // namespace kgenc::cpu
