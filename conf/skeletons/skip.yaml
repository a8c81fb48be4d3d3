# A graph written node by node, with connections that skip a layer. Fits any table.
version: 1
inputs: [row]
nodes:
  first: {activation: relu, from: [row]}
  second: {activation: relu, from: [first, row]}
  third: {activation: relu, from: [second, first]}
