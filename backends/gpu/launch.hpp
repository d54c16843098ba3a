#pragma once
// One plan's launch: the sizes that the launcher works out, and the function that it starts.
#include "backends/gpu/plan.hpp"
#include "codegen/passes/address.hpp"
#include "codegen/passes/lengths.hpp"

namespace kgenc::gpu {

/// The launcher runs `before`, and then `work` if both conditions hold.
struct Attempt {
    ir::Block before;
    ir::Expr is_valid, suits;
    ir::Block work;
};

class LaunchWriter {
public:
    LaunchWriter(const Plan& plan, std::string name, ir::FlatBuffers& buffers, bool is_twin);

    const Plan& plan;
    const bool is_twin;
    /// What a twin takes for granted, which the launcher checks.
    std::vector<ir::Expr> promises;

    /// Has the launcher work out a value that is not negative, unless it is a constant or a size already.
    ir::Expr size(std::string name, const ir::Expr& value);
    /// The same, for a count that a narrow plan needs to be small.
    ir::Expr count(std::string name, const ir::Expr& value);
    /// Declares, in the device's code, a value that is at most a little more than some count.
    ir::Expr counted(ir::Block& device, std::string name, const ir::Expr& value) const;

    /// The same memory, as one dimension of elements.
    ir::Var as_one_row(const ir::Var& buffer);

    /// For the launcher.
    ir::Expr group_size();
    /// For the device: the group's number, in a launch that may have any number of groups.
    ir::Expr group_number();

    Attempt finish(ir::Block device, const ir::Expr& groups, const ir::Expr& threads);

private:
    std::string name;
    ir::FlatBuffers& buffers;
    ir::Block host;
    ir::VarSet counts;
    ir::Expr group;
    ir::Var first_group;

    ir::Expr narrow_sizes(ir::Block& device, ir::Substitution& arguments);
};

/// The words of a thread's place, as I64.
ir::Expr thread_word(ir::Op op);
/// Tells the range analysis that a count, which shared memory bounds, is below 2^16.
ir::Expr known_small(const ir::Expr& count);
/// For the launcher: how many threads the device runs at once.
ir::Expr device_threads();
/// For the launcher: the least power of two that is not below `count` is 1 shifted by this.
ir::Expr bits_to_count(const ir::Expr& count);

} // namespace kgenc::gpu
