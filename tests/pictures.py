"""Made-up pictures, whose class shows in which half is bright."""

import numpy as np
from PIL import Image


def drawing(kind, seed, size=(48, 32)):
    cells = np.random.default_rng(seed).integers(0, 110, (8, 8, 3))
    cells[{"top": np.s_[:4], "left": np.s_[:, :4], "right": np.s_[:, 4:]}[kind]] += 140
    return Image.fromarray(cells.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)


def class_folders(root, each=15, seed=0, kinds=("left", "top")):
    for place, kind in enumerate(kinds):
        (root / kind).mkdir(parents=True)
        for number in range(each):
            drawing(kind, [seed, place, number]).save(root / kind / f"{number}.png")
    return root
