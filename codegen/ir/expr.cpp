#include "codegen/ir/expr.hpp"

#include <algorithm>
#include <atomic>

namespace kgenc::ir {

Expr::Expr(ExprNode node) : node(std::make_shared<const ExprNode>(std::move(node))) {}

Var::Var(Variable variable) : node(std::make_shared<const Variable>(std::move(variable))) {
    static std::atomic<uint64_t> made{0};
    serial = ++made;
}

int64_t Variable::elements() const {
    int64_t product = 1;
    for (const int64_t extent : extents) product *= extent;
    return product;
}

bool same(const Expr& a, const Expr& b) {
    if (a.get() == b.get()) return true;
    return a && b && a->op == b->op && a->type == b->type && a->value == b->value && a->variable == b->variable &&
           a->precise == b->precise && a->access.border == b->access.border && a->function == b->function &&
           a->text == b->text &&
           std::equal(a->operands.begin(), a->operands.end(), b->operands.begin(), b->operands.end(), same);
}

} // namespace kgenc::ir
