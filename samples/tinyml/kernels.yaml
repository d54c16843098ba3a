version: 1
modules:
  - source: block.kg
  - source: block.kg
    name: block_rescaled
    defines: {scale: 0.031, other_scale: 0.2, out_scale: 0.11}
