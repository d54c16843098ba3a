#include "codegen/analysis/prover/solver.hpp"

#include "codegen/analysis/prover/elimination.hpp"

#include <isl/aff.h>
#include <isl/constraint.h>
#include <isl/ctx.h>
#include <isl/mat.h>
#include <isl/options.h>
#include <isl/set.h>
#include <isl/space.h>
#include <isl/val.h>

#include <algorithm>

namespace kgenc::prover {
namespace {

constexpr unsigned long operations_per_question = 100'000;
/// Work is counted as the square of a problem's atoms for each case tried. Each question earns a little of it, so time
/// stays in proportion to the source, and easy questions are still answered after hard ones have spent the savings.
constexpr int64_t first_savings = 2'000'000, earned_per_question = 5'000, most_per_question = 200'000;
/// What is known about data is left out once a problem has this many atoms, or this many such facts with cases.
constexpr size_t most_atoms_with_data = 24;
constexpr int most_data_cases = 8;
constexpr size_t most_atoms = 64, largest_launch_condition = 96;

struct Free {
    void operator()(isl_basic_set* object) const { isl_basic_set_free(object); }
    void operator()(isl_basic_set_list* object) const { isl_basic_set_list_free(object); }
    void operator()(isl_set* object) const { isl_set_free(object); }
    void operator()(isl_constraint* object) const { isl_constraint_free(object); }
    void operator()(isl_constraint_list* object) const { isl_constraint_list_free(object); }
    void operator()(isl_aff* object) const { isl_aff_free(object); }
    void operator()(isl_val* object) const { isl_val_free(object); }
};
template <class Object>
using Owned = std::unique_ptr<Object, Free>;

/// isl gives null once the budget is spent.
template <class Object>
Owned<Object> own(Object* object) {
    if (object == nullptr) throw TooComplex{};
    return Owned<Object>(object);
}

isl_val* to_isl(isl_ctx* context, Wide value) {
    if (value == static_cast<long>(value)) return isl_val_int_from_si(context, static_cast<long>(value));
    const Wide size = magnitude(value);
    const uint64_t halves[] = {static_cast<uint64_t>(size), static_cast<uint64_t>(size >> 64)};
    isl_val* result = isl_val_int_from_chunks(context, 2, sizeof halves[0], halves);
    return value < 0 ? isl_val_neg(result) : result;
}

Wide from_isl(isl_val* taken) {
    const Owned<isl_val> value = own(taken);
    uint64_t halves[2] = {};
    const isl_size count = isl_val_n_abs_num_chunks(value.get(), sizeof halves[0]);
    if (count < 0 || count > 2) throw TooComplex{};
    isl_val_get_abs_num_chunks(value.get(), sizeof halves[0], halves);
    if (halves[1] >> 40 != 0) throw TooComplex{};
    const Wide size = Wide{halves[1]} << 64 | halves[0];
    return isl_val_is_neg(value.get()) == isl_bool_true ? -size : size;
}

/// One formula with the facts of its atoms. It is split into convex pieces depth first, so that a case which is already
/// empty is split no further, and a search can stop at the first piece.
class Problem {
public:
    /// When `projecting`, what is known at launch is left free: the launcher computes it.
    Problem(isl_ctx* context, Terms& terms, const Formula& formula, bool projecting, int64_t& work)
        : context(context), terms(terms), projecting(projecting), work(work) {
        for (const Formula& part : conjuncts(formula)) include(part);
        std::sort(columns.begin(), columns.end());
        const auto rest = std::stable_partition(columns.begin(), columns.end(),
                                                [&](AtomId id) { return terms[id].traits.known_at_launch(); });
        launch_columns = static_cast<unsigned>(rest - columns.begin());
        point.resize(columns.size());
    }

    bool satisfiable() {
        return search([] { return true; });
    }

    Formula projection() {
        Owned<isl_set> all = own(isl_set_empty(isl_space_set_alloc(context, 0, launch_columns)));
        search([&] {
            all = own(isl_set_union(all.release(), isl_set_from_basic_set(projected(isl_basic_set_copy(piece())))));
            return false;
        });
        isl_basic_set* ranges = projected(convex(ranges_of(launch_columns)).release());
        all = own(isl_set_intersect(all.release(), isl_set_from_basic_set(isl_basic_set_copy(ranges))));
        isl_set* simple = isl_set_gist_basic_set(isl_set_coalesce(all.release()), ranges);
        all = own(isl_set_compute_divs(isl_set_coalesce(simple)));

        const auto pieces = own(isl_set_get_basic_set_list(all.get()));
        Formula any = truth(false);
        for (int k = 0; k < isl_basic_set_list_size(pieces.get()); k++)
            any = std::move(any) || formula_of(own(isl_basic_set_list_get_at(pieces.get(), k)).get());
        return any;
    }

private:
    using Found = ir::Callback<bool()>;
    using Formulas = std::vector<const Formula*>;
    /// One case on the way to the piece in hand.
    struct Level {
        size_t first_row;
        Owned<isl_basic_set> piece; ///< of it and the levels before it; null until isl is needed
    };

    isl_ctx* context;
    Terms& terms;
    bool projecting;
    int64_t& work; ///< that is left
    Formulas formulas;
    std::vector<AtomId> columns; ///< those known at launch first
    unsigned launch_columns = 0;
    int data_cases = 0;
    std::vector<Linear> rows; ///< of the piece in hand, where none is negative; their atoms are columns' numbers
    std::vector<Level> levels;
    std::vector<Wide> point; ///< the last that was tried

    void include(const Formula& formula) {
        if (columns.size() > most_atoms_with_data && terms.traits(formula).data) return;
        size_t next = formulas.size();
        for (formulas.push_back(&formula); next < formulas.size(); next++)
            visit_atoms(*formulas[next], [&](AtomId id) { meet(id); });
    }

    void meet(AtomId id) {
        if (std::find(columns.begin(), columns.end(), id) != columns.end()) return;
        columns.push_back(id);
        if (columns.size() > most_atoms) throw TooComplex{};
        const Atom& atom = terms[id];
        if (atom.fact.is_true() || (projecting && atom.traits.known_at_launch())) return;
        if (atom.traits.data && columns.size() > most_atoms_with_data) return;
        if (atom.traits.data && atom.fact.kind == Formula::Kind::Any && ++data_cases > most_data_cases) return;
        formulas.push_back(&atom.fact);
    }

    Linear by_columns(Linear value) const {
        for (Term& term : value.terms)
            term.atom = static_cast<AtomId>(std::ranges::find(columns, term.atom) - columns.begin());
        std::ranges::sort(value.terms, {}, &Term::atom);
        return value;
    }

    /// Of the first columns.
    std::vector<Linear> ranges_of(size_t count) const {
        std::vector<Linear> ends;
        for (AtomId column = 0; column < static_cast<AtomId>(count); column++) {
            const Interval range = terms[columns[static_cast<size_t>(column)]].range;
            if (range.low > -power_of_two(100)) ends.push_back(Linear::of(column) - range.low);
            if (range.high < power_of_two(100)) ends.push_back(range.high - Linear::of(column));
        }
        return ends;
    }

    /// Where none of them is negative.
    Owned<isl_basic_set> convex(std::span<const Linear> values) const {
        const auto width = static_cast<unsigned>(columns.size());
        isl_mat* matrix =
            isl_mat_add_zero_rows(isl_mat_alloc(context, 0, width + 1), static_cast<unsigned>(values.size()));
        for (int row = 0; row < static_cast<int>(values.size()); row++) {
            const Linear& value = values[static_cast<size_t>(row)];
            matrix = isl_mat_set_element_val(matrix, row, 0, to_isl(context, value.constant));
            for (const Term& term : value.terms)
                matrix = isl_mat_set_element_val(matrix, row, term.atom + 1, to_isl(context, term.factor));
        }
        return own(isl_basic_set_from_constraint_matrices(isl_space_set_alloc(context, 0, width),
                                                          isl_mat_alloc(context, 0, width + 1), matrix, isl_dim_cst,
                                                          isl_dim_param, isl_dim_set, isl_dim_div));
    }

    isl_basic_set* projected(isl_basic_set* taken) const {
        const unsigned others = static_cast<unsigned>(columns.size()) - launch_columns;
        return isl_basic_set_project_out(taken, isl_dim_set, launch_columns, others);
    }

    /// Sorts a formula into comparisons and cases. The last of the cases is split first.
    void take(const Formula& formula, Formulas& cases) {
        if (formula.kind == Formula::Kind::NotNegative) rows.push_back(by_columns(formula.value));
        if (formula.kind == Formula::Kind::Any) cases.push_back(&formula);
        if (formula.kind == Formula::Kind::All)
            for (size_t k = formula.parts.size(); k-- > 0;) take(formula.parts[k], cases);
    }

    isl_basic_set* piece() {
        for (size_t k = 0; k < levels.size(); k++) {
            if (levels[k].piece) continue;
            const size_t first = levels[k].first_row,
                         end = k + 1 < levels.size() ? levels[k + 1].first_row : rows.size();
            isl_basic_set* more = convex(std::span(rows).subspan(first, end - first)).release();
            levels[k].piece =
                own(k == 0 ? more : isl_basic_set_intersect(isl_basic_set_copy(levels[k - 1].piece.get()), more));
        }
        return levels.back().piece.get();
    }

    bool is_empty() {
        if (const auto known = has_solution(rows, point)) return !*known;
        const isl_bool empty = isl_basic_set_is_empty(piece());
        if (empty == isl_bool_error) throw TooComplex{};
        return empty == isl_bool_true;
    }

    bool search(Found found) {
        levels.push_back({0});
        rows = ranges_of(columns.size());
        Formulas cases;
        for (size_t k = formulas.size(); k-- > 0;) take(*formulas[k], cases);
        return split(std::move(cases), found);
    }

    bool split(Formulas cases, Found found) {
        work -= static_cast<int64_t>(columns.size() * columns.size());
        if (work < 0) throw TooComplex{};
        if (is_empty()) return false;
        if (cases.empty()) return found();
        const Formula& any = *cases.back();
        cases.pop_back();
        for (const Formula& part : any.parts) {
            levels.push_back({rows.size()});
            Formulas remaining = cases;
            take(part, remaining);
            if (split(std::move(remaining), found)) return true;
            rows.resize(levels.back().first_row);
            levels.pop_back();
        }
        return false;
    }

    /// Rounded down.
    Linear value_of(isl_aff* taken) {
        Owned<isl_aff> form = own(taken);
        const Wide denominator = from_isl(isl_aff_get_denominator_val(form.get()));
        form = own(isl_aff_scale_val(form.release(), to_isl(context, denominator)));
        Linear sum = from_isl(isl_aff_get_constant_val(form.get()));
        for (int k = 0; k < static_cast<int>(launch_columns); k++) {
            const Wide factor = from_isl(isl_aff_get_coefficient_val(form.get(), isl_dim_in, k));
            sum = sum + Linear::of(columns[static_cast<size_t>(k)]) * factor;
        }
        for (int k = 0; k < isl_aff_dim(form.get(), isl_dim_div); k++)
            if (const Wide factor = from_isl(isl_aff_get_coefficient_val(form.get(), isl_dim_div, k)); factor != 0)
                sum = sum + value_of(isl_aff_get_div(form.get(), k)) * factor;
        return terms.quotient(sum, denominator);
    }

    Formula formula_of(isl_basic_set* convex_set) {
        const auto constraints = own(isl_basic_set_get_constraint_list(convex_set));
        Formula all;
        for (int k = 0; k < isl_constraint_list_size(constraints.get()); k++) {
            const auto constraint = own(isl_constraint_list_get_at(constraints.get(), k));
            const Linear value = value_of(isl_constraint_get_aff(constraint.get()));
            const bool is_equality = isl_constraint_is_equality(constraint.get()) == isl_bool_true;
            all = std::move(all) && (is_equality ? equal(value, 0) : at_least(value, 0));
        }
        return all;
    }
};

} // namespace

void Solver::Release::operator()(isl_ctx* context) const { isl_ctx_free(context); }

Solver::Solver(Terms& terms, Formula assumed) : terms(terms), assumed(std::move(assumed)), savings(first_savings) {}

bool Solver::within_budget(ir::Callback<void(isl_ctx*, int64_t&)> question) {
    if (!context) {
        context.reset(isl_ctx_alloc());
        isl_options_set_on_error(context.get(), ISL_ON_ERROR_CONTINUE);
        isl_ctx_set_max_operations(context.get(), operations_per_question);
    }
    isl_ctx_reset_operations(context.get());
    isl_ctx_reset_error(context.get());
    asked++;
    savings += earned_per_question;
    const int64_t allowed = std::min(savings, most_per_question);
    int64_t work = allowed;
    bool answered = false;
    try {
        question(context.get(), work);
        answered = isl_ctx_last_error(context.get()) == isl_error_none;
    } catch (const TooComplex&) {
        answered = false;
    }
    savings -= isl_ctx_last_error(context.get()) == isl_error_quota ? allowed : allowed - std::max<int64_t>(work, 0);
    return answered;
}

Solver::Answer Solver::decide(const Formula& formula) {
    const Formula open = terms.simplified(formula);
    if (open.is_false()) return Answer::No;
    const auto [answer, is_new] = answers.try_emplace(open, Answer::Unknown);
    if (!is_new) return answer->second;
    const Formula whole = open && assumed;
    bool found = false;
    if (within_budget(
            [&](isl_ctx* isl, int64_t& work) { found = Problem(isl, terms, whole, false, work).satisfiable(); }))
        answer->second = found ? Answer::Yes : Answer::No;
    return answer->second;
}

std::optional<Formula> Solver::launches_where(const Formula& formula) {
    const Formula open = terms.simplified(formula);
    Formula all;
    if (!within_budget([&](isl_ctx* isl, int64_t& work) { all = Problem(isl, terms, open, true, work).projection(); }))
        return {};
    if (all.kind != Formula::Kind::Any) all = {.kind = Formula::Kind::Any, .parts = {all}};
    Formula real = truth(false);
    for (const Formula& piece : all.parts)
        if (!impossible(piece)) real = std::move(real) || terms.simplified(piece);
    if (real.size() > largest_launch_condition) return {};
    return real;
}

} // namespace kgenc::prover
