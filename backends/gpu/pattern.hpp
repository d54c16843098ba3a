#pragma once
#include "backends/gpu/plan.hpp"
#include "codegen/analysis/streams.hpp"
#include "codegen/passes/register_box.hpp"

namespace kgenc::gpu {

/// Bytes of registers that a thread's tile may fill, and that keep enough loads in flight for a range.
constexpr int64_t map_budget = 256, window_budget = 576, range_budget = 128;
/// Operations in a whole tile; beyond this, code grows and nothing is gained.
constexpr int64_t costliest_tile = 8192;

/// What decides the tiles of one body.
class Pattern {
public:
    Pattern(std::span<const ir::Axis> axes, ir::Statements body);

    std::span<const ir::Axis> axes;
    ir::Statements body;
    std::vector<ir::Stream> streams;
    size_t fast;
    ir::Footprints footprints;
    int64_t cost;

    /// The points that make whole wide accesses of every written row along the axis, or else of every read row.
    int64_t vector_along(size_t axis) const;
    /// Whether accesses that no tile can hold move along the fast axis, so that threads should take neighbours.
    bool scatters() const;
    /// The points that make whole words of what is written, if that is narrow and runs along the row; else 1.
    int64_t word_points() const;
    /// The rows beyond its own that a point reads along the axis.
    int64_t halo(size_t axis) const;
    /// The most elements by which a step along the axis moves an access on.
    int64_t stride(size_t axis) const;
    /// The bytes that one point moves, not counting what its neighbours read too.
    int64_t bytes(ir::Callback<bool(const ir::Stream&)> counts) const;
    int64_t bytes() const;
    int64_t read_bytes() const;
    /// Those that a tile would hold until its end.
    int64_t written_bytes() const;
    /// Those that no cache holds, since every axis moves them on.
    int64_t fresh_bytes() const;
    /// Whether it reads along some axis, but nothing fresh, as in an outer product.
    bool reads_only_shared() const;
    /// Its edge's loads each have a condition, and take many registers.
    bool has_border_value() const;
    /// The bytes of a row that a tile writes, or only reads.
    int64_t longest_written(const Tiling& tiling) const { return longest_run(tiling, true); }
    int64_t longest_read(const Tiling& tiling) const { return longest_run(tiling, false); }
    /// The bytes of an element, among the rows that run along the fast axis.
    int64_t widest_element() const;
    bool has_narrow_rows() const;
    bool is_heavy() const;
    std::vector<ir::TileAxis> tile_of(const Tiling& tiling) const;
    int64_t staged(const Tiling& tiling) const;
    /// For each of several tiles that are fetched at once, which holds even single points' reads.
    int64_t staged_in_turn(const Tiling& tiling) const;
    bool holds_all(const Tiling& tiling) const;
    ir::Expr gains_from_links(const Tiling& tiling) const;
    bool fits(const Tiling& tiling, int64_t budget) const;
    /// Whether the tile holds little, and only integers are computed.
    bool is_light(const Tiling& tiling) const;
    bool has_floats() const;
    /// Another axis along which a large buffer's rows run.
    std::optional<size_t> transposed_axis() const;

private:
    int64_t longest_run(const Tiling& tiling, bool written) const;
    /// A read along a row that data chooses for a slower axis, which `hoist_row_choices` lets a tile hold.
    bool is_chosen_row(const ir::Expr& access) const;
    /// How many of the buffer's points are each point's own.
    int64_t spread(const ir::Var& buffer) const;
    /// A small operand whose index a folded stage works out by division.
    bool is_broadcast(const ir::Expr& access) const;
};

} // namespace kgenc::gpu
