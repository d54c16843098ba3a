#pragma once
// How a CPU runs one stage. A plan is data: planner.cpp and choose_*.cpp choose it, and the rest carry it out.
#include "codegen/ir/traverse.hpp"

namespace kgenc::cpu {

/// A loop down no more rows than this leaves them all in the cache for the next vector.
constexpr int64_t few_rows = 32;

/// The points of a window whose rows registers can hold all at once.
constexpr int64_t small_window = 9;

struct KeptRow {
    ir::Expr first; ///< element
    bool loads = false, stores = false;
};

struct Plan {
    /// The axes, of the stage or of loops inside it, along which neighbours share a vector. No two are nested.
    ir::VarSet lane_axes;
    /// One of them that starts at a multiple of any number of lanes, though not at 0.
    ir::Var aligned_axis;
    /// An axis of the stage of which several rows are done at once, if any...
    ir::Var band_axis;
    /// ...so many, to share the loads of a window. With 0, as many as there are lanes, to transpose reads that run
    /// along it.
    int64_t band_rows = 1;
    /// A task of a transpose takes about so much of the band.
    int64_t band_part = 0;
    /// So many neighbouring vectors go round a point's long loops together, so that no turn waits for the last.
    int64_t vectors_abreast = 1;
    /// Rows that are short enough for a point to keep.
    std::vector<KeptRow> kept_rows;
    /// The buffers whose rows a point goes along, and keeps a few elements of at a time.
    ir::VarSet walked;
    /// A task takes no more than about `strip` values of this axis, if any, so that what the rows share stays in the
    /// cache.
    ir::Var strip_axis;
    int64_t strip = 0;
    /// A strip of rows that goes from plane to plane has about so many points, if that is more rows.
    int64_t strip_points = 0;
    /// Whether a large stage stores past the cache.
    bool may_stream = true;
    /// The rows of its results that a vector stores to.
    int64_t open_lines = 1;
    /// The loop along this axis asks ahead for the elements of these buffers.
    ir::Var fetching_axis;
    ir::VarSet fetched;
    /// If not null, the rows that the loop takes for each of the stage's points, all of which it asks beyond.
    ir::Expr rows_a_point;
    /// A strip of points goes down a few rows, and then down the next few.
    bool is_swept = false;
    /// The stage does little but read one buffer, which it then does half a vector at a time.
    bool reads_halves = false;
    /// The buffers whose vectors stay in registers between their uses: in a weighted window, or in a stage that does
    /// little but update fields in place.
    ir::VarSet read_once;
    /// The last loop asks instead for those that it writes, so that memory is busy meanwhile too.
    ir::Var last_axis;
    /// A first loop that asks for nothing else takes over half of that for this store, which is the last loop's.
    ir::Var first_axis;
    ir::Expr last_store;
    /// The axis of the stage that goes from one row of vectors to the next, if any.
    ir::Var row_axis;
    /// So many points make each pass over their rows together, and merge their totals' lanes together; null for one.
    ir::Expr batch;
    /// Some points may take far longer than others, so threads take tasks as they come.
    bool irregular = false;

    /// Whether the rows of a band lie in different planes. A task then goes along `row_axis` with just one band.
    bool bands_planes() const { return band_rows > 1 && band_axis != row_axis; }
};

/// How a stage is first split into others.
struct Split {
    enum class Kind : uint8_t {
        None,
        Chunks, ///< parts of a reduction's range go to different threads
        Sweeps, ///< likewise, and each part is read a few rows at a time, in the order of memory
        Strips, ///< serial loops down columns take a strip of them a few rows at a time
        Stages, ///< each long range that goes down columns becomes a stage
        Copies, ///< each task combines into a copy of its own of the `reduce` buffers
    };
    Kind kind = Kind::None;
    size_t reduction = 0;  ///< its place in the stage's body
    ir::Var lane_axis;     ///< of Sweeps and Strips; null for Sweeps whose lanes are inside each point
    int64_t bytes = 0;     ///< of Sweeps: the size of the narrowest term that is read
    int64_t ways = 1;      ///< of Copies: neighbouring points take turns among so many
    ir::Expr byte;         ///< of Copies, if its values are counted first
    bool notes = false;    ///< of Copies: vectors work out the places first
    bool is_cheap = false; ///< of Copies: scalars work them out as quickly
    ir::Expr condition;    ///< for the launcher; where it fails the stage stays whole
    std::string reason;    ///< the condition in words
};

/// `changing` are the buffers that the stage may write, under any name.
Plan plan_stage(const ir::Foreach& stage, const ir::VarSet& changing);
/// None, if scalar code would be quicker.
ir::VarSet cheapest_lane_axes(const ir::Foreach& stage);
/// Fills in what the loops ask ahead for, and `row_axis`, once the lanes and the band are chosen.
void choose_fetches(const ir::Foreach& stage, Plan& plan);
/// For a stage whose lanes are inside each point. Null if its points are better taken one at a time.
ir::Expr batch_size(const ir::Foreach& stage, const ir::VarSet& lane_axes);
/// With lanes along one of the stage's axes, come what may.
Plan plan_along(const ir::Foreach& stage, const ir::Var& lane);
/// With no lanes along the stage's own axes.
Plan plan_inside(const ir::Foreach& stage);
/// The axis of the stage itself that has lanes; null if there is none.
ir::Var lane_axis_of(const ir::Foreach& stage, const Plan& plan);
/// For Plan::open_lines.
int64_t count_open_lines(const ir::Foreach& stage, const Plan& plan, const ir::VarSet& results);
/// Whether there is room for each element of the body's arrays to become a vector.
bool fits_the_stack(ir::Statements body, int64_t most_elements = 2048);
Split plan_split(const ir::Foreach& stage, const Plan& plan);

} // namespace kgenc::cpu
