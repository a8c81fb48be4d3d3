"""The paper's formulas, written densely and in float64, as oracles for the fast code."""

import numpy as np


def one_hot(y):
    return np.eye(y.max() + 1)[y]


def centring(n):
    return np.eye(n) - 1 / n


def gamma(y):
    h = centring(len(y))
    return h @ one_hot(y) @ one_hot(y).T @ h


def pair_distances(a, b):
    return ((a[:, None, :] - b[None, :, :]) ** 2).sum(axis=2)


def kernel(a, b, sigma):
    return np.exp(-pair_distances(a, b) / (2 * sigma**2))


def hsic(k, y):
    return np.trace(gamma(y) @ k)


def separation(k, y):
    same = y[:, None] == y
    return k[same].mean() - k[~same].mean()


def alignment(k, y):
    h = centring(len(y))
    return hsic(k, y) / (np.linalg.norm(h @ k @ h) * np.linalg.norm(gamma(y)))


def q_matrix(r, k, y):
    weighted = gamma(y) * k
    return r.T @ (weighted - np.diag(weighted.sum(axis=1))) @ r


def mean_embedding(new, z, y, sigma):
    norms = np.sqrt(np.diag(one_hot(y).T @ kernel(z, z, sigma) @ one_hot(y)))
    return kernel(new, z, sigma) @ one_hot(y) / norms


def layer_metrics(z, k, y):
    same, members = y[:, None] == y, one_hot(y)
    distances = pair_distances(z, z)
    means = members.T @ z / members.sum(axis=0)[:, None]
    coordinates = np.maximum(k @ members / np.sqrt(np.diag(members.T @ k @ members)), 1e-6)
    return {
        "H": alignment(k, y),
        "T": distances[same].sum() / distances[~same].sum(),
        "C": max(k[~same].sum(), 0) / k[same].sum(),
        "MSE": ((z - means[y]) ** 2).sum(axis=1).mean(),
        "CE": -np.log(coordinates[np.arange(len(y)), y] / coordinates.sum(axis=1)).mean(),
    }
