#include "backends/gap/simd.hpp"

#include "backends/gap/loops.hpp"
#include "codegen/analysis/effects.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/layout.hpp"
#include "codegen/passes/routines.hpp"

#include <algorithm>

namespace kgenc::gap {

using namespace ir;

namespace {

bool is_narrow(Type type) { return is_integer(type) && bytes_of(type) < 4; }

Expr without_widening(const Expr& expr) {
    const bool widens = expr->op == Op::Cast && is_integer(expr->type) && is_integer(expr->operands[0]->type) &&
                        range_of(expr->operands[0]->type).fits(expr->type);
    return widens ? expr->operands[0] : expr;
}

/// Each function gives null where the lanes cannot do the work.
class Packer {
public:
    explicit Packer(const For& loop)
        : loop(loop), store(*loop.body[0].as<Store>()), forms({loop.axis.index}, loop.body) {}

    void rewrite(Block& out) {
        const std::optional<Stmt> step = is_buffer(store.target->variable) ? lane_wise() : dot_product();
        if (!step) return out.push_back(loop);
        const Axis& axis = loop.axis;
        const int64_t lanes = 4 / bytes_of(rows[0]->type);
        Expr aligned = intrinsic("has_simd", Type::Bool);
        for (const Expr& row : rows)
            aligned = both(aligned, intrinsic("is_word_aligned", Type::Bool,
                                              {unary(Op::Address, substitute(row, {{axis.index, axis.begin}}))}));
        const Var rest = count_variable(axis.index->name + "_packed");
        out.emplace_back(Declare{rest, select(both(less(axis.begin, axis.end), aligned),
                                              axis.begin + (axis.end - axis.begin) / lanes * lanes, axis.begin)});
        append(out, clone({For{{axis.index, axis.begin, load(rest)}, {*step}, index(lanes)}}));
        out.emplace_back(For{{axis.index, load(rest), axis.end}, loop.body});
    }

private:
    const For& loop;
    const Store& store;
    IndexForms forms;
    std::vector<Expr> rows;

    /// Whether each turn moves the access on by one element.
    bool add_row(const Expr& access) {
        if (access->op != Op::Load || !is_buffer(access->variable) || access->operands.empty() ||
            !is_narrow(access->type))
            return false;
        const Placement last = storage_map(*access->variable).placements.back();
        const auto form = forms.of(access->operands.back());
        const auto outer = access->indices().first(access->operands.size() - 1);
        if (last.stride >= 0 || last.step != 1 || last.block != 1 || !form ||
            form->terms != std::map<Var, int64_t>{{loop.axis.index, 1}} ||
            !std::ranges::all_of(outer, [&](const Expr& at) { return forms.is_invariant(at); }) ||
            (access->variable == store.target->variable && !same(access, store.target)))
            return false;
        if (std::ranges::none_of(rows, [&](const Expr& row) { return same(row, access); })) rows.push_back(access);
        return true;
    }

    Expr word_at(const Expr& access) {
        return add_row(access) ? intrinsic("load_word", Type::U32, {unary(Op::Address, access)}) : Expr();
    }

    static Expr packed(std::string_view family, Type lane, std::vector<Expr> operands) {
        if (!std::ranges::all_of(operands, [](const Expr& operand) { return bool(operand); })) return {};
        return routine("packed_" + std::string(family), lane, Type::U32, std::move(operands));
    }

    Expr repeated(const Expr& value, Type lane) const {
        return packed("repeat", integer_type(bytes_of(lane), true), {cast(Type::I32, value)});
    }

    /// The values themselves, as lanes of that type.
    Expr values(Expr expr, Type lane) {
        expr = without_widening(expr);
        if (forms.is_invariant(expr)) return Ranges().of(expr).fits(lane) ? repeated(expr, lane) : Expr();
        if (expr->op == Op::Load) return expr->type == lane ? word_at(expr) : Expr();
        const Operands& in = expr->operands;
        if (expr->op == Op::Min || expr->op == Op::Max)
            return packed(info(expr->op).name, lane, {values(in[0], lane), values(in[1], lane)});
        const bool converts = expr->op == Op::Cast || expr->op == Op::Saturate;
        return converts && is_integer(in[0]->type) && range_of(lane).fits(expr->type) ? values(in[0], lane) : Expr();
    }

    /// The low bits of the values.
    Expr low_bits(const Expr& expr, int bytes) {
        if (!is_integer(expr->type) || bytes_of(expr->type) < bytes) return {};
        const Type lane = integer_type(bytes, true);
        if (forms.is_invariant(expr)) return repeated(expr, lane);
        const Operands& in = expr->operands;
        if (expr->op == Op::Cast) return low_bits(in[0], bytes);
        if (expr->op == Op::Abs) return packed("abs", lane, {values(in[0], lane)});
        const bool is_bitwise = expr->op >= Op::BitAnd && expr->op <= Op::BitXor;
        if (is_bitwise || expr->op == Op::Add || expr->op == Op::Subtract) {
            const Expr a = low_bits(in[0], bytes), b = low_bits(in[1], bytes);
            if (is_bitwise) return a && b ? binary(expr->op, a, b) : Expr();
            return packed(expr->op == Op::Add ? "add" : "sub", lane, {a, b});
        }
        const size_t known = rows.size();
        if (Expr with_sign = values(expr, lane)) return with_sign;
        rows.resize(known);
        return values(expr, integer_type(bytes, false));
    }

    std::optional<Stmt> lane_wise() {
        const Expr word = add_row(store.target) ? low_bits(store.value, bytes_of(store.target->type)) : Expr();
        if (!word) return {};
        return Evaluate{intrinsic("store_word", Type::Void, {unary(Op::Address, store.target), word})};
    }

    std::optional<Stmt> dot_product() {
        const Expr &total = store.target, &sum = store.value;
        if (!scalar_of(total) || total->type != Type::I32 || sum->op != Op::Add || !same(sum->operands[0], total))
            return {};
        const Expr& term = sum->operands[1];
        const bool is_product = term->op == Op::Multiply;
        Expr a = without_widening(is_product ? term->operands[0] : term);
        Expr b = is_product ? without_widening(term->operands[1]) : number(a->type, 1);
        if (is_unsigned(b->type)) std::swap(a, b);
        if (!is_narrow(a->type) || bytes_of(a->type) != bytes_of(b->type) || !is_integer(b->type) ||
            a->type == Type::U16)
            return {};
        const Expr first = values(a, a->type), second = values(b, b->type);
        if (!first || !second || rows.empty()) return {};
        const std::string family = "dot_" + std::string(name_of(a->type));
        return Store{total, routine(family, b->type, Type::I32, {first, second, total})};
    }
};

} // namespace

void use_simd(Block& block) {
    rewrite_stmts(block, [&](Stmt stmt, Block& out) {
        constexpr int64_t shortest = 8;
        const auto* loop = stmt.as<For>();
        const auto* store = loop && loop->body.size() == 1 ? loop->body[0].as<Store>() : nullptr;
        if (store && store->combine == Combine::None && runs_along_row(*loop) &&
            trip_count(axes_of(stmt)).value_or(shortest) >= shortest)
            Packer(*loop).rewrite(out);
        else
            out.push_back(std::move(stmt));
    });
}

} // namespace kgenc::gap
