#pragma once
// The register code that the interpreter runs. Nothing recurses, so every variable has a fixed place.
#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/module.hpp"

#include <deque>
#include <map>

namespace kgenc::interpreter {

using Register = uint32_t;

/// The registers that every program begins with.
enum FixedRegister : uint8_t {
    zero,
    unknown,     ///< its error is unbounded
    first_spare, ///< one for each index that an access can have
    first_free = first_spare + 32,
};

/// Index `i` adds `i / block * stride + i % block` to an element's offset.
struct Dimension {
    int64_t size = 0;
    int64_t stride = 1;
    int64_t block = 1;
};

/// Where a variable's elements are. A scalar is an array with no dimensions.
struct Array {
    enum class Home : uint8_t { Registers, Table, Memory, View };

    ir::Var variable;
    Home home = Home::Registers;
    std::vector<Dimension> dimensions; ///< then the extents
    int64_t span = 1;                  ///< one past the greatest offset
    Register first = zero;
    std::byte* data = nullptr;
    std::shared_ptr<void> own_memory; ///< of a temp
    int bytes = 0;                    ///< of an element in memory
    bool watched = false;             ///< for races
    bool summed = false;              ///< whether floats are added into it by Accumulate
    Array *pool = nullptr, *offsets = nullptr, *steps = nullptr;

    std::byte* address(int64_t offset) const { return data + offset * bytes; }
};
using Arrays = std::map<ir::Var, Array>;

/// The expression that an instruction came from, and for an access, its array and the registers of its indices.
struct Site {
    ir::Expr node;
    Array* array = nullptr;
    std::vector<Register> indices;
    bool meets = false; ///< other points may combine into the same element
};

enum class Code : uint8_t {
    Apply,      ///< to = operation(a, b, c)
    Move,       ///< to = a
    Fill,       ///< `b` registers from `to` on = a
    Load,       ///< to = the site's element, or the border value `a`
    Store,      ///< the site's element = a
    Accumulate, ///< the site's element += a, accurately
    Check,      ///< a fault if a is 0
    Claim,      ///< an `exact` operation's; kgenc has a bug unless operation(a, b) is true
    Require,    ///< refuses with message `b` if a is 0
    Jump,
    JumpUnless, ///< if a is 0
    Next,       ///< to += b; jumps if to < a
    Call,       ///< to = the next address; jumps
    Return,     ///< jumps to the address in a
    Stop,

    // On `c` registers from `a` on, and as many running sums from number `b` on.
    OpenSum,
    AddToSum,
    CloseSum,

    EnterForeach,
    StartPoint,
    LeaveForeach,

    Allocate, ///< the site's array, whose dimensions are the site's indices
    Transfer, ///< `a` elements of a local array, to the site from the site numbered `c`; `b` rounds down
    Misalignment,
    Offset,

    // Only where errors are bounded. A value is in doubt when its error is not zero.
    Doubt,     ///< sets the flag `to` if a is in doubt
    Spoil,     ///< every element that the site could name becomes unknown
    EnterArm,  ///< jumps if a is surely not the constant `b`; faults are hushed while it is only in doubt
    LeaveArm,  ///< ends that
    Choose,    ///< to = a ? b : c
    Hush,      ///< hushes faults if the constant `a` is 1, and ends that if it is 0
    BlurFold,  ///< the totals of a fold could have been rounded differently; operands as for OpenSum
    JoinSum,   ///< the terms of sum number `a` could have been added straight to sum `b`, and so for `c` of each
    CloseFold, ///< they could have been added in another order
};

struct Instruction {
    Code code = Code::Stop;
    ir::Type type = ir::Type::Void;
    Register to = zero, a = zero, b = zero, c = zero;
    uint32_t target = 0;
    ir::Operation operation = nullptr;
    const Site* site = nullptr;
};

struct Program {
    std::vector<Instruction> code;
    std::vector<ir::Scalar> registers = std::vector<ir::Scalar>(first_free); ///< as they are at the start
    std::deque<Site> sites;
    std::deque<Array> arrays;
    std::vector<std::pair<std::string, Location>> refusals;
    uint32_t sums = 0;
    bool bounds_errors = false;
};

} // namespace kgenc::interpreter
