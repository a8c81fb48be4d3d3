# What `nik compare` does unless --config or a flag says otherwise. Sweeps take their folds and seed from here too.
version: 1
methods: [whitened, ws, wstar, mlp-mse, mlp-ce]
folds: 10
seed: 0
