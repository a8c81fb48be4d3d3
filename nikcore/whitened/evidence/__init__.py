"""The evidence layer: a kernel of greatest marginal likelihood, and the solves with it."""
