version: 1
targets: [opencl]
modules:
  - source: euler.kg
    product: {real: [f32, f64]} # gives euler_f32 and euler_f64
  - source: tensor.kg
