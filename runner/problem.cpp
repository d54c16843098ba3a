#include "runner/problem.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/sizes.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kgenc {
namespace {

[[noreturn]] void missing(const std::string& name, const ir::Var& argument) {
    throw UserError(fmt::format("argument '{0}' is missing; give {0}={1} for '{2}'", name,
                                argument->storage == ir::Storage::Buffer ? "FILE.npy or a list" : "VALUE",
                                ir::declaration_text(*argument)));
}

void complete_values(const ir::Kernel& kernel, Values& values) {
    const ir::VarSet needed = needed_values(kernel);
    for (const ir::Var& argument : kernel.arguments) {
        if (argument->storage != ir::Storage::Value || values.contains(argument)) continue;
        if (needed.contains(argument)) missing(argument->name, argument);
        values[argument].resize(argument->elements());
    }
    complete_sizes(kernel, values);
}

/// Gives every `out` buffer an array, and every pool its length.
void complete_buffers(const std::vector<Slot>& slots, Inputs& inputs) {
    for (const Slot& slot : slots) {
        Array& array = inputs.buffers[slot.buffer].array;
        if (slot.is_pool() || !array) continue;
        // What `solve_sizes` had to leave open.
        const Shape shape = shape_for(slot, inputs.values);
        if (array.shape != shape && (array.size() != 0 || element_count(shape) != 0))
            throw UserError(fmt::format("argument '{}' has shape {}, but '{}' needs {}", slot.name,
                                        to_text(array.shape), ir::declaration_text(*slot.argument), to_text(shape)));
        array.shape = shape;
    }
    for (const Slot& slot : slots) {
        Array& array = inputs.buffers[slot.buffer].array;
        if (!array && slot.argument->direction == ir::Direction::Out && !slot.is_table())
            array = Array::zeros(slot.buffer->type, slot.is_pool()
                                                        ? Shape{slot.used ? pool_length_for(slot.argument, inputs) : 0}
                                                        : shape_for(slot, inputs.values));
        if (slot.is_pool()) set_size(inputs.values, slot.buffer->dimensions[0]->variable, array ? array.size() : 0);
    }
}

/// One buffer has one offset and one pad, under whichever of its names they were given.
void share_placements(Inputs& inputs) {
    for (auto& [buffer, input] : inputs.buffers)
        for (const auto& [other_buffer, other] : inputs.buffers) {
            if (!input.array || input.array.memory != other.array.memory) continue;
            if (!input.offset) input.offset = other.offset;
            if (!input.pad) input.pad = other.pad;
        }
}

Buffer lay_out(const Slot& slot, const Inputs& inputs, const std::vector<Buffer>& earlier) {
    const BufferInput& input = inputs.buffers.at(slot.buffer);
    const int64_t row_length = value_of(ir::storage_map(*slot.buffer).row_length, inputs.values).value_or(0);
    Buffer buffer{slot,
                  geometry_of(*slot.buffer, shape_for(slot, inputs.values), row_length, input.offset.value_or(0),
                              input.pad.value_or(0)),
                  {},
                  input.array.shape,
                  poison_for(slot.buffer->type, earlier.size())};
    for (const Buffer& other : earlier) {
        if (inputs.buffers.at(other.buffer).array.memory != input.array.memory) continue;
        if (other.geometry == buffer.geometry) {
            buffer.allocation = other.allocation;
            buffer.poison = other.poison;
        } else if ((slot.written && other.used) || (other.written && slot.used)) {
            throw UserError(fmt::format("'{}' shares memory with '{}' but is laid out differently; give it a copy",
                                        slot.name, other.name));
        }
    }
    if (!buffer.allocation) buffer.allocation = pack(input.array, buffer.geometry, buffer.poison);
    return buffer;
}

bool may_share(const ir::Kernel& kernel, const Buffer& a, const Buffer& b) {
    if (a.is_pool() && b.is_pool()) return true;
    return std::ranges::any_of(kernel.in_place, [&](const ir::InPlace& pair) {
        return (pair.first == a.buffer && pair.second == b.buffer) ||
               (pair.first == b.buffer && pair.second == a.buffer);
    });
}

std::optional<Failure> refuse_overlap(const Problem& problem) {
    for (const Buffer& a : problem.buffers)
        for (const Buffer& b : problem.buffers)
            if (&a != &b && a.written && b.used && a.allocation.memory == b.allocation.memory &&
                element_count(a.shape) > 0 && !may_share(*problem.kernel, a, b))
                return Failure{Failure::Kind::Refused,
                               fmt::format("'{}' is written and shares memory with '{}'", a.name, b.name)};
    return std::nullopt;
}

} // namespace

ir::Scalar poison_for(ir::Type type, size_t buffer) {
    const uint64_t tag = 1 + buffer % 31;
    return {ir::is_float(type) ? ir::from_double(INFINITY, type).bits | tag : 0x5a5a5a5a5a5a5a40 | tag};
}

Array Buffer::contents() const { return {allocation.type, shape, unpack(allocation, geometry).memory}; }

bool Buffer::padding_is_intact() const {
    if (!geometry.has_padding()) return true;
    const Array intact = pack(unpack(allocation, geometry), geometry, poison);
    return std::memcmp(intact.memory.get(), allocation.memory.get(), allocation.bytes()) == 0;
}

const Buffer* Problem::find(const ir::Var& buffer) const {
    const auto found = std::ranges::find(buffers, buffer, &Buffer::buffer);
    return found == buffers.end() ? nullptr : &*found;
}

Problem Problem::with_own_outputs(bool blank) const {
    Problem copy = *this;
    for (size_t k = 0; k < buffers.size(); k++) {
        const Array& original = buffers[k].allocation;
        if (!buffers[k].written || copy.buffers[k].allocation.memory != original.memory) continue;
        const Array own = blank ? Array::zeros(original.type, original.shape) : original.clone();
        for (Buffer& buffer : copy.buffers)
            if (buffer.allocation.memory == original.memory) buffer.allocation = own;
    }
    return copy;
}

int64_t pool_length_for(const ir::Var& view, const Inputs& inputs) {
    const Array& offsets = inputs.buffers.at(view->offsets).array;
    const Array steps = view->steps ? inputs.buffers.at(view->steps).array : Array{};
    const auto bounded = [](ir::Scalar value) { return std::clamp<int64_t>(value.integer(), 0, ir::largest_size); };
    const int64_t row = view->extents.empty() ? 1 : view->block * (view->extents.back() - 1) + 1;
    int64_t length = 0;
    for (int64_t point = 0; point < offsets.size(); point++) {
        const int64_t rows = steps ? element_count({bounded(steps.get(point)), view->extents[0] - 1}) : 0;
        length = std::max(length, bounded(offsets.get(point)) + rows + row);
    }
    return length;
}

Problem make_problem(const ir::Kernel& kernel, Inputs inputs) {
    const std::vector<Slot> slots = slots_of(kernel);
    for (const Slot& slot : slots)
        if (slot.used && !inputs.buffers[slot.buffer].array &&
            (slot.is_table() || slot.argument->direction != ir::Direction::Out))
            missing(slot.name, slot.argument);
    solve_sizes(kernel, inputs);
    complete_values(kernel, inputs.values);
    complete_buffers(slots, inputs);
    share_placements(inputs);
    Problem problem{&kernel, inputs.values};
    for (const Slot& slot : slots)
        if (inputs.buffers[slot.buffer].array) problem.buffers.push_back(lay_out(slot, inputs, problem.buffers));
    return problem;
}

std::optional<Failure> interpret(const Problem& problem, const InterpreterOptions& options) {
    if (auto refusal = refuse_overlap(problem)) return refusal;
    Bindings bindings{.values = problem.values};
    for (const Buffer& buffer : problem.buffers)
        if (buffer.used)
            bindings.buffers[buffer.buffer] = {buffer.allocation.at(buffer.geometry.offset), buffer.geometry.strides};
    return interpret(*problem.kernel, bindings, options);
}

std::string to_text(const Failure& failure, const ir::Kernel& kernel) {
    constexpr std::string_view verbs[] = {"was refused", "had a fault", "broke a promise", "ran too long"};
    return fmt::format("kernel '{}' {}{}: {}", kernel.name, verbs[static_cast<size_t>(failure.kind)],
                       failure.location.file == nullptr ? "" : " at " + failure.location.file_and_line(),
                       failure.message);
}

} // namespace kgenc
