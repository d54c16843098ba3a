#pragma once
// The state of vectorising one block. Only the pass's own files include this.
#include "codegen/analysis/divergence.hpp"
#include "codegen/passes/lanes.hpp"
#include "codegen/passes/lanes/vector_ops.hpp"

namespace kgenc::ir {

/// What holds of a block whatever the width of its lanes.
struct LaneFacts {
    /// The variables of `seeds` differ from lane to lane.
    LaneFacts(const Block& block, const LaneSetting& setting, const VarSet& seeds);

    Divergence divergence;
    Ranges ranges;
    VarSet assigned;
};

/// Code under a mask runs only if some lane is active, unless it is harmless. A lane that is not holds any bits.
class Vectoriser : VectorOps {
public:
    Vectoriser(LaneFacts facts, const LaneSetting& setting, int bytes, LaneFunctions& functions);

    Block run(const Block& block);
    bool has_streams = false;

private:
    /// An integer as `base + stride * lane + rest`, all I64. `base` is the same in every lane; `rest` is input code.
    struct Form {
        Expr base;
        int64_t stride = 0;
        Expr rest;
    };
    /// Runs of `size` lanes, counted from a place `first` before lane 0. Nothing may be worked out unless `is_valid`.
    struct Groups {
        Expr first, size, is_valid;
    };
    /// An integer as `base + step * lane + jump * group`, all I64 and the same in every lane.
    struct Grouped {
        Expr base, step, jump;

        Grouped scaled(const Expr& factor) const;
    };
    /// The masks of a loop that diverges: the lanes still in it, and those still in this turn.
    struct Loop {
        Expr live, running;
    };

    const LaneSetting& setting;
    LaneFunctions& functions;
    Divergence divergence;
    Ranges ranges;
    VarSet assigned;
    Renaming vectors;
    std::map<Var, Form> forms;
    std::map<Var, int> depths;
    std::vector<std::pair<Expr, Expr>> loaded; ///< loads that are in scope, and their vectors
    Block* out = nullptr;
    Expr mask; ///< null for every lane
    int depth = 0;
    Loop loop;
    int scalar_steps = 0;

    bool varies(const Expr& expr) { return divergence.varies(expr); }
    Expr name(std::string wanted, const Expr& value) { return named(*out, std::move(wanted), value); }

    // statements.cpp
    Block collect(const Expr& under, Callback<void()> action);
    bool is_harmless(const Expr& expr);
    bool is_harmless(Statements block);
    void statements(Statements block, bool is_turn = false);
    void statement(const Stmt& stmt);
    Var vector_variable(const Var& variable);
    void declaration(const Declare& stmt);
    void assignment(const Store& stmt);
    void branch(const If& stmt);
    void divergent_loop(const Stmt& stmt);
    Block count_turns(For& counted);
    void jump(bool leaves);

    // calls.cpp
    static bool needs_mask(const Function& function);
    FunctionRef vector_function(const FunctionRef& function, const std::vector<bool>& varying);
    Expr call_function(const Expr& expr);
    /// A call of the portable routine that an Intrinsic names.
    Expr portable(const Expr& use);

    // expressions.cpp
    /// The input code with each `one_lane` worked out.
    Expr scalar(const Expr& expr);
    Expr vector(const Expr& expr);
    /// A scalar where C lets one stand beside a vector.
    Expr operand(const Expr& expr);
    Expr choice(const Expr& condition, const Expr& then, const Expr& otherwise);
    Expr logic(const Expr& expr);
    Expr checked(const Expr& expr);
    Expr float_mask(const Expr& comparison) const;
    Expr float_operation(const Expr& expr);
    Expr maths(const Expr& expr);

    // integers.cpp
    bool fits(const Expr& expr);
    /// Whether the lanes must be read as signed to give every one of these its value.
    bool needs_sign(std::initializer_list<Expr> values);
    Expr integer_operation(const Expr& expr);
    Expr shift(const Expr& expr);
    Expr high_product(const Expr& product, int64_t places);
    Expr wide_product(const Expr& a, const Expr& b);
    bool is_shared_division(const Expr& expr);
    Expr own_division(const Expr& expr);
    Expr shared_division(const Expr& expr);
    Expr division(const Expr& expr);
    Expr integer_comparison(const Expr& expr);
    Expr conversion(const Expr& expr);
    Expr float_to_integer(Type type, const Expr& value);

    // forms.cpp
    /// With `condition`, also what is linear only where that holds, such as a clamped index.
    Form form_of(const Expr& expr, Expr* condition = nullptr);
    std::optional<Form> form_of_operation(const Expr& expr, Expr* condition);
    std::optional<Form> piecewise_form(const Expr& expr, Expr& condition);
    std::optional<Form> chosen_form(const Expr& choice, Expr& condition);
    bool is_stable(const Expr& expr) const;
    void remember_form(const Var& variable, const Expr& value);
    /// What a form adds to its base, as input code.
    Expr varying_part(const Form& form) const;
    Expr compare_form(Op op, const Expr& value, const Expr& bound);

    // lane_by_lane.cpp
    Expr at_lane(const Expr& expr, const Expr& lane, bool is_certain);
    Expr operation_at_lane(const Expr& expr, const Expr& lane, bool is_certain);
    void for_each_lane(Callback<Block(const Expr& lane)> action);
    Expr lane_by_lane(const Expr& expr);
    /// `value` where the condition holds, and elsewhere what the slower way gives.
    Expr either_way(const Expr& condition, const Expr& value, Callback<Expr()> slower);

    // memory.cpp
    static Expr address_of(const Expr& access, const Expr& offset);
    Expr active() const { return mask ? mask : splat(boolean(true)); }
    Expr read(const Expr& access);
    Expr read_buffer(const Expr& access);
    Expr read_any_of(const Expr& access, size_t position);
    Expr read_run(const Expr& access, const Form& form);

    Expr read_between(const Expr& use);
    Expr read_edge(const Expr& use);
    Expr look_up(const Expr& access, const Expr& table, int64_t length);

    Expr read_scattered(const Expr& access, const Form& form);
    bool streams(const Var& buffer);
    void write_buffer(const Store& stmt);
    void write_lanes(const Store& stmt);

    // groups.cpp
    std::optional<Grouped> grouped_quotient(const Expr& expr, Groups& groups);
    std::optional<Grouped> grouped(const Expr& expr, Groups& groups);
    Expr read_groups(const Expr& access);

    // transfers.cpp
    void transfer(const Transfer& stmt);
    void transfer_row(const Transfer& stmt, bool loads);
};

} // namespace kgenc::ir
