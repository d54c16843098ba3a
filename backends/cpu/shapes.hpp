#pragma once
// Other ways to see a stage, which have longer rows or fewer gathers.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::cpu {

/// The stage with its short axes as serial loops, and what meets in a `reduce` buffer as a reduction where it can be.
ir::Foreach shaped(ir::Foreach stage);

/// A stage as it can be seen under a condition, such as that its buffers are dense.
struct DenseForm {
    ir::Foreach stage;
    ir::Block sizes;      ///< for the launcher, before the rest
    ir::Expr condition;   ///< for the launcher
    ir::Renaming buffers; ///< from the new buffers to those whose memory they are
    std::string suffix;   ///< of its functions' names
    std::string description;
    std::optional<ir::Foreach> rest; ///< the little that `stage` leaves to be done after it
    ir::Block first;                 ///< the buffers and stages that come before it
    ir::Var shuffled;                ///< the axis of the pixels, if its vectors work out where each comes from
    bool stands_aside = false;       ///< the next form is made from the one before this
    bool is_usual = false;           ///< the condition so seldom fails that scalar code will do then
    ir::Renaming row_strides;        ///< of the new buffers that have their own
};

/// Those that are worth a second copy of the stage. Each is made from the one before it.
std::vector<DenseForm> dense_forms(const ir::Foreach& stage);

} // namespace kgenc::cpu
