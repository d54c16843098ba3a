#pragma once
// The work behind `plan_stage`.
#include "backends/gpu/abreast_points.hpp"
#include "backends/gpu/planner.hpp"
#include "backends/gpu/tilings.hpp"
#include "backends/gpu/transposes.hpp"

namespace kgenc::gpu {

constexpr int64_t default_group = 256;

class Planning {
public:
    Planning(const ir::Kernel& kernel, const ir::Foreach& original, const KnobValues& knobs, Choice choice);

    StagePlans run();

private:
    const ir::Kernel& kernel;
    const ir::Foreach& original;
    ir::Foreach stage;
    const KnobValues& knobs;
    Choice choice;
    bool is_jammed;
    ir::VarSet changing;
    std::vector<Plan> plans;

    Plan new_plan(Schedule schedule, Suits suits = Suits::Always, int64_t threshold = 0) const;
    Plan& add(Schedule schedule, Suits suits = Suits::Always, int64_t threshold = 0);
    /// A thread a point, which is valid at any size.
    Plan& add_general();
    void plan_staged();
    void add_abreast(const AbreastTile& tile);

    // In plan_points.cpp, for a stage with only serial loops.
    /// Unless it `is_main`, it serves only buffers that are not dense.
    void plan_turned(const Transposition& turned, bool is_main);
    /// False if no buffer gains from private copies.
    bool plan_bins(const Tiling& tiling, bool narrow);
    std::map<ir::Var, int64_t> turns_of_loops(bool has_few_threads) const;
    void plan_few_threads();
    void plan_swept();
    void plan_folded();
    void plan_records();
    bool divides() const;
    bool wraps() const;
    void plan_points();

    // In plan_ragged.cpp, for rows that are not whole tiles.
    /// If a buffer whose elements are narrow enough has such rows.
    void plan_banded(const Tiling& tiling, size_t leading, Suits suits, int64_t threshold);
    void plan_short_side(const Transposition& turned);
    std::optional<Plan> linked_plan(const Tiling& usual) const;
    void plan_ragged(const Tiling& wide);
    /// For images of bytes whose channels are counted only at launch.
    void plan_channels();

    // In plan_ranges.cpp, for any other.
    /// Across a range, a thread that takes one narrow element of each row reads too little at a time. False if none
    /// does.
    bool plan_jammed();
    /// Before that plan, which is the last so far.
    void plan_widened();
    /// Before all but a staged plan.
    void plan_joined();
    bool can_split() const;
    Plan& add_teams(Schedule schedule, bool along_ranges, Suits suits = Suits::Always, int64_t threshold = 0);
    /// For the sizes at which the points alone would leave most of the device idle.
    void plan_few_points(bool along_ranges);
    /// False if no row is used again.
    bool plan_kept();
    /// For rows that are used again, but are too long to keep.
    void plan_cached();
    void plan_kept_columns();
    void plan_ranges();
};

} // namespace kgenc::gpu
