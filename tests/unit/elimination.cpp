#include "codegen/analysis/prover/elimination.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>

namespace kgenc::prover {
namespace {

constexpr int atoms = 3, reach = 2, trials = 1500;

bool all_hold(const std::vector<Linear>& rows, const std::vector<Wide>& point) {
    return std::ranges::all_of(rows, [&](const Linear& row) {
        Wide sum = row.constant;
        for (const Term& term : row.terms) sum += term.factor * point[static_cast<size_t>(term.atom)];
        return sum >= 0;
    });
}

bool some_point_holds(const std::vector<Linear>& rows, Wide centre) {
    for (Wide x = centre - reach; x <= centre + reach; x++)
        for (Wide y = centre - reach; y <= centre + reach; y++)
            for (Wide z = centre - reach; z <= centre + reach; z++)
                if (all_hold(rows, {x, y, z})) return true;
    return false;
}

/// They keep every atom near the centre, and some pairs of them make an equation.
std::vector<Linear> random_rows(std::mt19937& random, Wide centre) {
    const auto up_to = [&](int most) { return static_cast<int>(random() % (2 * most + 1)) - most; };
    std::vector<Linear> rows;
    for (AtomId atom = 0; atom < atoms; atom++)
        rows.insert(rows.end(), {Linear::of(atom) - centre + reach, centre + reach - Linear::of(atom)});
    for (int count = 3 + up_to(2); count > 0; count--) {
        Linear row = up_to(4);
        for (AtomId atom = 0; atom < atoms; atom++) row = row + (Linear::of(atom) - centre) * up_to(3);
        rows.push_back(row);
        if (up_to(2) == 0) rows.push_back(-row);
    }
    std::ranges::shuffle(rows, random);
    return rows;
}

} // namespace

TEST_CASE("elimination agrees with trying every point") {
    std::mt19937 random(1);
    int answers[2] = {};
    for (int trial = 0; trial < trials; trial++) {
        const Wide centre = trial % 2 == 0 ? 0 : power_of_two(static_cast<int>(random() % 104));
        const std::vector<Linear> rows = random_rows(random, centre);
        std::vector<Wide> point(atoms);
        const std::optional<bool> answer = has_solution(rows, point);
        if (!answer) continue;
        CAPTURE(trial);
        CHECK(*answer == some_point_holds(rows, centre));
        CHECK(*answer == all_hold(rows, point));
        answers[*answer ? 1 : 0]++;
    }
    CHECK(std::min(answers[0], answers[1]) > trials / 10);
    CHECK(answers[0] + answers[1] > trials * 9 / 10);
}

} // namespace kgenc::prover
