#pragma once
// Steers round the faults of NVIDIA's compilers, as seen in ptxas 13.0, which serves its OpenCL too, and driver 580.
#include "codegen/ir/traverse.hpp"

namespace kgenc::gpu {

/// The same value, as an I32 of which a compiler knows nothing.
ir::Expr opaque(const ir::Expr& value);

/// ptxas computes `min(min(a, -b), c)` as `min(a, b, c)`, gets `(-x >> 9) + y` wrong, and does not wrap `i16(-x)` or
/// `i16(abs(x))`. So whatever may become a negation goes through the routine `opaque` on its way there. `parameters`
/// are a function's.
void hide_negations(ir::Block& body, std::span<const ir::Var> parameters = {});

/// It computes `a * b * 0.5` in one step, in which `a * b` neither overflows nor underflows. So a product is scaled by
/// a small power of two with the routine `scale`. And it fuses the last multiply inside `exp` with an addition, which
/// hides the overflow in `exp(89) - x`. So such an addition becomes precise.
void separate_scalings(ir::Block& body);

/// The OpenCL compiler crashes on 16 unrolled turns of `v = u8(f(x) + max(x, v))`. So a narrow integer that a loop both
/// chooses by and changes in another way is made opaque.
void cut_chains(ir::Block& body);

inline void avoid_driver_faults(ir::Block& body, std::span<const ir::Var> parameters = {}) {
    hide_negations(body, parameters);
    separate_scalings(body);
    cut_chains(body);
}

} // namespace kgenc::gpu
