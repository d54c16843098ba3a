#pragma once
// How a CPU runs one stage. A plan is data: planner.cpp chooses it, and the other files here carry it out.
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::cpu {

struct Plan {
    /// The axes, of the stage or of loops inside it, along which neighbours share a vector. No two are nested.
    ir::VarSet lane_axes;
    /// An axis of the stage of which several rows are done at once, if any...
    ir::Var band_axis;
    /// ...so many, to share the loads of a window. With 0, as many as there are lanes, to transpose reads that run
    /// along it.
    int64_t band_rows = 1;
    /// Serial loops that read along memory read a square at a time, and turn it round.
    bool turns_loops = false;
    /// The loop along this axis asks ahead for the elements of these buffers.
    ir::Var fetching_axis;
    ir::VarSet fetched;
    /// Some points may take far longer than others, so threads take tasks as they come.
    bool irregular = false;
};

struct ShortRows {
    Plan plan;
    ir::Expr condition; ///< for the launcher
};

/// How a stage is first split into others.
struct Split {
    enum class Kind : uint8_t {
        None,
        Chunks, ///< parts of a reduction's range go to different threads
        Sweeps, ///< likewise, and each part is read a few rows at a time, in the order of memory
        Copies, ///< each task combines into a copy of its own of the `reduce` buffers
    };
    Kind kind = Kind::None;
    size_t reduction = 0; ///< its place in the stage's body
    ir::Var lane_axis;    ///< of Sweeps
    int64_t ways = 1;     ///< of Copies: neighbouring points take turns among so many
    ir::Expr condition;   ///< for the launcher; where it fails the stage stays whole
    std::string reason;   ///< the condition in words
};

/// `changing` are the buffers that the stage may write, under any name.
Plan plan_stage(const ir::Foreach& stage, const ir::VarSet& changing);
/// For a point whose one reduction reads along rows that may be shorter than a vector; null for any other.
std::optional<ShortRows> plan_short_rows(const ir::Foreach& stage, const Plan& plan, const ir::VarSet& changing);
Split plan_split(const ir::Foreach& stage, const Plan& plan);

std::string describe(const Plan& plan, const ir::Foreach& stage);
std::string describe(const Split& split);

} // namespace kgenc::cpu
