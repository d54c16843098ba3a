#pragma once
// Chooses the shape of a thread's tile.
#include "backends/gpu/knobs.hpp"
#include "backends/gpu/pattern.hpp"

namespace kgenc::gpu {

/// Halves the longest side until the tile fits, the last side counting as half as long.
void shrink(Tiling& tiling, const Pattern& pattern, int64_t budget);

// One point a thread.
Tiling ordered_tiling(size_t count, size_t fast);
Tiling plain_tiling(std::span<const ir::Axis> axes, ir::Statements body);

/// For a stage whose body has only serial loops.
Tiling tile_points(std::span<const ir::Axis> axes, ir::Statements body, const KnobValues& knobs);

/// With one point of every other axis.
Tiling tile_sides(size_t axes, Tiling::Step slower, Tiling::Step faster);
/// For a transposition with too short a side for shared memory.
Tiling tile_short_sides(const ir::Foreach& stage, size_t written_axis, size_t read_axis);

/// For a range that a team shares. `is_known` says that the launcher knows about how long it is.
Tiling tile_range(const ir::Stmt& range, bool is_known, const KnobValues& knobs);

/// For a loop that `can_tile_loop`. With few threads, each must have more in flight.
int64_t turns_at_once(const ir::For& loop, bool has_few_threads, const KnobValues& knobs);

/// A long row takes more of each thread's registers. So does one that a loop goes over, for fewer threads to merge.
enum class Row : uint8_t { Short, Searched, Long };
/// For all the ranges over which `reads` are kept. Bytes are written in longer runs, or a small team would fill each
/// sector in many pieces.
Tiling tile_kept(std::span<const ir::Expr> reads, const ir::Axis& axis, Row row, bool writes_bytes,
                 const KnobValues& knobs);

} // namespace kgenc::gpu
