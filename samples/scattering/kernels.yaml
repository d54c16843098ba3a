version: 1
modules:
  - &precisions
    source: spheres.kg
    product: {real: [f32, f64]}
  - {<<: *precisions, source: cylinders.kg}
  - {<<: *precisions, source: ellipsoids.kg}
  - {<<: *precisions, source: parallelepipeds.kg}
  - {<<: *precisions, source: lamellae.kg}
  - {<<: *precisions, source: polymers.kg}
  - {<<: *precisions, source: fractals.kg}
  - {<<: *precisions, source: poses.kg}
