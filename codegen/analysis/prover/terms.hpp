#pragma once
// The atoms that linear forms are made of: whatever is not itself linear gets a name, a range, and a fact that ties it
// to its operands. Equal computations share an atom, so a condition on one speaks of the other.
#include "codegen/analysis/prover/formula.hpp"

#include <deque>

namespace kgenc::prover {

/// What a value depends on.
struct Traits {
    /// The last made of the indices and unknowns in it; -1 if there is none. Where that is older than a loop, the value
    /// is the same in all the loop's turns.
    AtomId newest = -1;
    bool data = false;   ///< on memory, floats, or an operation that is not modelled
    bool curved = false; ///< on a product or quotient that is neither by a constant nor known at launch

    bool known_at_launch() const { return newest < 0 && !data; }
    bool affine() const { return !data && !curved; }
    void add(const Traits& other);
};

struct Atom {
    enum class Kind : uint8_t {
        Given,    ///< a size or by-value argument, read by `source`
        Index,    ///< of a loop; the operands are its first and last values
        Unknown,  ///< anything in its range; with a `source`, the element of that array that the operands name
        Opaque,   ///< `op` in `type`, of which little more than a range is known
        Product,  ///< of the operands, each an atom
        Quotient, ///< rounded down; the divisor is not negative, and 0 gives 0
        Modulo,   ///< likewise
        Choice,   ///< the first operand if `test` holds, else the second
        Wrap,     ///< the operand, wrapped into `type`
    };
    Kind kind;
    std::vector<Linear> operands;
    Formula test;
    ir::Op op = ir::Op::Constant;
    ir::Type type = ir::Type::I64;
    ir::Expr source;
    std::string name; ///< of a Given or an Index, for examples

    Interval range;
    Traits traits;
    Formula fact;       ///< always holds
    Formula exact_when; ///< of a Modulo, where `fact` leaves it one value; of a Wrap, where nothing overflows

    bool is_size() const { return kind == Kind::Given && source->variable->storage == ir::Storage::Size; }
};

class Terms {
public:
    const Atom& operator[](AtomId id) const { return atoms[static_cast<size_t>(id)]; }
    /// The atom that will be made next.
    AtomId next() const { return static_cast<AtomId>(atoms.size()); }

    /// `source` loads a size or a by-value argument, at constant indices.
    Linear given(const ir::Expr& source);
    AtomId index(std::string name, const Linear& first, const Linear& last);
    Linear unknown(Interval range);
    /// An element of an array that never changes.
    Linear element(const ir::Var& array, std::vector<Linear> indices, Interval range);
    /// `fact` gets the new atom.
    Linear opaque(ir::Op op, ir::Type type, std::vector<Linear> operands, Interval range,
                  ir::Callback<Formula(const Linear&)> fact);

    Linear product(const Linear& left, const Linear& right);
    /// These two are meant for a divisor that is not negative; for another they give some value.
    Linear quotient(const Linear& value, const Linear& divisor);
    Linear modulo(const Linear& value, const Linear& divisor);
    Linear choice(const Formula& test, const Linear& then, const Linear& otherwise);
    Linear minimum(const Linear& left, const Linear& right);
    Linear maximum(const Linear& left, const Linear& right);
    Linear wrap(const Linear& value, ir::Type type);

    /// Narrows the ranges of sizes and by-value arguments to what a formula that holds everywhere says of each alone.
    void assume(const Formula& formula);

    /// Whether a value is not 0.
    Formula is_set(const Linear& value) const;
    /// Without the comparisons that ranges decide.
    Formula simplified(const Formula& formula) const;

    Interval range(const Linear& value) const;
    Traits traits(const Linear& value) const;
    Traits traits(const Formula& formula) const;
    /// Every atom that the formula depends on, oldest first.
    std::vector<AtomId> cone(const Formula& formula) const;
    /// The `exact_when` of every atom of that kind in the formula, data aside.
    Formula exactness(const Formula& formula, Atom::Kind kind) const;
    /// Where the facts are as good as the values, overflow aside, once the launcher has computed what it can.
    Formula exactness_at_launch(const Formula& formula) const;

    /// The same, in another turn of the loop whose first atom is `boundary`.
    Linear twin(const Linear& value, AtomId boundary);
    Formula twin(const Formula& formula, AtomId boundary);

    /// Whether `value >= 0` plainly follows from the ranges of indices and one of the facts.
    bool plainly_not_negative(const Linear& value, const Formula& facts) const;

private:
    struct ByStructure {
        bool operator()(const Atom* left, const Atom* right) const;
    };

    std::deque<Atom> atoms;
    std::map<const Atom*, AtomId, ByStructure> shared;
    std::map<std::pair<AtomId, AtomId>, AtomId> twins;
    int twin_depth = 0;

    /// Finds the atom, or adds it and has `define` fill in its fact.
    Linear intern(Atom atom, ir::Callback<void(Atom&, const Linear&)> define);
    AtomId add_leaf(Atom atom);
    Linear monomial(AtomId left, AtomId right);
    Linear choice_within(const Formula& test, const Linear& then, const Linear& otherwise, Interval bounds);
    Linear twin_atom(AtomId id, AtomId boundary);
    Wide least(Linear value) const;
};

} // namespace kgenc::prover
