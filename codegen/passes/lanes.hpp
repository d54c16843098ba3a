#pragma once
// Runs serial code in every lane of a vector at once.
//
// The input is code for one lane, much as a GPU kernel is code for one thread: whatever depends on the lane's index
// becomes a vector, and the rest stays as it is. Branches and loops that differ between lanes become masks, and what
// has no vector form is done a lane at a time, so any code can be taken. Lanes work together through Shuffle,
// `one_lane`, `slide_lanes` and `transpose_lanes`, where all of them arrive.
//
// All values of a block have lanes of one size. A narrower value lies in the low bytes of its lane, and a wider integer
// keeps only its low bytes, which serves wherever its range shows that nothing is lost. The output calls the routines
// of backends/cpu/support.
#include "codegen/analysis/variable_ranges.hpp"

#include <tuple>

namespace kgenc::ir {

/// Elements further apart than this are fetched one by one.
constexpr int64_t widest_spacing = 4;

/// False for an operation that is done a lane at a time.
bool has_vector_form(const Expr& expr);

/// The elements of a buffer or table with one index, if their number is a constant; else 0.
int64_t table_length(const Variable& variable);
/// Whether it fits a few registers, in which lanes can look it up.
bool is_small_table(const Variable& variable);

/// What the code for one lane can use, and what is known of it.
struct LaneSetting {
    LaneSetting();

    Var lane, count;               ///< the lane's index, and the number of lanes
    VarSet aligned;                ///< multiples of `count`
    VarSet changing;               ///< the buffers that may be written meanwhile, under any name
    VarSet streamed;               ///< buffers whose stores go past the cache where...
    Expr streams;                  ///< ...this holds
    bool streams_narrow = true;    ///< false where vectors that are part of a line would go to too many lines at once
    bool reads_halves = false;     ///< whole vectors are read half at a time
    VarSet read_once;              ///< buffers of floats that are held in registers, and not read for each use
    RangeMap assumed;              ///< of variables from outside
    std::map<Var, int64_t> tables; ///< the lengths of the flat buffers that are small tables

    /// The strides of the buffers in which each lane has a row. A Transfer of one names the last element of the local
    /// array that it moves, and not the first.
    std::map<Var, Expr> rows;
};

/// The value, as one that each lane has for itself: to combine it into a buffer counts once for every lane.
Expr each_lane(const Expr& value, const LaneSetting& setting);
/// Element `step * point + offset`, by its border rule, of the row that starts at `first`. `point` goes up by one from
/// lane to lane, `step` is 1 or 2, and nothing else varies. No lane in use is further outside than `edge_reach`. The
/// whole row may be read.
Expr read_at_edge(const Expr& first, const Expr& point, int64_t step, const Expr& offset, Border border,
                  const Expr& fill);
/// The read, in the knowledge that the element `at` before it can be read too, and the one `span` after that.
Expr read_between(const Expr& access, const Expr& at, int64_t span);
/// Whether a masked access is as quick as a whole one.
Expr has_masks();
/// Whether a register is as long as a line of the cache.
Expr fills_lines();
/// For a row of that length. It is 0 without masks.
Expr edge_reach(const Expr& length);
/// What lane `distance` further on has, where the lanes of `second` follow those of `first`. Both vary.
Expr slide_lanes(const Expr& first, const Expr& second, const Expr& distance);
/// Exchanges element k of lane l with element l of lane k, in a local array.
Stmt transpose_lanes(const Var& array);

struct LaneCode {
    Block block;
    int lane_bytes = 0;
};

/// One module's vector forms of functions, by function, lane size and which parameters vary.
struct LaneFunctions {
    std::map<std::tuple<FunctionRef, int, std::vector<bool>>, FunctionRef> vectorised;
    std::map<std::string, FunctionRef> routines;
};

/// With the narrowest lanes, of at least `least_bytes`, that hold the block's values. Its loops are serial, its
/// accesses guarded and its buffers flat; a Transfer moves each lane's own elements. Null for the rare block that is
/// too tangled.
std::optional<LaneCode> vectorise(const Block& block, const LaneSetting& setting, int least_bytes,
                                  LaneFunctions& functions);

} // namespace kgenc::ir
