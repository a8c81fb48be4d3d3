"""Checks of the indices that compiled code follows blindly. A wrong one would crash the process, or never end."""

import re
from typing import Any

import numpy as np


def check_bounds(part: Any, columns: int) -> None:
    """Of every tree and support vector machine inside a restored estimator. Raises ValueError."""
    kind = type(part).__name__
    if kind == "Tree":
        _require(0 < part.node_count <= part.capacity and part.n_outputs == 1)
        _check_tree(part.children_left, part.children_right, part.feature, part.children_left != -1, columns)
    elif kind == "TreePredictor":
        nodes = part.nodes
        _require(nodes.ndim == 1 and len(nodes) > 0 and not nodes["is_categorical"].any())
        _check_tree(nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0, columns)
    elif kind == "_BinMapper":
        _require(not np.any(part.is_categorical_))
    elif hasattr(part, "support_vectors_"):
        _check_support_vectors(part, columns)
    elif isinstance(part, list | tuple | dict) or (isinstance(part, np.ndarray) and part.dtype == object):
        for each in part.values() if isinstance(part, dict) else part:
            check_bounds(each, columns)
    elif type(part).__module__.startswith(("sklearn.", "nikcore.")) and hasattr(part, "__dict__"):
        _require(vars(part).get("n_features_in_", columns) == columns or kind == "Realization")
        check_bounds(vars(part), columns)


def check_lightgbm(text: str) -> None:
    head, *trees = (
        _fields(block) for block in re.split(r"(?m)^Tree=\d+$", text.partition("\nend of trees")[0].replace("\r", "\n"))
    )
    classes = re.search(r"num_class:(\d+)", head.get("objective", ""))
    _require(head["num_class"] == head["num_tree_per_iteration"] == (classes[1] if classes else head["num_class"]))
    _require(int(head["num_class"]) > 0 and len(trees) % int(head["num_class"]) == 0)
    for tree in trees:
        leaves, sets = int(tree["num_leaves"]), int(tree["num_cat"])
        _require(leaves == len(tree["leaf_value"].split()) > 0 and tree.get("is_linear", "0") == "0")
        names = ("left_child", "right_child", "split_feature", "decision_type", "threshold")
        left, right, feature, decision, threshold = (np.array(tree[name].split(), float) for name in names)
        _require(all(len(each) == leaves - 1 for each in (left, right, feature, decision, threshold)))
        for child in (left, right):  # the leaf k is written as −1 − k
            _require(
                ((-leaves <= child) & (child < leaves - 1) & ((child < 0) | (child > np.arange(leaves - 1)))).all()
            )
        _require(((feature >= 0) & (feature <= int(head["max_feature_idx"]))).all())
        _require(np.isin(threshold[decision % 2 == 1], np.arange(sets)).all())
        if sets:
            ends = np.array(tree["cat_boundaries"].split(), int)
            _require(len(ends) == sets + 1 and ends[0] == 0 and (np.diff(ends) >= 0).all())
            _require(ends[-1] == len(tree["cat_threshold"].split()))


def _fields(block: str) -> dict[str, str]:
    pairs = [line.split("=", 1) for line in block.split("\n") if "=" in line]
    _require(len(dict(pairs)) == len(pairs))
    return dict(pairs)


def _check_tree(left: np.ndarray, right: np.ndarray, feature: np.ndarray, splits: np.ndarray, columns: int) -> None:
    """Children come after their parent, so every path ends."""
    parents = np.flatnonzero(splits)
    _require(all(((parents < child[splits]) & (child[splits] < len(splits))).all() for child in (left, right)))
    _require(((feature[splits] >= 0) & (feature[splits] < columns)).all())


def _check_support_vectors(machine: Any, columns: int) -> None:
    vectors, counts = len(machine.support_), machine._n_support
    pairs = len(counts) * (len(counts) - 1) // 2
    _require(machine.kernel in ("rbf", "linear", "poly", "sigmoid") and not machine._sparse and counts.ndim == 1)
    _require(machine.support_vectors_.shape == (vectors, columns) and machine.n_features_in_ == columns)
    _require(machine._dual_coef_.shape == (len(counts) - 1, vectors) and machine._intercept_.shape == (pairs,))
    _require(len(machine._probA) == len(machine._probB) and len(machine._probA) in (0, pairs))
    if machine._impl == "c_svc":
        _require((counts >= 0).all() and counts.sum() == vectors)
    else:
        _require(machine._impl == "epsilon_svr" and len(counts) == 2)


def _require(holds: Any) -> None:
    if not holds:
        raise ValueError("an index of a tree or of support vectors is out of bounds")
