#include "runner/verify/cases.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/traverse.hpp"
#include "runner/sizes.hpp"
#include "runner/verify/random.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc {
namespace {

class CaseList {
public:
    CaseList(const ir::Kernel& kernel, const Inputs& given, uint64_t seed)
        : kernel(kernel), given(given), random(seed) {
        for (const ir::Var& size : kernel.sizes)
            if (!given.values.contains(size)) free.push_back(size);
    }

    std::vector<Case> make() {
        add_tiny();
        add_ragged();
        add_aligned();
        add_lopsided();
        return std::move(cases);
    }

private:
    static constexpr Numbers plain = Numbers::Plain, small = Numbers::Signed, special = Numbers::Special;

    /// The last free size takes the last of `lengths`, and so on backwards; the first stands for all that are left.
    Case& add(const Shape& lengths, Recipe recipe = {}) {
        recipe.seed = random.bits();
        recipe.scatter_views = cases.size() % 2 == 1;
        Case& added = cases.emplace_back(Case{given.values, recipe});
        for (size_t k = 0; k < free.size(); k++)
            set_size(added.sizes, free[k], lengths[std::max(k + lengths.size(), free.size()) - free.size()]);
        return added;
    }

    /// One case for each free size in turn.
    void add_each(int64_t length, const Shape& others, const Recipe& recipe = {}) {
        for (const ir::Var& size : free) set_size(add(others, recipe).sizes, size, length);
    }

    void add_tiny() {
        add({0});
        if (free.size() > 1) add_each(0, {3});
        add({1});
        add({1}, {.numbers = small, .offset = 1, .pad = 1});
        add({2, 3}, {.numbers = special});
        add({3, 2, 5}, {.numbers = small, .pad = 2});
        add({5}, {.indices = Indices::Stray});
    }

    void add_ragged() {
        add({3, 13, 7}, {.offset = 1});
        add({2, 5, 9, 17}, {.numbers = small, .offset = 3, .pad = 3});
        add({2, 17, 33}, {.numbers = special});
        add({3, 37, 67}, {.numbers = small});
        add({2, 65, 129}, {.pad = 15});
        add_each(257, {2, 5, 3}, {.numbers = special, .offset = 2, .pad = 1});
        add({2, 3, 1025});
        for (const ir::InPlace& pair : kernel.in_place) add({3, 261}, {.numbers = small, .in_place = pair});
    }

    void add_aligned() {
        add({2, 16, 16, 16}, {.numbers = special});
        add({2, 48, 80}, {.numbers = small});
        add({2, 32, 32}, {.offset = 16, .pad = 16});
        add({2, 16, 64}, {.offset = 1});
        add({1, 16, 1024});
        for (const ir::InPlace& pair : kernel.in_place) add({2, 272}, {.in_place = pair});
    }

    /// Long reductions with few results are split over the grid, and many short rows share a group.
    void add_lopsided() {
        add_each(4099, {2, 3}, {.numbers = small});
        add_each(8208, {1, 2, 16});
        add_each(70001, {1}, {.offset = 1});
    }

    const ir::Kernel& kernel;
    const Inputs& given;
    Random random;
    std::vector<ir::Var> free;
    std::vector<Case> cases;
};

void add_conjuncts(const ir::Expr& condition, std::vector<ir::Expr>& conditions) {
    if (condition->op != ir::Op::And) return conditions.push_back(condition);
    for (const ir::Expr& operand : condition->operands) add_conjuncts(operand, conditions);
}

std::vector<ir::Expr> launch_conditions(const ir::Kernel& kernel) {
    std::vector<ir::Expr> conditions;
    for (const auto* buffers : {&kernel.arguments, &kernel.temps})
        for (const ir::Var& buffer : *buffers)
            for (const ir::Expr& dimension : buffer->dimensions)
                if (dimension->op != ir::Op::Load || dimension->variable->storage != ir::Storage::Size)
                    conditions.push_back(ir::at_least(dimension, 0));
    for (const ir::Stmt& stmt : kernel.body)
        if (const auto* require = stmt.as<ir::Require>()) add_conjuncts(require->condition, conditions);
    return conditions;
}

/// A random walk that changes one variable of one broken condition at a time, and never breaks more than it mends.
class Repair {
public:
    Repair(const ir::Kernel& kernel, const Inputs& given, uint64_t seed)
        : conditions(launch_conditions(kernel)), given(given), random(seed, 3) {}

    Values mend(Values values) {
        constexpr int most_tries = 400;
        std::vector<ir::Expr> broken = broken_by(values);
        for (int tries = 0; tries < most_tries && !broken.empty(); tries++) {
            Values changed = values;
            change(random.one_of(broken), changed);
            std::vector<ir::Expr> still_broken = broken_by(changed);
            // Sideways steps come late, so that a case keeps its character where one change will do.
            if (still_broken.size() + (tries < most_tries / 2 ? 1 : 0) > broken.size()) continue;
            values = std::move(changed);
            broken = std::move(still_broken);
        }
        return values;
    }

private:
    std::vector<ir::Expr> broken_by(const Values& values) const {
        std::vector<ir::Expr> broken;
        for (const ir::Expr& condition : conditions)
            if (value_of(condition, values) == 0) broken.push_back(condition);
        return broken;
    }

    void change(const ir::Expr& condition, Values& values) {
        std::vector<ir::Var> free;
        for (const ir::Var& variable : ir::variables_of(condition))
            if (values.contains(variable) && !given.values.contains(variable)) free.push_back(variable);
        if (free.empty()) return;
        const ir::Var variable = random.one_of(free);
        ir::Scalar& value = values[variable][random.below(variable->elements())];
        const double changed =
            near(ir::to_double(value, variable->type), landmark(condition, values), ir::is_float(variable->type));
        constexpr double longest = 1 << 20;
        if (variable->storage != ir::Storage::Size || (changed >= 0 && changed <= longest))
            value = ir::from_double(changed, variable->type);
    }

    /// The value of some part of the condition: what a variable is compared with or divided by is among them.
    double landmark(const ir::Expr& condition, const Values& values) {
        std::vector<ir::Expr> parts;
        ir::visit(condition, [&](const ir::Expr& part) {
            if (part->type != ir::Type::Bool && part->op != ir::Op::Reference) parts.push_back(part);
        });
        if (parts.empty()) return 1;
        const ir::Expr part = random.one_of(parts);
        const auto bits = value_of(part, values);
        return bits ? ir::to_double({static_cast<uint64_t>(*bits)}, part->type) : 1;
    }

    double near(double value, double mark, bool is_float) {
        const double nudge = is_float ? random.unit() - 0.5 : static_cast<double>(random.below(5) - 2);
        const double multiple = mark == 0 ? value : std::ceil(value / mark) * mark;
        const double power_of_two = std::exp2(std::ceil(std::log2(std::max(value, 1.0))));
        const double choices[] = {mark,         mark + nudge,  multiple,     multiple + nudge,
                                  value + mark, value + nudge, power_of_two, mark * (1 + nudge)};
        return random.one_of(choices);
    }

    std::vector<ir::Expr> conditions;
    const Inputs& given;
    Random random;
};

} // namespace

std::vector<Case> awkward_cases(const ir::Kernel& kernel, const Inputs& given, uint64_t seed) {
    return CaseList(kernel, given, seed).make();
}

Values valid_values(const ir::Kernel& kernel, const Inputs& given, const Case& wanted) {
    Values values = wanted.sizes;
    make_up_values(kernel, values, wanted.recipe);
    return Repair(kernel, given, wanted.recipe.seed).mend(std::move(values));
}

double largest_buffer(const ir::Kernel& kernel, const Values& values) {
    double largest = 0;
    for (const auto* buffers : {&kernel.arguments, &kernel.temps})
        for (const ir::Var& buffer : *buffers) {
            auto elements = static_cast<double>(buffer->elements());
            for (const ir::Expr& dimension : buffer->dimensions)
                elements *= static_cast<double>(value_of(dimension, values).value_or(1));
            largest = std::max(largest, elements);
        }
    return largest;
}

bool halve_largest(const ir::Kernel& kernel, const Inputs& given, Values& sizes) {
    ir::Var largest;
    int64_t length = 1;
    for (const ir::Var& size : kernel.sizes)
        if (!given.values.contains(size) && sizes.at(size)[0].integer() > length) {
            largest = size;
            length = sizes.at(size)[0].integer();
        }
    if (!largest) return false;
    set_size(sizes, largest, length >= 32 ? length / 32 * 16 + length % 16 : length / 2);
    return true;
}

} // namespace kgenc
