version: 1
plans:
  - {kernel: fill, module: fail_stale_tuning, fingerprint: "0", target: cuda, device: NVIDIA H100, knobs: {}}
