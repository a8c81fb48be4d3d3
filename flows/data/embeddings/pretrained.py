"""Running a pretrained encoder, on the CPU. The only module that imports PyTorch.

Stored models and cached embeddings depend on every step here, so what an input gives must not change.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from transformers import AutoImageProcessor, AutoModel
from transformers.utils import logging

from ...errors import InputError
from ..picture import squares
from ..text import printable, quoted
from .pins import Files, Pin

Encode = Callable[[Sequence[Any]], np.ndarray]
_SAFELY: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
# A configuration can name kernels on the hub, for attention or quantised weights, and those are code.
_WEIGHTS: dict[str, Any] = {"use_safetensors": True, "dtype": torch.float32, "attn_implementation": None}


def load_encoder(pin: Pin, files: Files) -> Encode:
    """The libraries see a folder of links to the pinned files, so they can fall back on no other."""
    os.environ.setdefault("USE_HUB_KERNELS", "NO")
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    with TemporaryDirectory(prefix="nik-encoder-") as folder:
        for name, path in files.items():
            (link := Path(folder, name)).parent.mkdir(exist_ok=True)
            link.symlink_to(path)
        try:
            return _text_encoder(folder) if pin.takes == "text" else _picture_encoder(folder)
        except Exception as error:  # the libraries raise any kind for a model that they cannot build
            reason = str(error).strip().partition("\n")[0].replace(folder, pin.name)
            if "trust_remote_code" in str(error):
                reason = "it needs code of its own, which nik never runs"
            raise InputError(
                f"{printable(pin.name)} cannot be loaded as a {pin.takes} encoder: {quoted(reason, 300)}. "
                "Choose another for --encoder."
            ) from error


def _text_encoder(folder: str) -> Encode:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(folder, device="cpu", model_kwargs=dict(_WEIGHTS), **_SAFELY)

    def encode(texts: Sequence[str]) -> np.ndarray:
        return np.asarray(model.encode(list(texts), normalize_embeddings=True, show_progress_bar=False))

    encode(["a trial"])  # a model that is no encoder fails here
    return encode


def _picture_encoder(folder: str) -> Encode:
    # With torchvision installed, the default backend would give slightly other numbers.
    processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **_SAFELY)
    model = AutoModel.from_pretrained(folder, **_WEIGHTS, **_SAFELY)
    model = getattr(model, "vision_model", model).eval()  # one half of CLIP and its like
    side = processor(np.zeros((64, 64, 3), np.uint8))["pixel_values"][0].shape[-1]

    @torch.inference_mode()
    def run(images: list[Any]) -> np.ndarray:
        inputs = processor(images, do_resize=False, do_center_crop=False, return_tensors="pt")
        hidden = model(pixel_values=inputs["pixel_values"]).last_hidden_state
        # The mean of a convolutional network's map, or a transformer's class token beside the mean of its patches.
        pooled = hidden.mean((2, 3)) if hidden.ndim == 4 else torch.cat([hidden[:, 0], hidden[:, 1:].mean(1)], 1)
        return np.asarray(torch.nn.functional.normalize(pooled).numpy())

    run([np.zeros((side, side, 3), np.uint8)])  # a model that is no encoder fails here
    return lambda pictures: run(list(squares(pictures, side)))
