# The paper's own rules for Ws and W*, where nik's defaults depart from them. Run it with `nik sweep`.
# `nik reproduce` reads the parameters here, and also tries each one alone to show what it changes.
datasets: [random, adversarial, spiral, wine, cancer, car, face, divorce]
methods:
  wstar: {keep: 0.9, guard: false, use_priors: false, exact_rows: 0, lookahead: 0}
  ws: {guard: false, use_priors: false, exact_rows: 0}
folds: 10
seed: 0
