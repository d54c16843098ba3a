#pragma once
// Runs register code.
#include "codegen/interpreter/error_bounds.hpp"
#include "codegen/interpreter/interpreter.hpp"
#include "codegen/interpreter/race_detector.hpp"
#include "codegen/interpreter/running_sum.hpp"
#include "codegen/ir/traverse.hpp"

namespace kgenc::interpreter {

class Machine {
public:
    /// The steps taken are subtracted from `steps`.
    Machine(Program& program, int64_t& steps);

    /// Gives the first failure. A fault does not end the run; the other kinds do.
    std::optional<Failure> run();
    ir::Scalar value_in(Register place) const { return registers[place]; }
    AddressMap<double> take_errors() { return std::move(errors); }

private:
    /// An element; or, with no array, what an index outside one names.
    struct Place {
        const Array* array = nullptr;
        int64_t offset = 0;
        bool is_border = false;
    };
    struct Halt {};

    Program& program;
    int64_t& steps;
    std::vector<ir::Scalar> registers;
    std::vector<double> register_errors; ///< empty unless errors are bounded
    std::vector<RunningSum> open_sums;
    std::optional<Failure> failure;
    int hushed = 0; ///< not 0 in code that the kernel did not ask for, which must not fail
    AddressMap<double> errors;
    AddressMap<RunningSum> sums;
    RaceDetector races;

    template <bool bounds_errors>
    void execute();
    void execute_rare(const Instruction& instruction);
    void execute_sum(const Instruction& instruction);
    Bounded bounded(Register place) const { return {registers[place], register_errors[place]}; }

    bool wants_fault() const { return hushed == 0 && !failure; }
    void fail_check(const Site& site);
    [[noreturn]] void halt(Failure reason);

    // In access.cpp.
    Place locate(const Site& site, bool writes);
    Place locate_slowly(const Site& site, bool writes);
    Place locate_in_view(const Site& site, std::span<const int64_t> indices);
    void stray(const Site& site, std::string_view what, int64_t index, int64_t size);
    void watch(Place place, const Site& site, bool writes);
    ir::Scalar read(Place place, ir::Type type) const;
    void write(Place place, ir::Scalar value, ir::Type type);
    double error_in(Place place);
    void set_error(Place place, double error);
    bool has_doubtful_index(const Site& site) const;
    void visit_candidates(const Site& site, size_t axis, bool writes, ir::Callback<void(Place)> visitor);
    void spoil(const Site& site);
    void load(const Instruction& instruction);
    void bound_load(const Instruction& instruction);
    void store(const Instruction& instruction);
    void store_at(Place place, const Site& site, Bounded value, ir::Type type);
    void accumulate(const Instruction& instruction);
    void transfer(const Instruction& instruction);
    int64_t unchecked_offset(const Site& site) const;
    int64_t misalignment(const Site& site) const;
};

} // namespace kgenc::interpreter
