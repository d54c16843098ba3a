#pragma once
// Code that treats every field of its records alike and apart, as a blur does a pixel's colours.
#include "codegen/ir/module.hpp"
#include "codegen/ir/traverse.hpp"

#include <optional>

namespace kgenc::ir {

/// What a block does for one field. To run it for each of `channels` in turn does all that the block does, provided
/// that no buffer is both read and written.
struct OneChannel {
    Axis channels;
    Block block;
    Renaming parts; ///< for each of the block's arrays with an element a channel, what stands for that
};

/// An access to a field of a record that moves with `axis`.
bool is_element(const Expr& expr, const Var& axis);

/// For a body whose work on the points along `axis` can be done field by field, as they lie in memory: the point and
/// the channel serve for nothing but to find such elements.
std::optional<OneChannel> channel_along(Statements body, const Var& axis);

/// Makes a window over records a loop of windows, one a field, which is the form that other passes know.
void split_channels(Kernel& kernel);

} // namespace kgenc::ir
