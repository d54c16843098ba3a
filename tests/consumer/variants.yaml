include: my imports
modules:
  - source: 2d-scale.kg
    product: {real: [f32, f64]}
