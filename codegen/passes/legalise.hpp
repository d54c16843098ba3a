#pragma once
// Rewrites what C lacks, or leaves undefined, so that a printer can spell every node as C does.
#include "codegen/ir/traverse.hpp"

#include <functional>

namespace kgenc::ir {

/// A module's run-time checks, by the code that each records.
class FaultSites {
public:
    /// The code follows from the owner and the fault, so that editing one kernel leaves the others' codes alone.
    uint32_t add(std::string_view owner, std::string_view fault, Location location);
    /// "flux.kg:12: an index is outside u"
    const std::map<uint32_t, std::string>& texts() const { return sites; }

private:
    std::map<uint32_t, std::string> sites;
};

class Legaliser {
public:
    /// `is_provided` tells which routines the dialect has; the others come from routines.hpp. Checks record their code
    /// in the array `fault`.
    Legaliser(std::function<bool(std::string_view)> is_provided, Var fault, FaultSites& sites);

    /// Also legalises the functions that the block calls, each once. `owner` names the kernel.
    void run(Block& block, std::string_view owner);
    const Var& fault_word() const { return fault; }

private:
    std::function<bool(std::string_view)> is_provided;
    Var fault;
    FaultSites& sites;
    FunctionMap functions;
    std::map<std::string, FunctionRef, std::less<>> routines;

    void run_alone(Block& block, std::string_view owner);
    Expr legalise(const Expr& expr, std::string_view owner);
    Expr checked(const Expr& value, std::string_view owner, std::string_view fault_text, Location location);
    Expr resolve(const Expr& use);
};

} // namespace kgenc::ir
