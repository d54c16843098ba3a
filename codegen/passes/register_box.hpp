#pragma once
// A tile's footprint, held in a local array.
#include "codegen/analysis/footprint.hpp"

namespace kgenc::ir {

/// The most bytes that one load or store moves.
constexpr int64_t widest_access = 16;

/// For a launcher: the low bits of the addresses of all the buffer's rows, ORed together.
Expr misalignment_of_rows(const Var& buffer);

/// One axis of a tile: `size` points from `origin`, of which at least one lies in the axis's range.
struct TileAxis {
    Axis axis;
    int64_t size = 1;
    Expr origin;
    bool shifted = false; ///< the origin may lie before the range, and need not be a multiple of the size
    Var step;             ///< if given, the variable for a point's distance from the origin

    bool is_even = false;    ///< the range is a whole number of tiles
    bool has_head = false;   ///< they start some way into it, which need not be a multiple of the size
    bool is_on_grid = false; ///< the origin is a multiple of the size, and not negative

    /// Whether `at`, an index of the tile, is in the range.
    Expr has(const Expr& at) const;
    /// Whether some point of the tile is.
    Expr has_any() const;
    Expr is_whole() const;
};

/// Several tiles that one thread takes, fetching them all before it uses any.
struct Repeats {
    int64_t count = 1;
    Var slot;      ///< counts them, if there are several
    Block prelude; ///< declares what the origins need
    Expr present;  ///< null if every one exists
    Block choices; ///< runs at each one that does, first
    /// If not null, boxes are taken to be aligned where a launcher can see to it, and its conditions are added here.
    std::vector<Expr>* promises = nullptr;
    bool is_whole_work = false; ///< the thread does nothing else, so only its own reads can overlap
    bool is_busy = false;       ///< instructions are scarcer than bandwidth, and worth more code
    /// If not null, every thread of the group is here, the next one has the next tile of the row, and only those for
    /// which this holds write. The others just lend their words.
    Expr is_writer;
    VarSet contested; ///< buffers whose other elements other threads may be writing, besides those that the tile writes
    VarSet unheld;    ///< buffers that get no box
    VarSet unpacked;  ///< buffers whose boxes are moved an element at a time
    bool is_at_edge = false;  ///< most warps hold a tile at an edge, so that a quicker path for the rest gains nothing
    bool shifts_late = false; ///< words that are out of line are shifted only once every tile has been asked for
    bool rows_are_aligned = false; ///< mostly, so that holds only for a box of several rows
    Var channel;   ///< if not null, the body is one loop with this index, whose turns take bytes as they lie in memory
    VarSet spread; ///< arrays outside the body, of which each point has elements of its own
};

/// The box is a set of rows, each a run of elements that are neighbours in memory. Narrow elements stay packed in
/// words, which saves registers.
class RegisterBox {
public:
    RegisterBox(const Footprint& footprint, std::span<const TileAxis> tile, const Repeats& repeats = {});

    const Footprint& footprint() const { return source; }
    /// For one tile.
    int64_t bytes() const;
    /// The bytes that wide accesses need their row aligned to; 0 if it is moved an element at a time.
    int alignment() const { return aligned_to; }
    bool is_packed() const { return per_word > 1; }
    bool has_one_row() const;
    /// Whether it moves whole words at any alignment.
    bool shifts(bool fetching) const;
    /// The bytes in each store of `write_linked`; 0 if the box cannot be written so.
    int64_t linked_bytes() const;
    /// Its array, if that holds bytes that follow each other along the axis, `fields` a point; else null.
    Var bytes_along(const Var& axis, int64_t fields) const;

    Block declaration() const;
    /// An access at `offsets` from the point that is `steps` into the tile.
    Expr get(const std::vector<Expr>& offsets, const Substitution& steps) const;
    Stmt set(const std::vector<Expr>& offsets, const Substitution& steps, const Expr& value) const;

    /// Given a whole tile, whether the box lies in the buffer.
    Expr is_inside() const;
    /// Whether its indices cannot overflow. All else but `fetch_far` takes that for granted.
    Expr is_near() const { return near; }
    /// The low bits of its rows' addresses, ORed together.
    Expr misalignment() const;

    /// For a launcher: whether the box is aligned in every tile. Null if that depends on more than the buffer.
    Expr is_always_aligned() const;

    enum class Path : uint8_t {
        Aligned, ///< the box is inside and aligned
        Inside,  ///< it is inside
        Edge,    ///< anything
    };
    /// For a box that does not shift.
    Block fetch(Path path) const;
    /// For one that does, in any tile. `is_aligned` says whether its rows are.
    Block fetch_words(const Expr& is_aligned) const;
    /// For any box, with arithmetic that wraps.
    Block fetch_far() const;
    /// Ends `fetch_words`, under Repeats::shifts_late.
    Block shift_words() const;
    Block write_back(Path path) const;
    /// As Repeats::is_writer allows, in any tile.
    Block write_linked(const Expr& is_writer) const;

private:
    struct Index {
        Span span;
        const TileAxis* axis = nullptr;
        int64_t length = 1;
        Expr anchor;         ///< the least start of the span in the tile
        int64_t rebased = 0; ///< what was moved from the footprint's offsets into the span's base
        bool in_run = false;

        /// Whether the box may start before what the points in range reach.
        bool may_start_early() const { return axis->shifted || span.reversed; }
    };
    /// A position in the box, one number for each index.
    using Position = std::vector<Expr>;
    static constexpr int64_t word_bytes = 4;

    Footprint source;
    Expr near;
    std::vector<Index> indices;
    int64_t run_length = 1; ///< in elements
    int64_t run_start = 0;  ///< the first element's distance from the anchors
    int64_t lead = 0;       ///< elements in the first word before the run
    int aligned_to = 0;
    int per_word = 1;
    bool reads_exactly = false; ///< no byte beside the box may be read
    Var array, slot;
    Var extra, shift; ///< for each row, if shifts are late: the word after its last, and the bits to shift by

    void find_run();
    int64_t words() const;
    Position position_of(const std::vector<Expr>& offsets, const Substitution& steps) const;
    std::vector<Expr> row_at(const Position& position) const;
    Expr word_at(const Position& position, const Expr& word) const;
    Expr place_in_run(const Position& position) const;
    Expr get(const Position& row, const Expr& place) const;
    Expr get(const Position& position) const { return get(position, place_in_run(position)); }
    Stmt set(const Position& position, const Expr& value) const;
    std::vector<Expr> buffer_indices(const Position& position) const;
    Expr run_element(const Position& row, const Expr& element) const;
    Expr along_run(std::vector<Expr> at, const Expr& element) const;
    /// The word whose every element is `value`.
    Expr word_of(const Expr& value) const;
    size_t row_index() const { return source.buffer()->dimensions.size() - 1; }
    /// The least index of the box along a dimension.
    Expr first_along(size_t k) const;
    Expr is_inside(size_t k) const;
    /// A part of the last dimension; if it is empty, each row's run counts as one position.
    struct Columns {
        int64_t first, end;
    };
    static constexpr Columns all_columns{0, INT64_MAX};
    Block for_each_position(Columns columns, Callback<Block(const Position&)> action) const;
    /// The indices that the points in range reach, which is a part of the buffer for a span that is inside.
    static Axis reach(const Index& entry);
    Expr is_reached(size_t k, const Expr& at) const;

    Block move_elements(bool fetching, Path path) const;
    Block move_words(bool fetching) const;
    Block fetch_shifted() const;
    Block write_shifted() const;

    // In box_edges.cpp. `folded` has, for an index that wraps or mirrors, an array of its values.
    struct EdgeIndex {
        Expr at, exists;
    };
    bool has_border(size_t k) const;
    EdgeIndex edge_index(size_t k, const Position& position, const Var& folded) const;
    Expr absent_value() const;
    /// The columns that the tile's own points stand on, if they are whole words beside a border; else none.
    Columns core_columns() const;
    Block fetch_edge_elements(std::span<const Var> folded, Columns columns) const;
    Block fetch_core_words(std::span<const Var> folded, Columns columns) const;
    Block fetch_edge(bool may_be_aligned) const;

    // In box_overhang.cpp.
    /// The columns outside the buffer that points need: `before` from `first`, then `after` from `beyond`.
    struct Overhang {
        Expr first, before, beyond, after;
    };
    Overhang declare_overhang(Block& out) const;
    /// The most of them that are worth putting in one by one.
    int64_t most_patched() const;
    Expr has_rows_inside() const;
    /// Whether the buffer goes on far enough on both sides of the box for whole words to be read.
    Expr has_margin(bool any_alignment) const;
    Block patch_column(const Expr& column) const;
};

} // namespace kgenc::ir
