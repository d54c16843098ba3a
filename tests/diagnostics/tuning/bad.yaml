version: 1
plans:
  - kernal: fill
