# The paper's networks and MLPs on those of its data sets that are built in or can be downloaded.
version: 1
datasets: [random, adversarial, spiral, wine, cancer, car, divorce, face]
methods: [ws, wstar, mlp-mse, mlp-ce]
folds: 10
