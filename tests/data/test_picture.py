import io
import shutil
import struct
import zlib

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from nikflows.data.dataset import load_dataset
from nikflows.data.options import ReadOptions
from nikflows.data.picture import Picture, squares
from nikflows.errors import InputError
from nikflows.evaluation.splitters import splitter_for
from tests.pictures import class_folders, drawing

pytestmark = pytest.mark.usefixtures("own_cache")


def read(data, **options):
    return load_dataset(data, ReadOptions(encoder="pixels", **options))


def shown(image, kind="PNG", **options):
    image.save(content := io.BytesIO(), kind, **options)
    return squares([Picture.of(content.getvalue(), "it")], 16).astype(float)


@pytest.fixture
def photos(tmp_path):
    return class_folders(tmp_path / "photos")


@pytest.mark.parametrize("kind", ["JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM"])
def test_every_format_shows_the_same_picture(kind):
    assert np.abs(shown(drawing("top", 0, (300, 200)), kind) - shown(drawing("top", 0))).mean() < 4


@pytest.mark.parametrize(("tag", "turn"), [(3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")])
def test_a_picture_is_turned_by_its_tag(tag, turn):
    upright, exif = drawing("top", 0, (900, 600)), Image.Exif()
    exif[0x0112] = tag
    assert np.abs(shown(upright.transpose(Image.Transpose[turn]), "JPEG", exif=exif) - shown(upright)).mean() < 3


def test_greys_of_any_depth_and_print_colours_are_read():
    grey = drawing("left", 0).convert("L")
    expected, values = shown(grey.convert("RGB")), np.asarray(grey)
    assert (shown(grey) == expected).all()
    assert (shown(Image.fromarray(values.astype(np.uint16) * 257)) == expected).all()
    assert (shown(Image.fromarray(values.astype(np.float32) / 255), "TIFF") == expected).all()
    assert (shown(grey.convert("CMYK"), "TIFF") == expected).all()


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_what_is_transparent_is_white(mode):
    assert (shown(Image.new(mode, (5, 700), 0), **({"transparency": 0} if mode == "P" else {})) == 255).all()


def test_a_folder_is_read_as_people_have_it(photos):
    clean = read(photos)
    (photos / "top/0.png").rename(photos / "top/0 at 9\u202fAM.PNG")
    (photos / "top/z").mkdir()
    (photos / "top/14.png").rename(photos / "top/z/_DSC14.png")
    for junk in (".DS_Store", "top/._1.png", "top/Thumbs.db", "__MACOSX/top/1.png", ".git/a.png", "credits.txt"):
        (photos / junk).parent.mkdir(parents=True, exist_ok=True)
        (photos / junk).write_text("junk")
    found = read(photos)
    assert (found.class_counts, found.fingerprint) == ({"left": 15, "top": 15}, clean.fingerprint)
    assert found.warnings == ["Left out for being no picture: 1 file ('credits.txt')."]


def test_folders_named_by_numbers_are_classes(tmp_path):
    for number in range(60):
        (folder := tmp_path / "unpacked" / "set" / str(number // 2)).mkdir(parents=True, exist_ok=True)
        drawing("top", number).save(folder / f"{number}.png")
    assert len(read(tmp_path / "unpacked").target.classes) == 30


def test_folders_that_are_no_classes_are_refused(tmp_path):
    for split in ("Train", "test"):
        class_folders(tmp_path / "set" / split, each=2)
    with pytest.raises(InputError, match="are splits, not classes"):
        read(tmp_path / "set")
    with pytest.raises(InputError, match="2 pictures, but not in a folder for each class"):
        read(tmp_path / "set/test/top")


def test_charts_among_exports_leave_the_folder_a_table(tmp_path):
    folder = class_folders(tmp_path / "exports", each=2)
    pd.DataFrame({"x": [0.5, 1.5] * 5, "y": ["a", "b"] * 5}).to_csv(folder / "rows.csv", index=False)
    assert list(load_dataset(folder).features) == ["x"]


@pytest.mark.parametrize("keep", [0, 10, 200])
def test_a_damaged_picture_is_named(photos, keep):
    (photos / "top/3.png").write_bytes((photos / "top/3.png").read_bytes()[:keep])
    with pytest.raises(InputError, match=r"top/3\.png is damaged"):
        read(photos)


@pytest.mark.parametrize("side", [9_000, 12_000, 60_000])
def test_a_huge_picture_is_refused_by_its_header(photos, side):
    content = bytearray((photos / "top/3.png").read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (photos / "top/3.png").write_bytes(content)
    with pytest.raises(InputError, match=r"top/3\.png is .*over the limit of 80 million pixels"):
        read(photos)


def table_of(photos):
    files = sorted(photos.glob("*/*"))
    paths = [str(file.relative_to(photos.parent)) for file in files]
    return pd.DataFrame({"photo": paths, "size": np.arange(len(files)) * 7 % 5, "kind": [f.parent.name for f in files]})


def test_a_tables_paths_start_from_its_folder(photos, tmp_path):
    table = table_of(photos)
    table.loc[0, "photo"], table.loc[1, "photo"] = None, table["photo"][1].replace("/", "\\")
    table.to_csv(tmp_path / "t.csv", index=False)
    dataset = read(tmp_path / "t.csv")
    assert [column.kind for column in dataset.schema.features] == ["picture", "number"]
    assert dataset.features["photo"][:2].tolist() == [None, Picture.of(photos / "left/1.png", "")]
    (photos / "left/10.png").unlink()
    with pytest.raises(InputError, match=r"line 4: 'photo' holds 'photos/left/10\.png', which is no file"):
        read(tmp_path / "t.csv")


def test_names_of_absent_pictures_are_ids(photos, tmp_path):
    table_of(photos).to_csv(tmp_path / "t.csv", index=False)
    shutil.rmtree(photos)
    dataset = load_dataset(tmp_path / "t.csv")
    assert list(dataset.features) == ["size"]
    assert "'photo' names pictures" in dataset.warnings[0]
    with pytest.raises(InputError, match="has no column of pictures"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize("as_table", [False, True])
def test_copies_stay_on_one_side_of_a_split(photos, tmp_path, as_table):
    for file in sorted(photos.glob("*/*")):
        shutil.copy(file, file.with_name(f"{file.stem}-again.png"))
        Image.open(file).resize((120, 80)).save(file.with_name(f"{file.stem}-large.jpg"), quality=80)
    table_of(photos).to_csv(tmp_path / "t.csv", index=False)
    dataset = read(tmp_path / "t.csv" if as_table else photos)
    files = [picture.source for picture in dataset.features.iloc[:, 0]]
    origins = np.array([f"{file.parent.name} {file.stem.partition('-')[0]}" for file in files])
    folds = splitter_for(dataset, 5, 0).split(dataset)
    assert [len(set(origins[fold.test])) for fold in folds] == [6] * 5
    assert not any(set(origins[fold.train]) & set(origins[fold.test]) for fold in folds)


def test_the_views_of_a_fixed_camera_are_no_copies(tmp_path):
    for number in range(40):
        (folder := tmp_path / "line" / ("good", "scratched")[number % 2]).mkdir(parents=True, exist_ok=True)
        view = drawing("top", 0)
        view.putpixel((number, 9), (0, 0, 0))
        view.save(folder / f"{number}.png")
    assert read(tmp_path / "line").copies is None
