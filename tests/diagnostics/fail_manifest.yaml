version: 1
modules:
  - source: fail_python_dimension.kg
    tagrets: [cuda]
