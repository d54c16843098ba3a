#include "codegen/ir/expr.hpp"

#include <algorithm>
#include <atomic>

namespace kgenc::ir {

namespace {

bool faults_itself(const ExprNode& node) {
    if (node.op == Op::Check) return true;
    if (node.op == Op::Load) return is_checked(node);
    if (!is_division(node.op) || !is_integer(node.type) || node.exact) return false;
    return node.operands[1]->op != Op::Constant || node.operands[1]->value == Scalar{};
}

Contents contents_of(const ExprNode& node) {
    Contents all{node.op == Op::Call, node.variable && node.variable->storage == Storage::Buffer, faults_itself(node)};
    for (const Expr& operand : node.operands) {
        all.call |= operand->contents.call;
        all.buffer |= operand->contents.buffer;
        all.fault |= operand->contents.fault;
    }
    return all;
}

} // namespace

Expr::Expr(ExprNode&& node) {
    node.contents = contents_of(node);
    this->node = std::make_shared<const ExprNode>(std::move(node));
}

Var::Var(Variable variable) : node(std::make_shared<const Variable>(std::move(variable))) {
    static std::atomic<uint64_t> made{0};
    serial = ++made;
}

int64_t Variable::elements() const {
    int64_t product = 1;
    for (const int64_t extent : extents) product *= extent;
    return product;
}

bool is_checked(const ExprNode& access) {
    const Access& how = access.access;
    if (how.unchecked) return false;
    if (access.variable->layout == Layout::View) return true;
    return (how.border == Border::None ? how.unproved : how.unproved >> access.variable->dimensions.size()) != 0;
}

bool same(const Expr& a, const Expr& b) {
    if (a.get() == b.get()) return true;
    return a && b && a->op == b->op && a->type == b->type && a->value == b->value && a->variable == b->variable &&
           a->precise == b->precise && a->access.border == b->access.border && a->function == b->function &&
           a->text == b->text &&
           std::equal(a->operands.begin(), a->operands.end(), b->operands.begin(), b->operands.end(), same);
}

} // namespace kgenc::ir
