# Three fully connected ReLU layers on the whole row: the arc-cosine kernel of depth 3. Fits any table.
version: 1
inputs: 1
layers:
  - {type: dense, activation: relu}
  - {type: dense, activation: relu}
  - {type: dense, activation: relu}
