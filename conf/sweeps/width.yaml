# How much does the number of random features matter? Needs no download.
version: 1
datasets: [wine, spiral]
methods:
  wstar: {width: [50, 150, 300], exact_rows: 0}  # small sets would otherwise use the exact kernel
  ws: {}
folds: 5
