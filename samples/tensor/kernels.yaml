version: 1
modules:
  - &types
    source: elementwise.kg
    product: {T: [u8, f16, f32]}
  - {<<: *types, source: layout.kg}
  - {<<: *types, source: reductions.kg}
  - {<<: *types, source: filters.kg}
  - {<<: *types, source: geometry.kg}
  - {<<: *types, source: colour.kg}
  - source: filters.kg
    name: wide_filters
    defines: {taps: 5, stride: 2, dilation: 2, pool: 3, radius: 3, sigma: 2.5}
  - source: geometry.kg
    name: geometry_{interpolate}
    product: {interpolate: [nearest, cubic, lanczos]}
