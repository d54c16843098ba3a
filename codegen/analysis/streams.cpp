#include "codegen/analysis/streams.hpp"

#include "codegen/analysis/affine.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"

#include <algorithm>
#include <cmath>

namespace kgenc::ir {
namespace {

bool is_sum(const Expr& expr) { return expr->op == Op::Add || expr->op == Op::Subtract || expr->op == Op::Cast; }

class StreamFinder {
public:
    StreamFinder(std::span<const Axis> outer, Statements body)
        : outer_count(outer.size()), axes(all_axes(outer, body)), forms(indices_of(axes), body) {}

    Stream of(const Expr& access, bool written) const {
        Stream stream{.buffer = access->variable, .written = written};
        for (const Expr& at : access->indices()) stream.axes.merge(forms.axes_in(at));
        const size_t dimensions = access->variable->dimensions.size();
        if (dimensions > 0) stream.along = nearest(access->operands[dimensions - 1]);
        return stream;
    }

private:
    size_t outer_count;
    std::vector<Axis> axes;
    IndexForms forms;

    static std::vector<Axis> all_axes(std::span<const Axis> outer, Statements body) {
        std::vector<Axis> all(outer.begin(), outer.end());
        visit_stmts(body, [&](const Stmt& stmt) {
            if (is_range(stmt)) all.insert(all.end(), axes_of(stmt).begin(), axes_of(stmt).end());
        });
        return all;
    }

    /// What each axis is multiplied by, or null where the index is no sum of multiples.
    void collect(const Expr& at, std::map<Var, Expr>& factors) const {
        if (const auto form = forms.of(at)) {
            for (const auto& [variable, factor] : form->terms) factors[variable] = index(std::abs(factor));
        } else if (is_sum(at)) {
            for (const Expr& operand : at->operands) collect(operand, factors);
        } else {
            const bool scales = at->op == Op::Multiply;
            const Expr factor = scales ? at->operands[forms.is_invariant(at->operands[0]) ? 0 : 1] : Expr();
            for (const Var& axis : forms.axes_in(at)) factors.try_emplace(axis, factor);
        }
    }

    Var nearest(const Expr& row) const {
        std::map<Var, Expr> factors;
        collect(row, factors);
        const Axis* best = nullptr;
        const auto rank = [&](const Axis& axis) {
            const Expr& factor = factors.at(axis.index);
            return factor ? constant_value(factor).value_or(largest_size) : largest_size;
        };
        for (const Axis& axis : axes) {
            if (!factors.contains(axis.index)) continue;
            // In a window, neighbouring points read neighbours too. In rows laid end to end they do not.
            const bool is_window = best && best < axes.data() + outer_count && &axis >= axes.data() + outer_count &&
                                   factors.at(best->index) && !same(factors.at(best->index), axis.end);
            if (!best || (!is_window && rank(axis) <= rank(*best))) best = &axis;
        }
        return best ? best->index : Var();
    }
};

/// A buffer that is broadcast along an axis carries far less than one that is not.
double traffic(const Stream& stream) {
    constexpr double axis_length = 64, write_bias = 1.5;
    return static_cast<double>(stream.bytes()) * std::pow(axis_length, stream.axes.size()) *
           (stream.written ? write_bias : 1);
}

} // namespace

std::vector<Stream> streams_of(std::span<const Axis> axes, Statements body) {
    const StreamFinder finder(axes, body);
    std::vector<Stream> streams;
    visit_accesses(body, [&](const Expr& access, bool written) {
        if (!is_buffer(access->variable) || access->op != Op::Load) return;
        Stream stream = finder.of(access, written);
        const bool known = std::any_of(streams.begin(), streams.end(), [&](const Stream& other) {
            return other.buffer == stream.buffer && other.along == stream.along && other.written == written &&
                   other.axes == stream.axes;
        });
        if (!known) streams.push_back(std::move(stream));
    });
    return streams;
}

size_t fastest_axis(std::span<const Axis> axes, std::span<const Stream> streams) {
    size_t fastest = 0;
    double most = 0;
    for (size_t k = 0; k < axes.size(); k++) {
        double total = 0;
        for (const Stream& stream : streams) total += stream.along == axes[k].index ? traffic(stream) : 0;
        if (total < most) continue;
        fastest = k;
        most = total;
    }
    return fastest;
}

bool runs_along_ranges(std::span<const Axis> axes, Statements body) {
    const VarSet outer = indices_of(axes);
    double balance = 0;
    for (const Stream& stream : streams_of(axes, body)) {
        const bool has_inner = !std::includes(outer.begin(), outer.end(), stream.axes.begin(), stream.axes.end());
        if (stream.along && has_inner && intersect(stream.axes, outer))
            balance += outer.contains(stream.along) ? -traffic(stream) : traffic(stream);
    }
    return axes.empty() || balance > 0;
}

} // namespace kgenc::ir
