#include "runner/verify/made_up.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/diagnostic.hpp"
#include "parser/text.hpp"
#include "runner/parallel.hpp"
#include "runner/problem.hpp"
#include "runner/sizes.hpp"
#include "runner/verify/index_uses.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

namespace kgenc {
namespace {

using ir::Scalar, ir::Type;

Scalar special_number(Type type, Random& random) {
    // The bits 1 are a float's least subnormal.
    const Scalar any_type[] = {{0}, {1}, ir::from_integer(-1, type), ir::lowest(type), ir::highest(type)};
    if (!ir::is_float(type) || random.below(2) == 0) return random.one_of(any_type);
    constexpr double reals[] = {-0.0, 1, INFINITY, -INFINITY, NAN};
    return ir::from_double(random.one_of(reals), type);
}

Scalar plain_float(Type type, Random& random) {
    const Scalar value = ir::from_double(0.5 + random.unit(), type);
    return ir::to_double(value, type) < 1.5 ? value : ir::from_double(0.5, type);
}

Scalar random_number(Type type, Numbers numbers, Random& random) {
    if (type == Type::Bool) return {random.bits() & 1};
    if (numbers == Numbers::Special && random.below(8) == 0) return special_number(type, random);
    if (ir::is_float(type))
        return numbers == Numbers::Plain ? plain_float(type, random) : ir::from_double(8 * random.unit() - 4, type);
    if (numbers == Numbers::Signed) return ir::from_integer(random.below(17) - (ir::is_signed(type) ? 8 : 0), type);
    return ir::convert({random.bits()}, Type::U64, type);
}

Scalar random_between(Scalar low, Scalar high, Type type, Random& random) {
    if (ir::is_float(type))
        return ir::from_double(std::lerp(ir::to_double(low, type), ir::to_double(high, type), random.unit()), type);
    const uint64_t count = high.bits - low.bits + 1;
    return {low.bits + (count == 0 ? random.bits() : random.bits() % count)};
}

/// What an integer is under the kinds of indices that apply to all of them.
Scalar tame_integer(Type type, Indices indices, Random& random) {
    return ir::from_integer(indices == Indices::Small ? random.below(4) : indices == Indices::Ones ? 1 : 0, type);
}

/// A shuffle of 0 to `count` - 1 that takes no memory.
class Permutation {
public:
    Permutation(int64_t count, Random random) : count(std::max<int64_t>(count, 1)), start(random.below(count)) {
        for (step = 1 + count / 3 + random.below(count / 3); std::gcd(step, this->count) != 1;) step++;
    }
    int64_t operator()(int64_t index) const { return static_cast<int64_t>((start + __int128{step} * index) % count); }

private:
    int64_t count, start, step;
};

Array array_of(Type type, const Shape& shape, ir::Callback<Scalar(int64_t element)> value) {
    Array array = Array::zeros(type, shape);
    in_parallel(array.size(), [&](int64_t begin, int64_t end) {
        for (int64_t element = begin; element < end; element++) array.set(element, value(element));
    });
    return array;
}

/// Gigabytes are filled at the speed of a copy by repeating a stretch, whose length is a prime so as to match no row.
Array repeating_array(Type type, const Shape& shape, ir::Callback<Scalar(int64_t element)> value) {
    constexpr int64_t period = 524287;
    if (element_count(shape) <= period) return array_of(type, shape, value);
    const Array stretch = array_of(type, {period}, value);
    Array array = Array::zeros(type, shape);
    in_parallel(array.size(), [&](int64_t begin, int64_t end) {
        for (int64_t count = 0; begin < end; begin += count) {
            count = std::min(end - begin, period - begin % period);
            std::memcpy(array.at(begin), stretch.at(begin % period), count * ir::bytes_of(type));
        }
    });
    return array;
}

class BufferMaker {
public:
    BufferMaker(const ir::Kernel& kernel, Inputs& inputs, const Recipe& recipe)
        : slots(slots_of(kernel)), uses(index_uses(kernel)), inputs(inputs), recipe(recipe), seeds(recipe.seed, 1) {}

    void make() {
        for (const Slot& slot : slots)
            if (slot.used && slot.is_pool()) make_tables(slot);
        for (const Slot& slot : slots) {
            BufferInput& input = inputs.buffers[slot.buffer];
            if (slot.used && !input.array) input.array = slot.is_pool() ? pool(slot) : buffer(slot);
            if (!input.offset) input.offset = recipe.offset;
            if (!input.pad) input.pad = recipe.pad;
        }
    }

private:
    struct Pool {
        int64_t length = 0;
        Array array;
    };

    Array buffer(const Slot& slot) {
        const Shape shape = shape_for(slot, inputs.values);
        if (recipe.in_place && (slot.buffer == recipe.in_place->first || slot.buffer == recipe.in_place->second)) {
            const Array& first = inputs.buffers[recipe.in_place->first].array;
            const Array& partner = first ? first : inputs.buffers[recipe.in_place->second].array;
            if (partner && partner.shape == shape && partner.type == slot.buffer->type) return partner;
        }
        if (recipe.poison_outputs && slot.argument->direction == ir::Direction::Out)
            return repeating_array(slot.buffer->type, shape, [&](int64_t) { return poison_for(slot.buffer->type, 0); });
        return values(slot, shape);
    }

    Array values(const Slot& slot, const Shape& shape) {
        const Type type = slot.buffer->type;
        const BufferInput& input = inputs.buffers[slot.buffer];
        const uint64_t seed = seeds.bits();
        if (input.min.has_value() != input.max.has_value() ||
            (input.min && !(ir::to_double(*input.min, type) <= ir::to_double(*input.max, type))))
            throw UserError(fmt::format("give both {0}.min and {0}.max, in that order of size", slot.name));
        const bool tamed = ir::is_integer(type) && recipe.indices >= Indices::Small;
        if (uses.contains(slot.argument) && !input.min && !tamed)
            return indices(uses.at(slot.argument), type, shape, seed);
        return repeating_array(type, shape, [&](int64_t element) {
            Random random(seed, element);
            if (input.min) return random_between(*input.min, *input.max, type, random);
            return tamed ? tame_integer(type, recipe.indices, random) : random_number(type, recipe.numbers, random);
        });
    }

    Array indices(const IndexUse& use, Type type, const Shape& shape, uint64_t seed) const {
        constexpr int64_t longest_loop = 8;
        int64_t limit = use.limits.empty() ? longest_loop : ir::largest_size;
        for (const ir::Expr& length : use.limits) limit = std::min(limit, value_of(length, inputs.values).value_or(0));
        if (ir::bits_of(type) < 64) limit = std::min(limit, ir::highest(type).integer() + 1);
        if (recipe.indices == Indices::Halved) limit /= 2;
        const int64_t count = element_count(shape);
        const Permutation permutation(limit, Random(seed));
        return array_of(type, shape, [&](int64_t element) {
            Random random(seed, element);
            if (recipe.indices == Indices::Stray && element == count / 2) return ir::from_integer(limit + 1, type);
            if (use.starts_ranges) {
                const double fraction = (static_cast<double>(element) + random.unit()) / static_cast<double>(count);
                return ir::from_double(fraction * static_cast<double>(limit), type);
            }
            return ir::from_integer(recipe.indices == Indices::Distinct ? permutation(element) : random.below(limit),
                                    type);
        });
    }

    Pool& pool_of(const Slot& slot) {
        const Array& given = inputs.buffers[slot.buffer].array;
        if (given) return given_pools[given.memory.get()];
        const bool shared = recipe.scatter_views && !inputs.buffers[slot.buffer].min;
        return made_pools[{slot.buffer->type, shared ? ir::Var() : slot.buffer}];
    }

    /// Points lie in the pool as those of an `aosoa` buffer would, after any other view's.
    void make_tables(const Slot& slot) {
        const ir::Var& view = slot.argument;
        const Shape shape = shape_for({view->offsets, view, slot.name}, inputs.values);
        const int64_t points = element_count(shape), lanes = view->block, block = lanes * view->elements();
        Pool& pool = pool_of(slot);
        if (view->steps && !inputs.buffers[view->steps].array)
            inputs.buffers[view->steps].array = array_of(view->steps->type, shape, [&](int64_t) {
                return ir::from_integer(lanes * view->extents.back(), view->steps->type);
            });
        Array& offsets = inputs.buffers[view->offsets].array;
        if (offsets) {
            pool.length = std::max(pool.length, pool_length_for(view, inputs));
            return;
        }
        const int64_t start = std::exchange(pool.length, pool.length + (points + lanes - 1) / lanes * block);
        if (pool.length > ir::highest(view->offsets->type).integer())
            throw UserError(
                fmt::format("the pool of '{}' is too large for its offsets; use view({}, i64)", slot.name, lanes));
        const Permutation permutation(points, Random(seeds.bits()));
        offsets = array_of(view->offsets->type, shape, [&](int64_t point) {
            const int64_t place = recipe.scatter_views ? permutation(point) : point;
            const bool stray = recipe.indices == Indices::Stray && point == points / 2;
            // All of a stray point lies outside, since any part inside would belong to another point.
            return ir::from_integer(stray ? -block : start + place / lanes * block + place % lanes,
                                    view->offsets->type);
        });
    }

    Array pool(const Slot& slot) {
        Pool& pool = pool_of(slot);
        if (!pool.array) pool.array = values(slot, {pool.length});
        return pool.array;
    }

    std::vector<Slot> slots;
    std::map<ir::Var, IndexUse> uses;
    Inputs& inputs;
    const Recipe& recipe;
    Random seeds;
    std::map<std::byte*, Pool> given_pools;
    std::map<std::pair<Type, ir::Var>, Pool> made_pools;
};

} // namespace

bool tame(Recipe& recipe) {
    if (std::exchange(recipe.numbers, Numbers::Plain) != Numbers::Plain) return true;
    if (recipe.indices == Indices::Zeros) return false;
    recipe.indices = static_cast<Indices>(static_cast<int>(recipe.indices) + 1);
    return true;
}

void make_up_values(const ir::Kernel& kernel, Values& values, const Recipe& recipe) {
    const auto uses = index_uses(kernel);
    Random random(recipe.seed, 2);
    const auto value_for = [&](const ir::Var& argument) {
        const Type type = argument->type;
        // One NaN here would reach every element, and leave nothing to judge.
        if (!ir::is_integer(type)) return random_number(type, std::min(recipe.numbers, Numbers::Signed), random);
        if (recipe.indices >= Indices::Small) return tame_integer(type, recipe.indices, random);
        if (uses.contains(argument)) return ir::from_integer(1 + random.below(3), type);
        if (recipe.numbers == Numbers::Plain) return ir::from_integer(1 + random.below(7), type);
        return random_number(type, recipe.numbers, random);
    };
    for (const ir::Var& argument : kernel.arguments) {
        if (argument->storage != ir::Storage::Value || values.contains(argument)) continue;
        std::generate_n(std::back_inserter(values[argument]), argument->elements(),
                        [&] { return value_for(argument); });
    }
}

void make_up_buffers(const ir::Kernel& kernel, Inputs& inputs, const Recipe& recipe) {
    BufferMaker(kernel, inputs, recipe).make();
}

} // namespace kgenc
