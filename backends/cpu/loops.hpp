#pragma once
// Turns a task's Foreach and Reduction statements into serial loops for one lane, as its plan says.
#include "backends/cpu/interior.hpp"
#include "backends/cpu/plan.hpp"
#include "backends/cpu/windows.hpp"
#include "codegen/passes/lanes.hpp"

namespace kgenc::cpu {

class LoopWriter {
public:
    /// `changing` are the buffers that the stage may write, under any name. `is_large` says whether what it writes
    /// outgrows the cache.
    LoopWriter(const Plan& plan, const ir::VarSet& changing, ir::Expr is_large, ir::LaneSetting& setting)
        : plan(plan), changing(changing), is_large(std::move(is_large)), setting(setting) {}

    /// `whole` are the stage's axes, of which the task has parts.
    void run(ir::Block& task, std::span<const ir::Axis> whole);

    /// The lanes may be no narrower, or a vector would span two blocks of an `aosoa` buffer, or too many walked rows.
    int least_bytes = 1;

private:
    /// A run of points along the lanes' axis, in one row or a band of them.
    struct Row {
        ir::Axis axis;
        ir::Axis band;      ///< the rows that are this run's own; no index if there is no band
        ir::Expr first_row; ///< of the rows that are done at once, which may reach back before its own
        ir::Expr rows;
        ir::Expr height;   ///< from one band to the next
        ir::Expr is_whole; ///< whether there are that many
        bool may_repeat = false, is_aligned = false;
        ir::Block* before_bands = nullptr; ///< for what one band leaves to the next

        ir::Block for_each_row(ir::Block body) const;
    };

    /// What becomes of a window's border rule along a row.
    struct Ends {
        Interior interior;
        std::optional<Interior> edges;
        ir::Block weights; ///< what must be declared before the edges' body

        const Interior& ragged() const { return edges ? *edges : interior; }
    };

    static constexpr int64_t strip_run = 4;

    const Plan& plan;
    const ir::VarSet& changing;
    ir::Expr is_large;
    ir::LaneSetting& setting;
    std::map<ir::Var, ir::Axis> ranges; ///< by index, before they were cut
    ir::Ranges values;
    ir::VarSet unfolded; ///< totals whose lanes are merged later, for a batch of points at once

    // loops.cpp
    ir::Expr lanes() const;
    /// `length` rounded down to a multiple of a power of two.
    static ir::Expr whole_multiples(const ir::Expr& length, const ir::Expr& unit);
    static ir::Axis with_named_bounds(const ir::Axis& axis, ir::Block& block);
    static ir::Stmt on_both_sides(const ir::Axis& first, const ir::Axis& second,
                                  ir::Callback<ir::Block(const ir::Axis&)> action);
    ir::Var new_origin(const ir::Axis& axis, bool is_aligned);
    ir::Var bounded_index(const ir::Axis& axis);
    ir::Block at_lanes(const ir::Axis& axis, const ir::Expr& origin, const ir::Expr& end, const ir::Block& body);
    bool keeps_blocks(const ir::Axis& axis, ir::Statements body);
    ir::Expr first_store(const ir::Axis& axis, ir::Substitution start, const ir::Block& body) const;
    static ir::Expr lead_in(const ir::Expr& store, const ir::Expr& unit);
    ir::Expr can_stream() const;
    ir::Expr stream_if(const ir::Expr& suits, ir::Block& out) const;
    ir::Expr fetches_for_stores() const;

    // batches.cpp
    void batch_points(ir::Block& task);

    // fetches.cpp
    ir::Substitution rows_ahead() const;
    ir::Block fetch_ahead(const ir::Axis& axis, const ir::Expr& origin, const ir::Block& body,
                          bool is_total = false) const;
    ir::Block fetch_next_rows(const ir::Var& axis, const ir::Expr& origin, const ir::Block& body) const;
    ir::Block fetch_straight_reads(const ir::Var& band, const ir::Var& row, const ir::Expr& origin,
                                   const ir::Block& body) const;
    ir::Block fetch_strip(std::span<const ir::Expr> reads, const ir::Axis& band, const ir::Var& row,
                          const ir::Expr& first, const ir::Expr& along, const ir::Expr& across) const;
    void fetch_in_loops(const ir::Var& axis, const ir::Expr& origin, ir::Block& body, bool is_masked = false) const;

    // rows.cpp
    static std::vector<WindowRows> windows_of(const Row& row, const ir::Block& body, int64_t least_cost);
    std::vector<ir::Axis> whole_axes(const Row& row) const;
    ir::Block vectors_abreast(const ir::Axis& axis, const ir::Expr& origin, const ir::Block& body);
    ir::Block whole_vectors(const Row& row, const ir::Expr& origin, ir::Block fetches, ir::Block body,
                            ir::Block& before);
    ir::Axis whole_part(const Row& row, ir::Block body, ir::Block& out);
    ir::Axis between_masked(const ir::Axis& inner, const ir::Axis& reached, ir::Block& out) const;
    ir::Block masked_part(const Row& row, const ir::Axis& reached, const ir::Axis& done, const Ends& ends);
    Ends ends_of(const Row& row, const ir::Block& body) const;
    ir::Block row_loops(Row row, const ir::Block& body, Ends ends);
    ir::Block points(ir::Foreach loop, size_t lane);

    // windows.cpp
    ir::Block carry_rows(const Row& row, std::span<const WindowRows> windows, const ir::Expr& origin,
                         const ir::Var& step, ir::Block& body, ir::Block& before);
    ir::Block slide_rows(const Row& row, const ir::Axis& axis, std::span<const WindowRows> windows,
                         const ir::Expr& origin, ir::Block fetches, ir::Block body);

    // squares.cpp
    struct SquareStores {
        ir::Expr lead, is_skewed;
        ir::Var kept; ///< for each row of a skewed band, what its last square left over; null if it never is
    };
    ir::Expr aligning(const ir::Expr& place) const;
    ir::Expr square_lead(const ir::Axis& side, const ir::Expr& place, ir::Block& out) const;
    SquareStores square_stores(const ir::Axis& band, const ir::Axis& row, const ir::Block& body, ir::Block& out) const;
    static ir::Block now_and_then(const ir::Var& step, ir::Block fetches);
    ir::Block turn_reads(const ir::Axis& band, const ir::Var& row, const ir::Expr& first_row, const ir::Expr& origin,
                         const ir::Var& step, ir::Block fetches, ir::Block& body, const ir::Expr& points = {});
    ir::Block masked_squares(const ir::Axis& band, const ir::Axis& row, ir::Block body);
    ir::Block square(const ir::Axis& band, const ir::Axis& row, const ir::Expr& first_row, const ir::Expr& origin,
                     ir::Block fetches, ir::Block body,
                     ir::Callback<void(ir::Block& body, const ir::Var& step)> adapt_store);
    ir::Block squares(const ir::Var& plane, const ir::Axis& band, const ir::Axis& row, const ir::Block& body);

    // lane_totals.cpp
    ir::Reduction in_runs(ir::Reduction loop, const ir::Axis& axis, const ir::Expr& start, const ir::Expr& last,
                          bool is_aligned);
    ir::Block lane_totals(ir::Reduction loop);
    std::optional<ir::Block> in_narrow_sums(const ir::Reduction& loop);
    ir::Block reduction(ir::Reduction loop, size_t lane);
};

} // namespace kgenc::cpu
