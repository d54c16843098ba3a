#pragma once
// Makes a stage into a function that every core runs on a tile.
#include "backends/c/printer.hpp"
#include "backends/gap/chip.hpp"
#include "backends/gap/tile_view.hpp"
#include "codegen/passes/legalise.hpp"
#include "codegen/passes/spill_arrays.hpp"

namespace kgenc::gap {

/// One member of a basic kernel's struct.
struct Member {
    enum class Kind : uint8_t {
        Fact,      ///< `fact`, of the tile
        Value,     ///< `source`, a scalar or an array of the launcher's
        Memory,    ///< the whole of the buffer `source`
        Stride,    ///< its stride `fact.part`
        Table,     ///< a copy of the table `source`, or null
        Workspace, ///< L1 for the cores' arrays
        Fault,
    };
    Kind kind;
    ir::Var source;
    TileFact fact = {};
    ir::Var variable; ///< inside the basic kernel
    std::string name;
};

struct BasicKernel {
    std::string name;
    Stage stage;
    Plan plan;
    std::vector<Member> members;
    std::string definition; ///< its braces and what is between them
    int64_t team = cores;   ///< fewer if each needs much L1
    int64_t workspace_bytes = 0, stack_bytes = 0;

    std::vector<ir::Var> tables() const;
};

/// One module's, so that its basic kernels share their functions.
class BasicKernelWriter {
public:
    BasicKernelWriter(c::Printer& printer, ir::FaultSites& sites, Chip chip);

    const ir::Var& fault_word() const { return legaliser.fault_word(); }
    /// `ranges` bounds the launcher's variables, and `partials` are the buffers that are in L1 already.
    BasicKernel write(std::string name, Stage stage, const ir::Kernel& kernel, const ir::VarSet& partials,
                      ir::Ranges& ranges);

private:
    c::Printer& printer;
    Chip chip;
    ir::Var workspace;
    ir::Legaliser legaliser;
    ir::ArraySpiller spiller;
    ir::FunctionMap with_builtins, with_captures;

    /// Gives the bytes of workspace that a core needs.
    int64_t make_printable(ir::Block& body, const std::string& owner);
};

/// The struct and the function's declaration, for the header.
std::string declarations_of(const BasicKernel& kernel, const c::Printer& printer);
/// Without its name: "const int8_t*".
std::string type_of(const Member& member, const c::Printer& printer);

} // namespace kgenc::gap
