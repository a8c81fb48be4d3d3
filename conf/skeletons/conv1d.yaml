# A row cut into 8 equal parts, read by windows of 4 parts with stride 2. The columns must be a multiple of 8.
version: 1
inputs: 8
layers:
  - {type: conv, width: 4, stride: 2, activation: relu}
  - {type: dense, activation: relu}
