import pickle

import pytest

from nikcore import Skeleton

DENSE = {"type": "dense"}


def test_a_chain_has_one_node_for_each_layer():
    skeleton = Skeleton.fully_connected(depth=4, inputs=3)
    assert (skeleton.depth, skeleton.size, len(skeleton.inputs), len(skeleton.edges)) == (4, 4, 3, 6)
    assert pickle.loads(pickle.dumps(skeleton)) == skeleton != Skeleton.fully_connected(depth=4, inputs=2)


def test_a_line_convolution_has_the_slides_edges():
    width, stride, count = 4, 2, 3
    skeleton = Skeleton.convolutional(stride * (count - 1) + width, width, stride)
    windows = [skeleton.sources(node) for node in skeleton.levels()[1]]
    assert windows == [skeleton.inputs[stride * place : stride * place + width] for place in range(count)]


def test_a_grid_convolution_reads_rectangles_of_a_row_by_row_image():
    skeleton = Skeleton.convolutional((4, 5), width=(2, 3), stride=(2, 1), depth=3)
    assert [len(level) for level in skeleton.levels()] == [20, 6, 1, 1]
    last_window = skeleton.sources(skeleton.levels()[1][-1])
    assert [skeleton.inputs.index(node) for node in last_window] == [12, 13, 14, 17, 18, 19]


def test_layers_and_nodes_describe_the_same_skip_connection():
    layers = [{**DENSE, "name": "a"}, {**DENSE, "name": "b", "activation": "erf", "from": ["a", "input"]}]
    nodes = {"a": {"from": "input"}, "b": {"activation": "erf", "from": ["a", "input"]}}
    by_edges = Skeleton(["input"], {"a": "relu", "b": "erf"}, [("input", "a"), ("a", "b"), ("input", "b")])
    assert Skeleton.from_spec({"layers": layers}) == Skeleton.from_spec({"inputs": "input", "nodes": nodes}) == by_edges


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        (["xa", "ab", "ba"], "no cycles.*(a -> b -> a|b -> a -> b)"),
        (["xa", "aa", "ab"], "no cycles"),
        (["xa"], "nothing feeds 'b'"),
        (["xa", "xb"], "'a', 'b' all feed nothing"),
        (["xa", "ab", "bq"], "'q', which is not a node"),
        (["xa", "ab", "bx"], "ends at an input"),
        (["xa", "ab", "ab"], "given twice"),
    ],
)
def test_bad_edges_are_named(edges, message):
    with pytest.raises(ValueError, match=message):
        Skeleton(["x"], {"a": "relu", "b": "relu"}, map(tuple, edges))


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"inputs": 8, "layers": [{"type": "conv", "width": 3, "stride": 2}, DENSE]}, "Layer 1.*fit this width: 1\\."),
        ({"inputs": 2, "layers": [{"type": "conv", "width": 3}, DENSE]}, "width 3 does not fit 2 nodes"),
        ({"inputs": 4, "layers": [{"type": "conv", "width": [2, 2]}, DENSE]}, "`width` must have 1 dimension"),
        ({"inputs": 4, "layers": [{"type": "conv"}, DENSE]}, "`width` must be a whole number"),
        ({"inputs": 4, "layers": [{"type": "conv", "width": 2}]}, "one output"),
        ({"inputs": 4, "layers": [DENSE, {"type": "conv", "width": 1, "from": ["input", "dense1"]}]}, "one shape"),
        ({"inputs": 0, "layers": [DENSE]}, "`inputs` must be a whole number"),
        ({"inputs": [10**6, 10**6], "layers": [DENSE]}, "more than 100,000 nodes"),
        ({"layers": [{**DENSE, "from": "later"}]}, "earlier layers are input"),
        ({"layers": [{**DENSE, "activation": "rleu"}]}, "Node 'dense1': Unknown activation"),
        ({"layers": [{**DENSE, "width": 3}]}, "no key 'width'"),
        ({"layers": ["dense"]}, "type: dense"),
        ({"layers": []}, "at least one layer"),
        ({"inputs": ["x", "y"], "nodes": {"a": {"from": "x"}}}, "no node reads 'y'"),
        ({"inputs": ["x"], "nodes": {"x": {"from": "x"}}}, "used twice"),
        ({"inputs": 1}, "either `layers` or `nodes`"),
        ({"version": "1", "layers": [DENSE]}, "`version` must be a whole number"),
        ({"version": 2, "layers": [DENSE]}, "Upgrade nik"),
    ],
)
def test_bad_descriptions_are_explained(spec, message):
    with pytest.raises(ValueError, match=message):
        Skeleton.from_spec(spec)
