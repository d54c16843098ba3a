#pragma once
// The box of each buffer that a tile of points touches.
#include "codegen/analysis/affine.hpp"

namespace kgenc::ir {

/// What becomes of an access that runs backwards along an axis.
enum class Reversed : uint8_t { Scattered, Held };

/// Whether a row may be written in parts that lie a whole range apart, as in `y(k)` and `y(k + n)` for `k : n`.
enum class Written : uint8_t { Once, InParts };

/// One index of a footprint: at a point it covers `scale * axis + base + [low, high]`.
struct Span {
    Var axis; ///< null if it is the same at every point
    int64_t scale = 0;
    Expr base;
    int64_t low = 0, high = 0;
    bool inside = false; ///< all of it lies within the buffer at every point

    bool reversed = false; ///< the axis is subtracted; only if that was asked for

    /// `scale * value + base`.
    Expr start_at(const Expr& value) const;
    /// The least index that a point covers.
    Expr first() const;
    /// Whether the index is just the axis.
    bool is_plain() const;
    /// For a tile of `points` along its axis.
    int64_t length(int64_t points) const { return scale * (points - 1) + high - low + 1; }
};

/// Null for an index that follows several axes, runs against one, or has no affine form.
std::optional<Span> span_of(const IndexForms& forms, const Expr& index, Reversed reversed = Reversed::Scattered);

/// The accesses to one buffer that differ only by bounded offsets. A written footprint is the buffer's only one, but
/// see `Written`. No two points share an element of it, and each point writes all of its part.
struct Footprint {
    Expr sample; ///< one of the accesses, for the buffer and the border rule
    std::vector<Span> spans;
    bool read = false, written = false;
    int64_t reads = 0;    ///< the elements that the accesses reach, each access counted apart
    bool is_cross = true; ///< no access is off the middle in more than one dimension

    const Var& buffer() const { return sample->variable; }
    /// Whether it is planes that are each read in one place, so that neighbours have nothing in common.
    bool is_shifted_planes() const;
    /// The span of the last dimension; null if there is none.
    const Span* row() const;
    /// Whether an axis moves it by one element in memory.
    bool has_plain_rows() const;
    /// That axis, if it does so forwards; else null.
    Var plain_rows_along() const;
    /// At a point, as a place that need not exist.
    Expr first_element() const;
};

class Footprints {
public:
    Footprints(std::span<const Axis> axes, Statements body, Reversed reversed = Reversed::Scattered,
               Written parts = Written::Once);

    const std::vector<Footprint>& all() const { return footprints; }
    /// Accesses that belong to no footprint, such as gathers and conditional stores.
    const std::vector<Expr>& scattered() const { return others; }

    /// Where an access lies in its footprint: each index less `scale * axis + base`.
    struct Place {
        size_t footprint;
        std::vector<Expr> offsets;
    };
    std::optional<Place> locate(const Expr& access) const;

    const IndexForms& forms() const { return index_forms; }

private:
    struct Use;

    IndexForms index_forms;
    Reversed reversed;
    std::vector<Footprint> footprints;
    std::vector<Expr> others;

    std::optional<Footprint> footprint_of(const Expr& access) const;
    std::optional<size_t> holder_of(const Expr& access, const std::optional<Footprint>& part) const;
    void collect(Statements block, bool certain, std::vector<Use>& uses) const;
    bool writes_whole(const Footprint& footprint, Statements body, const std::vector<Use>& uses) const;
};

} // namespace kgenc::ir
