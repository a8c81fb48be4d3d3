# For 8×8 images stored row by row, such as digits: nine windows of 4×4 pixels, then one dense layer.
version: 1
inputs: [8, 8]
layers:
  - {type: conv, width: 4, stride: 2, activation: relu}
  - {type: dense, activation: relu}
