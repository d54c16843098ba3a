#include "codegen/interpreter/machine.hpp"

#include "codegen/interpreter/buffers.hpp"
#include "codegen/ir/print.hpp"
#include "parser/diagnostic.hpp"

#include <algorithm>

namespace kgenc::interpreter {

using namespace ir;

Machine::Machine(Program& program, int64_t& steps)
    : program(program), steps(steps), registers(std::move(program.registers)), open_sums(program.sums) {
    if (!program.bounds_errors) return;
    register_errors.resize(registers.size());
    register_errors[unknown] = unbounded;
}

std::optional<Failure> Machine::run() try {
    program.bounds_errors ? execute<true>() : execute<false>();
    return failure;
} catch (const Halt&) {
    return failure;
}

void Machine::halt(Failure reason) {
    if (!failure) failure = std::move(reason);
    throw Halt{};
}

void Machine::fail_check(const Site& site) {
    if (!wants_fault()) return;
    const Expr& node = site.node;
    ensure(!node->exact, "a division that was proved safe divides by zero: " + to_text(node));
    failure = {Failure::Kind::Fault,
               node->op == Op::Check ? std::string(node->text) : "division by zero in " + to_text(node),
               node->location};
}

template <bool bounds_errors>
void Machine::execute() {
    const Instruction* const code = program.code.data();
    Scalar* const value = registers.data();
    double* const error = register_errors.data();
    const Instruction* next = code;

    // Steps are counted a straight run at a time.
    const Instruction* run_start = next;
    const auto go_to = [&](uint64_t target) {
        steps -= next - run_start;
        if (steps < 0) halt({Failure::Kind::OutOfSteps, "the limit on steps was reached"});
        next = run_start = code + target;
    };

    for (;;) {
        // Most instructions are of this kind, and a loop of their own spares each a jump through the table.
        for (; next->code == Code::Apply; next++) {
            const Instruction& now = *next;
            const Scalar result = now.operation(value[now.a], value[now.b], value[now.c]);
            if constexpr (bounds_errors)
                error[now.to] =
                    error_of(*now.site->node, now.operation, {bounded(now.a), bounded(now.b), bounded(now.c)}, result);
            value[now.to] = result;
        }
        const Instruction& now = *next++;
        switch (now.code) {
        case Code::Move:
            value[now.to] = value[now.a];
            if constexpr (bounds_errors) error[now.to] = error[now.a];
            break;
        case Code::Load: bounds_errors ? bound_load(now) : load(now); break;
        case Code::Store: store(now); break;
        case Code::Check:
            if (value[now.a].bits == 0) fail_check(*now.site);
            break;
        case Code::Claim:
            if (now.operation(value[now.a], value[now.b], {}).bits == 0 && hushed == 0)
                throw std::logic_error(to_text(now.site->node) + " was proved to stay in range, but does not");
            break;
        case Code::Jump: go_to(now.target); break;
        case Code::JumpUnless:
            if (value[now.a].bits == 0) go_to(now.target);
            break;
        case Code::Next:
            if (value[now.a].bits - value[now.to].bits > value[now.b].bits) {
                value[now.to].bits += value[now.b].bits;
                go_to(now.target);
            }
            break;
        case Code::Call:
            value[now.to].bits = next - code;
            go_to(now.target);
            break;
        case Code::Return: go_to(value[now.a].bits); break;
        case Code::StartPoint: races.start_point(); break;
        case Code::EnterArm:
            if (value[now.a].bits == now.b) break;
            if (error[now.a] == 0)
                go_to(now.target);
            else
                ++hushed;
            break;
        case Code::Stop: return go_to(0);
        default: execute_rare(now);
        }
    }
}

void Machine::execute_rare(const Instruction& now) {
    Scalar* const value = registers.data();
    double* const error = register_errors.data();
    switch (now.code) {
    case Code::Fill:
        steps -= now.b;
        std::fill_n(value + now.to, now.b, value[now.a]);
        if (program.bounds_errors) std::fill_n(error + now.to, now.b, 0);
        break;
    case Code::Accumulate: accumulate(now); break;
    case Code::Require:
        if (value[now.a].bits == 0)
            halt({Failure::Kind::Refused, program.refusals[now.b].first, program.refusals[now.b].second});
        break;
    case Code::Allocate:
        for (size_t k = 0; k < now.site->indices.size(); ++k)
            now.site->array->dimensions[k].size = value[now.site->indices[k]].integer();
        allocate(*now.site->array);
        break;
    case Code::EnterForeach: races.enter_foreach(); break;
    case Code::LeaveForeach: races.leave_foreach(); break;
    case Code::Transfer: transfer(now); break;
    case Code::Misalignment: value[now.to] = from_integer(misalignment(*now.site), Type::I32); break;
    case Code::Offset: value[now.to] = from_integer(unchecked_offset(*now.site), Type::I64); break;
    case Code::Doubt: value[now.to].bits |= error[now.a] > 0 ? 1 : 0; break;
    case Code::Spoil: spoil(*now.site); break;
    case Code::LeaveArm: hushed -= value[now.a].bits == now.b ? 0 : 1; break;
    case Code::Hush: hushed += now.a == 1 ? 1 : -1; break;
    case Code::Choose: {
        const bool holds = value[now.a].bits != 0;
        const Bounded chosen = bounded(holds ? now.b : now.c), other = bounded(holds ? now.c : now.b);
        error[now.to] = error[now.a] > 0 ? error_of_either(chosen, other, now.type) : chosen.error;
        value[now.to] = chosen.value;
        break;
    }
    default: execute_sum(now);
    }
}

void Machine::execute_sum(const Instruction& now) {
    for (Register k = 0; k < now.c; ++k) {
        RunningSum& sum = open_sums[now.b + k];
        if (now.code == Code::JoinSum) {
            sum.allow_for(open_sums[now.a + k]);
            continue;
        }
        Scalar& value = registers[now.a + k];
        const double number = to_double(value, now.type);
        if (now.code == Code::OpenSum) sum = {};
        if (now.code == Code::CloseSum) value = from_double(sum.value(), now.type);
        const bool adds = now.code == Code::OpenSum || now.code == Code::AddToSum;
        if (!program.bounds_errors) {
            if (adds) sum.add(number);
            continue;
        }
        double& error = register_errors[now.a + k];
        if (adds) sum.add(number, error);
        if (now.code == Code::CloseSum) error = sum.reduction_error(now.type);
        if (now.code == Code::CloseFold) error += sum.reduction_error(now.type);
        if (now.code == Code::BlurFold && std::isfinite(number)) error += ulp(number, now.type);
    }
}

} // namespace kgenc::interpreter
