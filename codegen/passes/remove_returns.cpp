#include "codegen/passes/remove_returns.hpp"

#include "codegen/analysis/jumps.hpp"
#include "codegen/ir/build.hpp"
#include "codegen/ir/traverse.hpp"

#include <algorithm>

namespace kgenc::ir {
namespace {

class ReturnRemover {
public:
    explicit ReturnRemover(Var result) : result(std::move(result)) {}

    Block run(Block block) {
        Block body = remove(std::move(block), {});
        if (flag_used) body.insert(body.begin(), Declare{returned, boolean(false)});
        return body;
    }

private:
    struct Place {
        bool flagged = false; ///< something after this block must be skipped by way of the flag
        bool in_loop = false;
    };

    Var result;
    Var returned = local("returned", Type::Bool);
    bool flag_used = false;

    Block remove(Block block, Place place) {
        Block out;
        for (auto at = block.begin(); at != block.end(); ++at) {
            if (!contains<Return>(only(*at))) {
                out.push_back(std::move(*at));
                continue;
            }
            Block rest(std::make_move_iterator(at + 1), std::make_move_iterator(block.end()));
            if (const auto* exit = at->as<Return>())
                leave(*exit, at->location, place, out);
            else
                nest(std::move(*at), std::move(rest), place, out);
            break;
        }
        return out;
    }

    void leave(const Return& exit, Location location, Place place, Block& out) {
        if (exit.value && result) out.emplace_back(Store{load(result), exit.value}, location);
        if (place.flagged) out.emplace_back(Store{load(returned), boolean(true)});
        flag_used = flag_used || place.flagged;
        if (place.in_loop) out.emplace_back(Break{});
    }

    void nest(Stmt stmt, Block rest, Place place, Block& out) {
        auto* branch = stmt.as<If>();
        if (branch && (always_returns(branch->then) || always_returns(branch->otherwise))) {
            append(always_returns(branch->then) ? branch->otherwise : branch->then, std::move(rest));
            rest.clear();
        }
        const Place inside{.flagged = place.flagged || !rest.empty() || (place.in_loop && !branch),
                           .in_loop = place.in_loop || !branch};
        for (Block* inner : blocks_of(stmt)) *inner = remove(std::move(*inner), inside);
        const bool was_loop = branch == nullptr;
        out.push_back(std::move(stmt));
        if (place.in_loop) {
            if (was_loop) out.emplace_back(If{load(returned), {Break{}}});
            append(out, remove(std::move(rest), place));
        } else {
            append_if(out, negation(load(returned)), remove(std::move(rest), place));
        }
    }
};

void jumps_to_returns(Block& block, const Var& done) {
    Block out;
    for (Stmt& stmt : block) {
        if (stmt.is<If>())
            for (Block* inner : blocks_of(stmt)) jumps_to_returns(*inner, done);
        if (stmt.is<Break>()) out.emplace_back(Store{load(done), boolean(true)});
        out.push_back(stmt.is<Break>() || stmt.is<Continue>() ? Stmt(Return{}) : std::move(stmt));
    }
    block = std::move(out);
}

} // namespace

Block remove_returns(Block block, const Var& result) { return ReturnRemover(result).run(std::move(block)); }

Block remove_jumps(Block turn, const Var& done) {
    jumps_to_returns(turn, done);
    return remove_returns(std::move(turn));
}

} // namespace kgenc::ir
