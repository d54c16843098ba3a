#include "codegen/interpreter/buffers.hpp"

#include "codegen/ir/layout.hpp"
#include "codegen/ir/print.hpp"
#include "codegen/ir/traverse.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cstdlib>
#include <cstring>

namespace kgenc::interpreter {

using namespace ir;

namespace {

[[noreturn]] void refuse(const Variable& culprit, const std::string& reason) {
    throw Failure{Failure::Kind::Refused, reason, culprit.location};
}

int64_t checked_size(std::optional<Scalar> value, const Variable& owner, const std::string& what) {
    if (!value) refuse(owner, what + " divides by zero");
    if (value->integer() < 0) refuse(owner, fmt::format("{} is negative: {}", what, value->integer()));
    if (value->integer() > largest_size) refuse(owner, fmt::format("{} is too large: {}", what, value->integer()));
    return value->integer();
}

/// `base + count * stride`, for a buffer that must fit in memory.
int64_t advance(int64_t base, int64_t count, int64_t stride, const Variable& buffer) {
    constexpr int64_t longest = INT64_MAX / 16;
    if (stride != 0 && count > (longest - base) / stride) refuse(buffer, buffer.name + " is too large");
    return base + count * stride;
}

/// With `strides` null, the array is dense.
void lay_out(Array& array, const std::vector<int64_t>* strides) {
    const Variable& buffer = *array.variable;
    const StorageMap map = storage_map(buffer);
    ensure(strides == nullptr || strides->size() == map.strided.size(), "the wrong strides for " + buffer.name);
    const auto reach = [&](const Dimension& each) {
        const int64_t last = std::max<int64_t>(each.size - 1, 0);
        array.span = advance(array.span + last % each.block, last / each.block, each.stride, buffer);
    };
    for (size_t k = 0; k < array.dimensions.size(); ++k) {
        if (map.placements[k].stride >= 0) continue;
        array.dimensions[k].stride = map.placements[k].step;
        array.dimensions[k].block = map.placements[k].block;
        reach(array.dimensions[k]);
    }
    for (size_t slot = map.strided.size(); slot-- > 0;) {
        Dimension& dimension = array.dimensions[map.strided[slot]];
        dimension.stride = strides == nullptr ? array.span
                                              : checked_size(from_integer((*strides)[slot], Type::I64), buffer,
                                                             "a stride of " + buffer.name);
        reach(dimension);
    }
    if (std::ranges::any_of(array.dimensions, [](const Dimension& each) { return each.size == 0; })) array.span = 0;
}

bool overlap(const Array& a, const Array& b) {
    return std::less()(a.data, b.address(b.span)) && std::less()(b.data, a.address(a.span));
}

} // namespace

Array& Buffers::describe(const Var& buffer, const Bindings& bindings) {
    Array& array = arrays[buffer] = {.variable = buffer, .home = Array::Home::Memory, .bytes = bytes_of(buffer->type)};
    for (const Expr& size : shape_of(*buffer)) {
        const std::string what = fmt::format("the dimension {} of {}", to_text(size), buffer->name);
        array.dimensions.push_back({checked_size(evaluate(size, bindings), *buffer, what)});
    }
    return array;
}

void allocate(Array& temp) {
    temp.span = 1;
    lay_out(temp, nullptr);
    temp.own_memory.reset(std::malloc((temp.span + 1) * temp.bytes), std::free);
    if (!temp.own_memory) refuse(*temp.variable, "there is not enough memory for " + temp.variable->name);
    temp.data = static_cast<std::byte*>(temp.own_memory.get());
    std::memset(temp.data, 0x7b, temp.span * temp.bytes);
}

std::optional<Failure> Buffers::bind(const Kernel& kernel, const Bindings& bindings) try {
    for (const Var& size : kernel.sizes)
        if (const auto given = bindings.values.find(size); given != bindings.values.end())
            checked_size(given->second.at(0), *size, "the size " + size->name);
    for (const auto& [buffer, binding] : bindings.buffers) {
        Array& array = describe(buffer, bindings);
        lay_out(array, &binding.strides);
        array.data = binding.data;
    }
    for (const Var& temp : kernel.temps)
        if (!arrays.contains(temp)) allocate(describe(temp, bindings));
    for (const Var& view : kernel.arguments) {
        if (view->layout != Layout::View || !arrays.contains(view->pool)) continue;
        Array& array = describe(view, bindings);
        array.home = Array::Home::View;
        array.pool = &arrays.at(view->pool);
        array.offsets = &arrays.at(view->offsets);
        if (view->steps) array.steps = &arrays.at(view->steps);
    }
    classify(kernel);
    return {};
} catch (const Failure& refusal) {
    return refusal;
}

/// Finds what is written, and what must be watched because it shares memory with a buffer promised to be unique.
void Buffers::classify(const Kernel& kernel) {
    std::set<Array*> written_arrays, unique_arrays;
    const auto note = [&](const Expr& access, bool is_written) {
        const auto found = arrays.find(access->variable);
        if (found == arrays.end()) return;
        Array& named = found->second;
        for (const Array* part : {named.pool != nullptr ? named.pool : &named, named.offsets, named.steps})
            if (part != nullptr && part->data == nullptr && part->span > 0)
                refuse(*named.variable, part->variable->name + " is null");
        Array* const memory = named.pool != nullptr ? named.pool : &named;
        if (is_written) written_arrays.insert(memory);
        if (access->access.unique || named.pool != nullptr) unique_arrays.insert(memory);
    };
    visit_accesses(kernel.body, note);
    for (const FunctionRef& function : called_functions(kernel.body)) visit_accesses(function->body, note);

    for (auto& [variable, array] : arrays) {
        if (array.home != Array::Home::Memory) continue;
        const bool is_written = written_arrays.contains(&array);
        for (Array* promised : unique_arrays)
            if (overlap(array, *promised) && (is_written || written_arrays.contains(promised)))
                array.watched = promised->watched = true;
    }
}

} // namespace kgenc::interpreter
