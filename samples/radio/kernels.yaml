version: 1
modules:
  - source: buffers.kg
    product: {element: [f32, u8, u64]}
  - source: buffers.kg
    name: buffers_i64_max
    defines: {element: i64, combine: larger, identity: lowest(i64)}
  - source: statistics.kg
  - source: flagger.kg
  - source: flagger.kg
    name: flagger_channel_flags
    defines: {use_channel_flags: true}
  - source: flagger.kg
    name: flagger_amplitudes
    defines: {parts: 1, width: 5, use_sample_flags: true, windows: 3, flag_value: 4}
