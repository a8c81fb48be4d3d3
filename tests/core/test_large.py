"""Rows in blocks: threads, memory maps and Dask workers all give the in-memory result."""

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nikcore.blocks import rows as rows_module
from nikcore.blocks.rows import Rows, add_up
from nikcore.methods import METHODS
from tests.memory import traced_memory

from .tables import rings

SMALL = {"ws": {"max_layers": 2}, "wstar": {"max_layers": 3}}


@pytest.fixture(scope="module")
def table():
    return rings(12_000, columns=8)


@pytest.fixture(scope="module", params=SMALL)
def case(request, table):
    def build():
        return METHODS[request.param].build(0, **SMALL[request.param])

    with threadpool_limits(1):
        return build, build().fit(*table)


def assert_same(found, expected, x, tolerance):
    assert [report.H for report in found.history_] == pytest.approx([r.H for r in expected.history_], abs=tolerance)
    np.testing.assert_allclose(found.predict_proba(x[:2000]), expected.predict_proba(x[:2000]), atol=10 * tolerance)


def test_the_number_of_threads_changes_nothing(case, table):
    build, expected = case
    with threadpool_limits(2):
        before = threadpool_info()
        assert_same(build().fit(*table), expected, table[0], 1e-12)
        assert threadpool_info() == before


def test_a_memory_map_with_no_room_to_cache(case, table, tmp_path, monkeypatch):
    build, expected = case
    np.save(tmp_path / "x.npy", table[0])
    monkeypatch.setattr(rows_module, "CACHE_BYTES", 0)
    assert_same(build().fit(np.load(tmp_path / "x.npy", mmap_mode="r"), table[1]), expected, table[0], 1e-4)


def test_no_square_array_is_made(case, table):
    with traced_memory() as memory, threadpool_limits(1):
        case[0]().fit(*table)
    # One byte for each pair of rows would be more.
    assert memory.peak < len(table[1]) ** 2


def test_a_term_is_let_go_before_the_next_is_computed():
    with traced_memory() as memory:
        (total,) = add_up((np.ones(10**6),) for _ in range(4))
    assert (total == 4).all()
    assert memory.peak < 2.5 * total.nbytes


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    settings["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(**settings) as workers, distributed.Client(workers) as client:
        yield client


def test_dask_workers_with_uneven_chunks(case, table, cluster):
    import dask.array as da

    build, expected = case
    x = da.from_array(table[0], chunks=((5000, 0, 37, 6963), 4))
    assert_same(build().fit(x, da.from_array(table[1], chunks=4000)), expected, table[0], 1e-4)


def test_rows_and_labels_from_one_source_read_it_once_in_a_pass(table):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    from nikcore.blocks.dask_rows import from_dask

    reads = []
    pairs = [dask.delayed(lambda at=at: reads.append(at) or [part[at::4] for part in table])() for at in range(4)]
    x = da.concatenate([da.from_delayed(pair[0], (3000, 8), float) for pair in pairs])
    y = da.concatenate([da.from_delayed(pair[1], (3000,), int) for pair in pairs])
    with dask.config.set(scheduler="sync"):
        rows, _ = from_dask(x, y)
        reads.clear()
        (total,) = rows.sum(lambda block, labels: (block.sum(),))
    assert (sorted(reads), total) == ([0, 1, 2, 3], pytest.approx(table[0].sum()))


def test_kept_chunks_are_joined_and_still_give_the_same_sample(table, monkeypatch):
    dask, da = pytest.importorskip("dask"), pytest.importorskip("dask.array")
    from nikcore.blocks.dask_rows import from_dask

    monkeypatch.setattr("nikcore.blocks.dask_rows._JOINED_ROWS", 4000)
    weights = np.linspace(1, 2, len(table[1]))
    with dask.config.set(scheduler="sync"):
        rows, _ = from_dask(da.from_array(table[0], chunks=(1000, 8)), table[1], weights)
        mapped = rows.with_relative_weights().map(np.negative, 8)
        kept = mapped.cached()
        found, expected = (each.sample(500, np.random.default_rng(0)) for each in (kept, mapped))
    assert (len(mapped.chunks), len(kept.chunks)) == (12, 3)
    for part in ("x", "y", "w"):
        np.testing.assert_array_equal(getattr(found, part), getattr(expected, part))


def test_a_dask_array_with_a_gap_is_refused(table, cluster):
    import dask.array as da

    x = table[0].copy()
    x[-1, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        METHODS["ws"].build(0).fit(da.from_array(x, chunks=4000), table[1])


def test_a_sample_is_stratified_and_spread_over_rows_sorted_by_class():
    y = np.repeat([0, 1, 2], [9000, 997, 3])
    sample = Rows.from_arrays(np.arange(10_000.0)[:, None], y, 3).sample(500, np.random.default_rng(0))
    assert sample.class_counts.tolist() == [450, 50, 3]
    np.testing.assert_array_equal(sample.y, y[sample.x[:, 0].astype(int)])
    assert sample.x[sample.y == 0].mean() == pytest.approx(4500, rel=0.1)
