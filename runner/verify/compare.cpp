#include "runner/verify/compare.hpp"

#include "codegen/ir/arithmetic.hpp"
#include "parser/text.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace kgenc {
namespace {

/// Elements that are passed over at once where they cannot differ.
constexpr int64_t stretch = 1024;

bool agree(ir::Scalar expected, ir::Scalar actual, ir::Type type, double tolerance) {
    if (expected == actual) return true;
    if (!ir::is_float(type)) {
        const bool below = ir::is_signed(type) ? actual.integer() < expected.integer() : actual.bits < expected.bits;
        return static_cast<double>(below ? expected.bits - actual.bits : actual.bits - expected.bits) <= tolerance;
    }
    const double a = ir::to_double(expected, type), b = ir::to_double(actual, type);
    return a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) <= tolerance;
}

/// Compares the memory of one written buffer, which others may share.
class BufferComparer {
public:
    BufferComparer(const Reference& reference, const Buffer& actual, double slack)
        : buffer(actual), before(reference.before.find(actual.buffer)->allocation),
          expected(reference.after.find(actual.buffer)->allocation), tolerances(reference.tolerances),
          is_sample(reference.is_sample), slack(slack) {}

    void add_to(Comparison& comparison) const {
        const int64_t length = expected.size(), width = ir::bytes_of(expected.type);
        for (int64_t begin = buffer.geometry.offset; begin < length; begin += stretch) {
            const int64_t end = std::min(begin + stretch, length);
            if (is_sample && std::memcmp(before.at(begin), expected.at(begin), (end - begin) * width) == 0) continue;
            for (int64_t position = begin; position < end; position++) compare_at(position, comparison);
        }
    }

private:
    double tolerance_at(int64_t position) const {
        const double tolerance = tolerances.read(expected.at(position), ir::bytes_of(expected.type));
        return ir::is_float(expected.type) ? tolerance * slack : tolerance;
    }

    void compare_at(int64_t position, Comparison& comparison) const {
        const ir::Scalar wanted = expected.get(position);
        const bool changed = wanted != before.get(position);
        if (is_sample && !changed) return;
        const double tolerance = tolerance_at(position);
        if (std::isinf(tolerance) || (expected.type == ir::Type::Bool && tolerance >= 1)) {
            comparison.unjudged++;
            return;
        }
        if (changed) comparison.judged++;
        const ir::Scalar got = buffer.allocation.get(position);
        if (!comparison.difference.empty() || agree(wanted, got, expected.type, tolerance)) return;
        comparison.difference =
            fmt::format("{}{} is {}, but the interpreter gives {}{}", buffer.name,
                        to_text(buffer.geometry.indices_at(position)), ir::to_text(got, expected.type),
                        ir::to_text(wanted, expected.type), tolerance > 0 ? fmt::format(" +- {:.2g}", tolerance) : "");
    }

    const Buffer& buffer;
    const Array &before, &expected;
    const Tolerances& tolerances;
    bool is_sample;
    double slack;
};

double gross_tolerance(const Array& array, int64_t begin, int64_t end) {
    if (!ir::is_float(array.type)) return 0;
    double largest = 0;
    for (int64_t position = begin; position < end; position++)
        if (const double value = ir::to_double(array.get(position), array.type); std::isfinite(value))
            largest = std::max(largest, std::abs(value));
    const double epsilon = ir::to_double({ir::from_double(1, array.type).bits + 1}, array.type) - 1;
    return largest * std::sqrt(epsilon);
}

} // namespace

Reference make_reference(const Problem& problem, std::optional<int64_t> step_limit, const ir::Kernel* kernel) {
    Reference reference{.before = problem, .after = problem.with_own_outputs(), .is_sample = kernel != nullptr};
    Problem run = reference.after;
    if (kernel != nullptr) run.kernel = kernel;
    reference.failure = interpret(run, {&reference.tolerances, step_limit});
    return reference;
}

Comparison compare(const Reference& reference, const Problem& actual, bool fast_math) {
    Comparison comparison;
    std::vector<std::byte*> done;
    for (const Buffer& buffer : actual.buffers) {
        if (!buffer.written || std::ranges::find(done, buffer.allocation.memory.get()) != done.end()) continue;
        done.push_back(buffer.allocation.memory.get());
        if (comparison.difference.empty() && !buffer.padding_is_intact())
            comparison.difference = fmt::format("the padding of {} was written", buffer.name);
        BufferComparer(reference, buffer, fast_math ? 1000 : 1).add_to(comparison);
    }
    return comparison;
}

std::string gross_difference(const Problem& expected, const Problem& actual) {
    for (const Buffer& buffer : actual.buffers) {
        const Array &wanted = expected.find(buffer.buffer)->allocation, &got = buffer.allocation;
        for (int64_t begin = 0, length = buffer.written ? got.size() : 0; begin < length; begin += stretch) {
            const int64_t end = std::min(begin + stretch, length);
            if (std::equal(got.at(begin), got.at(end), wanted.at(begin))) continue;
            const double tolerance = gross_tolerance(wanted, begin, end);
            for (int64_t position = begin; position < end; position++)
                if (!agree(wanted.get(position), got.get(position), got.type, tolerance))
                    return fmt::format("{}{} is {}, but {}", buffer.name, to_text(buffer.geometry.indices_at(position)),
                                       ir::to_text(got.get(position), got.type),
                                       ir::to_text(wanted.get(position), got.type));
        }
    }
    return "";
}

} // namespace kgenc
