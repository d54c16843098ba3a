// Runs lowered device code. The threads of a group take turns, each running until it comes to a barrier or shuffle.
#include "codegen/interpreter/machine.hpp"
#include "parser/diagnostic.hpp"

namespace kgenc::interpreter {

using namespace ir;

namespace {

void shuffle(std::vector<Thread>& threads, const Instruction& now) {
    std::vector<Bounded> taken;
    for (size_t k = 0; k < threads.size(); ++k) {
        const size_t partner = k ^ threads[k].registers[now.b].bits;
        ensure(partner < threads.size(), "a shuffle reaches outside its group");
        const Thread& giver = threads[partner];
        taken.push_back({giver.registers[now.a], giver.errors.empty() ? 0 : giver.errors[now.a]});
    }
    for (size_t k = 0; k < threads.size(); ++k) {
        threads[k].registers[now.to] = taken[k].value;
        if (!threads[k].errors.empty()) threads[k].errors[now.to] = taken[k].error;
    }
}

} // namespace

void Machine::launch(const Instruction& now, uint32_t entry) {
    ensure(thread == &host, "a device's kernel launches another");
    const int64_t groups = host.registers[now.a].integer(), size = host.registers[now.b].integer();
    ensure(groups >= 0 && groups <= UINT32_MAX, "a launch has an impossible number of groups");
    ensure(size >= 1 && size <= now.c, "a launch has a group size that its kernel does not allow");
    host.registers[group_count] = host.registers[now.a];
    host.registers[group_size] = host.registers[now.b];
    std::vector<Thread> threads(size, host);
    races.enter_foreach();
    for (int64_t group = 0; group < groups; ++group) {
        races.start_point();
        for (const SharedArray& shared : program.shared) {
            const Array& array = *shared.array;
            for (int64_t k = 0; k < array.span; ++k) {
                write_scalar(array.address(k), shared.start, array.variable->type);
                races.forget(array.address(k), array.bytes);
                if (array.summed) sums.at(array.address(k), array.bytes) = {};
                if (program.bounds_errors) set_error({&array, k}, 0);
            }
        }
        for (int64_t k = 0; k < size; ++k) {
            threads[k].next = entry;
            threads[k].registers[thread_index] = from_integer(k, Type::U32);
            threads[k].registers[group_index] = from_integer(group, Type::U32);
        }
        // Code that relies on the order of threads goes wrong in one direction or the other.
        run_group(threads, group % 2 == 1);
    }
    races.leave_foreach();
    thread = &host;
}

void Machine::run_group(std::vector<Thread>& threads, bool backwards) {
    for (;;) {
        const Instruction* meeting = nullptr;
        races.enter_foreach();
        for (size_t k = 0; k < threads.size(); ++k) {
            races.start_point();
            thread = &threads[backwards ? threads.size() - 1 - k : k];
            const Instruction* reached = &resume();
            ensure(meeting == nullptr || meeting == reached, "a group does not arrive whole at a barrier or shuffle");
            meeting = reached;
        }
        races.leave_foreach();
        if (meeting == nullptr || meeting->code == Code::Stop) return;
        if (meeting->code == Code::Shuffle) shuffle(threads, *meeting);
    }
}

} // namespace kgenc::interpreter
