#pragma once
// What a GPU's threads do with a stage, as data. CUDA and OpenCL run the same plans.
#include "backends/gpu/own_rows.hpp"
#include "codegen/passes/fold_axes.hpp"

namespace kgenc::gpu {

/// No device allows more threads in a group.
constexpr int64_t largest_group = 1024;
/// The threads that can pass each other words without waiting, on the devices that can.
constexpr int64_t warp = 32;
/// The shared memory that every device has.
constexpr int64_t shared_bytes = 32768;

/// The points of a kept row that a thread has room for once they are widened.
constexpr int64_t most_kept = 32;

/// The columns that a group keeps, at the least, so that it reads whole sectors.
constexpr int64_t least_columns = 8;

/// A row that every row of points shares may outgrow the cache from this length on, and is then taken in blocks.
constexpr int64_t longest_ragged_row = 1 << 22;

/// How some axes are dealt out to threads.
struct Tiling {
    struct Step {
        size_t axis;       ///< its position in the statement
        int64_t size = 1;  ///< the points of a tile
        int64_t block = 1; ///< how many tiles along it are neighbouring threads', at most
    };
    std::vector<Step> steps; ///< neighbouring threads differ in the last
    int64_t repeats = 1;     ///< the tiles that a thread fetches at once
    int64_t lead = 0;        ///< the points by which the last step starts before its range
    int64_t turns = 1;       ///< of a loop, for which Abreast fetches a sliding window at once, or Swept its rows
    int64_t short_turns = 0; ///< Abreast leaves a loop with no more turns to each point
    ir::Var aligns_to;       ///< if not null, tiles start where this buffer's row is aligned
    /// The same for a range, given its row's first element. The address has no say, since it would change a sum's
    /// order.
    ir::Expr aligned_row;

    int64_t registers = 0;   ///< if not 0, the most that a thread should use
    bool is_busy = false;    ///< instructions run out before bandwidth does
    bool wants_twin = false; ///< choosing among the ways to move its narrow elements is much of the work
    bool is_slight = false;  ///< a thread moves so little that groups could not start quickly enough

    /// Each point of the first `steps` makes a pass over the others, reading again `bytes` at each of their points.
    struct Rereading {
        size_t steps = 0;
        int64_t bytes = 0;
    } rereading;

    bool runs_backwards = false; ///< the tiles of a range are taken from its end

    int64_t points() const;
};

enum class Schedule : uint8_t {
    Points,  ///< a thread takes tiles of points, and runs any range inside them alone
    Linked,  ///< the same, passing words to its neighbour, so that odd rows are written in aligned pieces
    Folded,  ///< the same, over dense buffers seen as one long row
    Joined,  ///< a transposition or ranges, over dense neighbouring dimensions seen as one
    Packed,  ///< the same, with a short last dimension seen as part of each point
    Turned,  ///< a group turns its tile of a transposed buffer round in shared memory
    Records, ///< a group gathers its points' wide records in shared memory, and writes them as one row
    Staged,  ///< a group holds its points' short rows in shared memory, and a thread takes a point
    Banded,  ///< the same for small planes or the short side of a transposition, of which a thread takes a tile
    Swept,   ///< a group holds long rows that a serial loop runs along, a stretch at a time
    Jammed,  ///< neighbouring points share a thread, so that it reads whole words across a range
    Widened, ///< the same, with many dense rows of a few columns seen as one
    Abreast, ///< a thread takes a tile of points through their long loops together
    Bins,    ///< a group combines into its own copies of the `reduce` buffers
    Teams,   ///< a team of threads takes a point, and shares out its ranges
    Kept,    ///< the same, with the rows or columns that are used again held in registers
    Split,   ///< many teams share one point's range, and a further stage merges their totals
    Parted,  ///< each `reduce` buffer gets a stage
    Fission, ///< each range becomes a stage
};

/// The launcher takes the first plan that is valid and that suits the sizes. The last is always valid.
enum class Suits : uint8_t {
    Always,
    AwkwardRows,    ///< short, and no multiple of the threshold
    RaggedRows,     ///< no multiple of it, and under `longest_ragged_row`
    LongRows,       ///< as long as it
    ShortSide,      ///< the last step's axis is shorter than it
    LongSides,      ///< both of a tile's axes are as long as it
    AlignedRows,    ///< so too, and the written one is whole runs
    ManyPointsABin, ///< as many as it
    ShortRows,      ///< ragged ones, with a point for every so many of the device's threads
    ManyTiles,      ///< one for every so many of the device's threads
    LongRanges,     ///< one is longer than it
    CachedRows,     ///< no longer than it, and many for their length
    FewThreads,     ///< the points are too few to fill the device
    FewPoints,      ///< so too, with a range as long as it
};

/// How many plans a stage may have, since each costs time to compile.
enum class Choice : uint8_t {
    All,
    Fast,   ///< only those with conditions of their own; another stage's plans follow them
    Kept,   ///< the same, for a stage with ranges
    Dense,  ///< the same, but for all that share its ranges out
    Spread, ///< one, for few points with long ranges
    Jammed, ///< those for a stage that `jam_points` gave
    Wide,   ///< one, for the same after `widen_columns`
    Merge,  ///< one, for the totals of a Split
};

/// A serial loop that runs along each point's own rows.
struct Sweep {
    size_t loop;                  ///< its position in the stage's body
    std::vector<ir::Expr> places; ///< the one access to each row
};

struct Plan {
    Schedule schedule = Schedule::Points;
    std::string suffix; ///< of its function's name
    Suits suits = Suits::Always;
    ir::Expr condition;     ///< if not null, it takes the place of `suits`
    int64_t threshold = 0;  ///< the length that `suits` compares with
    int64_t long_row = 128; ///< in thresholds: a row so long wastes little at its ends
    bool narrow = false;    ///< counts in 32 bits, so it is valid only while sizes and strides are below 2^30
    /// Has a lean twin, for sizes that are whole numbers of tiles and rows that are aligned.
    bool has_twin = false;
    int64_t group = 1;      ///< the most threads in a group
    int64_t most_lanes = 0; ///< if not 0, a team may be larger than `group`, and is then a group by itself
    Tiling tiling;

    std::map<ir::Var, Tiling> ranges; ///< for teams, by each range's first index
    ir::Var channels;                 ///< if not null, a size that Packed takes to be `threshold`
    ir::Folds folds = ir::Folds::Rows;
    Choice joined = Choice::Fast;     ///< the plans of the stage that Joined gives
    std::vector<ir::Expr> kept;       ///< the accesses that Kept or Turned holds
    ir::Axis kept_axis;               ///< their range
    std::map<ir::Var, int64_t> loops; ///< the turns that a serial loop takes at once, by its index
    std::vector<Sweep> sweeps;        ///< for Swept
    bool along_ranges = true;         ///< memory runs along the ranges, and not across the points
    int64_t waves = 1;                ///< how many times over Split and Bins fill the device, in quarters

    ir::VarSet buffers;       ///< those that Bins or Records holds in shared memory
    std::vector<OwnRow> rows; ///< those that Staged or Banded does
    size_t slices = 0;        ///< the first axes, each of whose points has bins of its own; `tiling` is for the rest.
                              ///< For Banded, the steps that number its rows
    ir::Expr aligned_place;   ///< if not null, Turned starts each written row where this is aligned
    int64_t aligned_unit = 1; ///< to so many elements
    int64_t runs[2] = {1, 1}; ///< the elements in one access as Turned reads, and as it writes; Swept has one

    /// In any group that it launches.
    int64_t most_threads() const { return std::max(group, most_lanes); }
};

} // namespace kgenc::gpu
