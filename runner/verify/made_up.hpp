#pragma once
// Random values for the arguments that a user does not give.
#include "runner/inputs.hpp"

namespace kgenc {

enum class Numbers : uint8_t {
    Plain,   ///< floats in [0.5, 1.5), and integers of any size
    Signed,  ///< small, so that integers tie and floats cancel
    Special, ///< with zeros, infinities, NaN and the ends of each type among them
};

/// What integers that steer a kernel hold. Each is more likely to be valid than the one before.
enum class Indices : uint8_t {
    Stray,    ///< some just out of range
    Random,   ///< in range
    Distinct, ///< likewise, and repeated as little as can be
    Halved,   ///< in the lower half of the range
    Small,    ///< every integer, whether it seems to steer or not, is below 4
    Ones,
    Zeros,
};

struct Recipe {
    uint64_t seed = 0;
    Numbers numbers = Numbers::Plain;
    Indices indices = Indices::Random;
    int64_t offset = 0, pad = 0;
    bool scatter_views = false;  ///< their points are shuffled, and views of one type share a pool
    bool poison_outputs = false; ///< an `out` buffer holds one value that no kernel is likely to give
    std::optional<ir::InPlace> in_place;
};

/// Moves on to the next kind of indices, or from odd numbers to plain ones. False if there is nothing tamer.
bool tame(Recipe& recipe);

/// Adds the by-value arguments that are missing.
void make_up_values(const ir::Kernel& kernel, Values& values, const Recipe& recipe);

/// Adds the buffers that are missing, outputs too, so that an element that is not written shows. A view's points do not
/// overlap. Throws UserError if a size is unknown or makes a dimension negative.
void make_up_buffers(const ir::Kernel& kernel, Inputs& inputs, const Recipe& recipe);

} // namespace kgenc
