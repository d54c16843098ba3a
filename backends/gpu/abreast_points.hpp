#pragma once
// A thread takes a tile of points through their long loops together.
#include "backends/gpu/knobs.hpp"
#include "backends/gpu/launch.hpp"

#include <optional>

namespace kgenc::gpu {

struct AbreastTile {
    Tiling tiling;
    bool shares = false;          ///< its points read the same elements, and do not only make up whole words
    bool has_short_loops = false; ///< so no other plan would share their rows
};

/// Nothing if a thread a point would do as well.
std::optional<AbreastTile> tile_abreast(const ir::Foreach& stage, const KnobValues& knobs);

/// Carries out Schedule::Abreast.
Attempt run_points_abreast(const ir::Foreach& stage, LaunchWriter& launch);

} // namespace kgenc::gpu
