version: 1
modules:
  - source: euler.kg
    product: {real: [f32, f64], ndims: [2, 3], riemann: [rusanov, hll, hllc, roe]}
  - source: euler.kg
    name: euler_damped
    defines: {riemann: roe, roe_damping: 2, gamma: 1.3, lanes: 4}
  - &shapes
    source: navier_stokes.kg
    product: {real: [f32, f64], ndims: [2, 3]}
  - {<<: *shapes, source: exchange.kg}
  - {<<: *shapes, source: stepping.kg}
  - source: navier_stokes.kg
    name: navier_stokes_central
    defines: {ldg_bias: 0, riemann: hllc, lanes: 8}
  - source: navier_stokes.kg
    name: navier_stokes_other_side
    defines: {ldg_bias: -0.5, real: f32, lanes: 16}
  - source: solver/solver.kg
    defines: {riemann: hllc, lanes: 8}
