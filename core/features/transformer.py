"""DINOv2's vision transformer, forward only, in NumPy.

Whatever is linear is folded into the weight matrices when they are loaded: each norm's gain and
shift, the layer scales, the attention's temperature and the value bias. The key bias is dropped,
as it cancels in the softmax.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from subsetlab.core.features.kernels import add_and_gelu, add_and_normalise, softmax_columns
from subsetlab.core.types import BoolArray, FloatArray

HEAD_WIDTH = 64
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)


@dataclass(frozen=True)
class _Linear:
    weight: FloatArray  # (inputs, outputs)
    bias: FloatArray


@dataclass(frozen=True)
class _Block:
    query: _Linear
    key_and_value: FloatArray
    merge: _Linear
    widen: _Linear
    narrow: _Linear


class Transformer:
    """Built from tensors named as in Hugging Face's ``Dinov2Model``, for images ``side`` wide."""

    def __init__(self, tensors: Mapping[str, FloatArray], side: int) -> None:
        projection = tensors["embeddings.patch_embeddings.projection.weight"]
        self.width, _, self.patch, _ = projection.shape
        self.grid = side // self.patch
        self._projection = _contiguous(projection.transpose(2, 3, 1, 0).reshape(-1, self.width))
        positions = tensors["embeddings.position_embeddings"][0]
        self._start = np.vstack([
            positions[:1] + tensors["embeddings.cls_token"][0],
            _resample(positions[1:], self.grid)
            + tensors["embeddings.patch_embeddings.projection.bias"],
        ]).astype(np.float32)  # fmt: skip
        depth = sum(name.endswith(".norm1.weight") for name in tensors)
        self._blocks = [_fold(tensors, f"encoder.layer.{index}.") for index in range(depth)]
        self._gain, self._shift = tensors["layernorm.weight"], tensors["layernorm.bias"]

    def class_tokens(self, pixels: np.ndarray) -> FloatArray:
        """(images, side, side, 3) bytes to (images, width): the class token, after the norm."""
        return self._forward(self._embed(pixels), wanted=slice(0, 1))

    def blinded_class_tokens(self, pixels: np.ndarray, hidden: BoolArray) -> FloatArray:
        """One image's class token again for each row of ``hidden``, which marks the patches that
        this copy may not attend to. Nothing attends to the copies, so one pass serves them all.
        """
        tokens = self._embed(pixels[None])
        length = tokens.shape[1]
        copies = np.repeat(tokens[:, :1], len(hidden), axis=1)
        penalty = np.zeros((length, length + len(hidden)), np.float32)
        penalty[1:, length:] = -1e4 * hidden.T
        return self._forward(np.concatenate([tokens, copies], axis=1), slice(length, None), penalty)

    def _forward(
        self, tokens: FloatArray, wanted: slice, penalty: FloatArray | None = None
    ) -> FloatArray:
        """The ``wanted`` tokens of each image; the last block works out no others."""
        count = len(tokens)
        stream = tokens.reshape(-1, self.width)
        normal = np.empty_like(stream)
        add_and_normalise(stream, np.zeros_like(stream), np.zeros_like(stream[0]), normal)
        for block in self._blocks:
            offered = (normal @ block.key_and_value).reshape(count, -1, 2 * self.width)
            if block is self._blocks[-1]:
                stream, normal = (_select(rows, count, wanted) for rows in (stream, normal))
                penalty = None if penalty is None else penalty[:, wanted]
            queries = normal @ block.query.weight
            queries += block.query.bias
            attended = _attend(queries, offered[:, : len(self._start)], penalty)
            add_and_normalise(stream, attended @ block.merge.weight, block.merge.bias, normal)
            wide = normal @ block.widen.weight
            add_and_gelu(wide, block.widen.bias)
            add_and_normalise(stream, wide @ block.narrow.weight, block.narrow.bias, normal)
        return normal * self._gain + self._shift

    def _embed(self, pixels: np.ndarray) -> FloatArray:
        count, grid, patch = len(pixels), self.grid, self.patch
        standard = (pixels.astype(np.float32) / 255 - _MEAN) / _DEVIATION
        patches = standard.reshape(count, grid, patch, grid, patch * 3).swapaxes(2, 3)
        tokens = np.tile(self._start, (count, 1, 1))
        tokens[:, 1:] += patches.reshape(count, grid**2, -1) @ self._projection
        return tokens


def _select(rows: FloatArray, count: int, wanted: slice) -> FloatArray:
    width = rows.shape[1]
    return _contiguous(rows.reshape(count, -1, width)[:, wanted]).reshape(-1, width)


def _attend(queries: FloatArray, offered: FloatArray, penalty: FloatArray | None) -> FloatArray:
    """One head of one image at a time, so that its scores stay in the processor's cache."""
    count, width = len(offered), queries.shape[1]
    attended = np.empty_like(queries)
    by_image = np.split(queries, count), offered[..., :width], offered[..., width:]
    for asking, keys, values, out in zip(*by_image, np.split(attended, count), strict=True):
        for start in range(0, width, HEAD_WIDTH):
            head = slice(start, start + HEAD_WIDTH)
            scores = keys[:, head] @ asking[:, head].T
            if penalty is not None:
                scores += penalty
            softmax_columns(scores)
            np.matmul(scores.T, values[:, head], out=out[:, head])
    return attended


def _fold(tensors: Mapping[str, FloatArray], prefix: str) -> _Block:
    def linear(name: str) -> _Linear:
        return _Linear(tensors[f"{prefix}{name}.weight"].T, tensors[f"{prefix}{name}.bias"])

    def after_norm(name: str, norm: str) -> _Linear:
        layer, affine = linear(name), linear(norm)
        weight = _contiguous(affine.weight[:, None] * layer.weight)
        return _Linear(weight, affine.bias @ layer.weight + layer.bias)

    def scaled(layer: _Linear, scale: FloatArray | float) -> _Linear:
        return _Linear(_contiguous(layer.weight * scale), _contiguous(layer.bias * scale))

    query, key, value = (
        after_norm(f"attention.attention.{name}", "norm1") for name in ("query", "key", "value")
    )
    merge = linear("attention.output.dense")
    merge = _Linear(merge.weight, merge.bias + value.bias @ merge.weight)
    return _Block(
        query=scaled(query, HEAD_WIDTH**-0.5),
        key_and_value=np.hstack([key.weight, value.weight]),
        merge=scaled(merge, tensors[f"{prefix}layer_scale1.lambda1"]),
        widen=after_norm("mlp.fc1", "norm2"),
        narrow=scaled(linear("mlp.fc2"), tensors[f"{prefix}layer_scale2.lambda1"]),
    )


def _resample(positions: FloatArray, grid: int) -> FloatArray:
    """Bicubic resampling of the position embeddings as PyTorch does it: a = −0.75, no blur."""
    stored = round(len(positions) ** 0.5)
    centres = (np.arange(grid) + 0.5) * stored / grid - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    distance = np.abs(taps - centres[:, None])
    near = (1.25 * distance - 2.25) * distance**2 + 1
    far = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    matrix = np.zeros((grid, stored))
    places = np.arange(grid)[:, None], taps.clip(0, stored - 1).astype(int)
    np.add.at(matrix, places, np.where(distance <= 1, near, far))
    square = positions.reshape(stored, stored, -1)
    return np.einsum("ia,jb,abc->ijc", matrix, matrix, square, optimize=True).reshape(grid**2, -1)


def _contiguous(array: FloatArray) -> FloatArray:
    return np.ascontiguousarray(array, dtype=np.float32)
