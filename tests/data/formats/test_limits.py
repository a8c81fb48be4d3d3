"""Small files that stand for enormous tables are refused before they are unpacked."""

import bz2
import json
import os
import resource
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.data.formats.workbooks import ods, ods_cell, ods_row, xlsx

ROWS = 100_000
TABLE = "".join(ods_row(*map(ods_cell, cells)) for cells in [("x", "label"), *[(n, "ab"[n % 2]) for n in range(9)]])


def parquet(path, column, **options):
    pq.write_table(
        pa.table({"x": column, "label": np.arange(len(column)) % 2 == 0}), path, store_schema=False, **options
    )


def repeated(value, rows=ROWS, kind=None):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), pa.array([value], kind))


def zipped(path, compression):
    with zipfile.ZipFile(path, "w", compression, compresslevel=1) as archive, archive.open("t.csv", "w") as member:
        member.write(b"x,label\n" + b"\n" * 70 * 2**20)


def parquet_prefixes(path):
    one = pa.array(["a" * 100_000] * 100)
    options = {"use_dictionary": False, "column_encoding": {"x": "DELTA_BYTE_ARRAY"}, "write_statistics": False}
    parquet(path, pa.chunked_array([one] * 100), **options)


def many_parts(folder):
    folder.mkdir()
    for part in range(100):
        parquet(folder / f"{part}.parquet", repeated("a" * 50_000, 1000), write_statistics=False)


def many_packed(folder):
    folder.mkdir()
    packed = bz2.compress(b"x,label\n" + (b"a" * 10_000 + b",a\n") * 1000)
    for part in range(100):
        (folder / f"{part}.csv.bz2").write_bytes(packed)


def xlsx_shared_text(path):
    rows = '<row><c t="s"><v>0</v></c></row>' * ROWS
    xlsx(path, rows, texts=["a" * 30_000])


def padded(path, write):
    """A larger file may unpack to more."""
    write(path)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("photo.jpg", np.random.default_rng(0).bytes(3 * 2**20))


def doubling(line):
    return "a0: &a0 {k: 1}\n" + "".join(line.replace("N", str(n + 1)).replace("M", str(n)) for n in range(40))


FILES = {
    "far.ods": lambda path: ods(path, TABLE + ods_row(repeat=90_000) + ods_row(ods_cell("", 999), ods_cell("z"))),
    "repeated.ods": lambda path: ods(path, TABLE + ods_row(ods_cell("a" * 1000, 100), repeat=ROWS)),
    "rows.ods": lambda path: ods(path, TABLE + ods_row(ods_cell(1), ods_cell("a"), repeat=10**6)),
    "many-parts": many_parts,
    "many-packed": many_packed,
    "shared.xlsx": xlsx_shared_text,
    "padded.xlsx": lambda path: padded(path, xlsx_shared_text),
    "padded.ods": lambda path: padded(path, FILES["repeated.ods"]),
    "merged.xlsx": lambda path: xlsx(
        path,
        '<row><c><v>1</v></c><c t="s"><v>1</v></c></row><row><c><v>1</v></c><c t="s"><v>0</v></c></row>'
        + "<row><c><v>1</v></c></row>" * 20_000,
        texts=["a" * 30_000, "b"],
        merges=["B2:B20000"],
    ),
    "dictionary.parquet": lambda path: parquet(path, repeated("a" * 100_000), write_statistics=False),
    "in-lists.parquet": lambda path: parquet(
        path, pa.ListArray.from_arrays([0, ROWS // 2, ROWS], repeated("a" * 100_000)), write_statistics=False
    ),
    "prefixes.parquet": parquet_prefixes,
    "constant.parquet": lambda path: pq.write_table(pa.table({"x": pa.nulls(10**7), "y": pa.nulls(10**7)}), path),
    "bzip2.zip": lambda path: zipped(path, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda path: zipped(path, zipfile.ZIP_LZMA),
    "sparse.arff": lambda path: path.write_text(
        f"@relation r\n@attribute x {{{'a' * 50_000},b}}\n@attribute label {{a,b}}\n@data\n" + "{}\n" * ROWS
    ),
    "itself.yaml": lambda path: path.write_text("a: &a [" + ",".join(["*a"] * 5000) + "]"),
    "doubling.yaml": lambda path: path.write_text(doubling("aN: &aN [*aM, *aM]\n")),
    "merging.yaml": lambda path: path.write_text(doubling("aN: &aN {<<: [*aM, *aM]}\n")),
    "long.yaml": lambda path: path.write_text(f"a: &a {'a' * 100_000}\nb: [{'*a,' * 50_000}]"),
    "deep.yaml": lambda path: path.write_text("a: " + "[" * 100_000),
}

READER = """
import json, pathlib, resource, sys
import nikflows
from nikflows.settings.yaml_files import read_yaml

for path in map(pathlib.Path, sys.argv[1:]):
    try:
        message = (read_yaml if path.suffix == ".yaml" else nikflows.read_table)(path) is None
    except nikflows.InputError as error:
        message = str(error)
    own = int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    peak = max(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss) // 1024
    print(json.dumps([path.name, message, peak]), flush=True)
"""


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """One process reads them all, under a cap on memory and CPU time."""
    if sys.platform != "linux":
        pytest.skip("only Linux enforces a cap on memory")
    folder = tmp_path_factory.mktemp("limits")
    for name, write in FILES.items():
        write(folder / name)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (3 << 30,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (90, 90))

    command = [sys.executable, "-c", READER, *FILES]
    env = os.environ | {"RUST_BACKTRACE": "1"}  # as a Rust programmer has it
    done = subprocess.run(command, cwd=folder, env=env, preexec_fn=cap, stdout=subprocess.PIPE, timeout=400)
    return {name: rest for name, *rest in map(json.loads, done.stdout.splitlines())}


@pytest.mark.parametrize("name", FILES)
def test_it_is_refused_by_name_in_little_memory(outcomes, name):
    message, peak_mb = outcomes[name]
    way_out = "levels deep" if name == "deep.yaml" else "expands to over" if ".yaml" in name else "--max-file-mb"
    assert name in message
    assert way_out in message
    assert peak_mb < 700
