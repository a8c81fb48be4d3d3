# Two fully connected erf layers. The activation is C-bounded, so theorem 2 applies. Fits any table.
version: 1
inputs: 1
layers:
  - {type: dense, activation: erf}
  - {type: dense, activation: erf}
