"""DINOv2's vision transformer, forward only, as an ONNX graph that is built from the weights.

Whatever is linear is folded into the weight matrices: the pixels' standardisation, each norm's
gain and shift, and the layer scales.

The patches' matrix products, which are nearly all the work, can run in 8 bits. Three things keep
the result close to the exact one:

- The class token has a stream of its own, in floating point. Its errors would go straight into
  the result, where the patches' are averaged by attention.
- The streams and the attention's values are rotated, which changes no result, but spreads their
  few very large columns over all of them (Ashkboos et al., QuaRot, 2024).
- The input of a block's last product, which cannot be rotated, is scaled patch by patch.
"""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from subsetlab.core.types import BoolArray, FloatArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as onnxruntime is imported

import onnxruntime

onnxruntime.disable_telemetry_events()  # for its older releases on Windows

HEAD_WIDTH = 64
_MEAN = np.array([0.485, 0.456, 0.406], dtype=np.float32)
_DEVIATION = np.array([0.229, 0.224, 0.225], dtype=np.float32)
_LEAST_GELU = np.array([0.17], dtype=np.float32)  # in size
_RUNTIME = "com.microsoft"  # the domain of onnxruntime's own operators


class _Linear(NamedTuple):
    weight: FloatArray  # (inputs, outputs)
    bias: FloatArray


class _Block(NamedTuple):
    query: _Linear
    key: _Linear
    value: _Linear
    merge: _Linear
    widen: _Linear
    narrow: _Linear


class Transformer:
    """Built from tensors named as in Hugging Face's ``Dinov2Model``, for images ``side`` wide.

    A call takes one image and one thread, so that a result never depends on other images.
    """

    def __init__(self, tensors: Mapping[str, FloatArray], side: int, exact: bool) -> None:
        kernel = tensors["embeddings.patch_embeddings.projection.weight"]
        width, _, self.patch, _ = kernel.shape
        self.grid = side // self.patch
        self._rotation = rotation = _rotation(width)
        self._gain, self._shift = tensors["layernorm.weight"], tensors["layernorm.bias"]

        positions = tensors["embeddings.position_embeddings"][0]
        self._start = (positions[:1] + tensors["embeddings.cls_token"][0]) @ rotation
        kernel = kernel.transpose(2, 3, 1, 0) / _DEVIATION[:, None]
        offsets = _resample(positions[1:], self.grid) - (_MEAN @ kernel).sum(axis=(0, 1))
        offsets += tensors["embeddings.patch_embeddings.projection.bias"]
        embedding = _Linear(kernel.reshape(-1, width) @ rotation / 255, offsets @ rotation)
        depth = sum(name.endswith(".norm1.weight") for name in tensors)
        blocks = [_fold(tensors, f"encoder.layer.{index}.", rotation) for index in range(depth)]

        graph = _Graph(width, exact)
        self._session = graph.session(_forward(graph, embedding, blocks))
        self._weights = graph.weights

    def class_token(self, pixels: np.ndarray) -> FloatArray:
        """The class token after the final norm, of shape (width,), for (side, side, 3) bytes."""
        return self.masked_class_tokens(pixels, np.empty((0, self.grid**2), bool))[0]

    def masked_class_tokens(self, pixels: np.ndarray, hidden: BoolArray) -> FloatArray:
        """Class tokens of shape (1 + len(hidden), width): the plain one, then a masked copy for
        each row of ``hidden``, which marks the patches that this copy may not attend to.

        Nothing attends to the copies, so one pass serves all.
        """
        grid, patch = self.grid, self.patch
        patches = pixels.reshape(grid, patch, grid, -1).swapaxes(1, 2).reshape(1, grid**2, -1)
        inputs = {
            "patches": patches.astype(np.float32),
            "classes": np.tile(self._start, (1, 1 + len(hidden), 1)),
            "penalty": np.float32(-1e4) * np.pad(hidden, (1, 0))[None, None],
        }
        (tokens,) = self._session.run(None, self._weights | inputs)
        return tokens[0] @ self._rotation.T * self._gain + self._shift


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, width: int, exact: bool) -> None:
        self._width, self._exact = width, exact
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        # Given to each run as inputs, since the runtime would keep copies of constants.
        self.weights: dict[str, FloatArray] = {}

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def norm(self, rows: str) -> str:
        return self.op("LayerNormalization", rows, np.ones(self._width, np.float32), epsilon=1e-6)

    def attend(self, queries: str, keys: str, values: str, penalty: str = "") -> str:
        inputs = queries, keys, values, "", "", penalty
        heads = self._width // HEAD_WIDTH
        return self.op("MultiHeadAttention", *inputs, num_heads=heads, domain=_RUNTIME)

    def linear(self, rows: str, layer: _Linear) -> str:
        self.weights[name := f"weight{len(self.weights)}"] = layer.weight
        return self.op("Add", self.op("MatMul", rows, name), layer.bias)

    def quick_linear(self, rows: str, layer: _Linear) -> str:
        if self._exact:
            return self.linear(rows, layer)
        inputs = rows, *_eight_bit(layer.weight), "", layer.bias
        return self.op("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def quick_linear_after_gelu(self, rows: str, layer: _Linear) -> str:
        if self._exact:
            return self.linear(rows, layer)
        scales = self.op("Max", self.op("ReduceMax", rows, axes=[-1]), _LEAST_GELU)
        inputs = self.op("Div", rows, scales), *_eight_bit(layer.weight)
        product = self.op("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)
        return self.op("Add", self.op("Mul", product, scales), layer.bias)

    def session(self, result: str) -> onnxruntime.InferenceSession:
        names = "patches", "classes", "penalty", *self.weights, result
        *inputs, output = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "dinov2", inputs, [output], self._constants),
            ir_version=8,
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        )
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def _constant(self, array: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def _forward(graph: _Graph, embedding: _Linear, blocks: list[_Block]) -> str:
    op, norm, linear, quick = graph.op, graph.norm, graph.linear, graph.quick_linear
    classes, patches = "classes", linear("patches", embedding)
    for block in blocks:
        normal_classes, normal_patches = norm(classes), norm(patches)
        original = op("Gather", normal_classes, np.zeros(1, np.int64), axis=1)
        keys, values = (
            op("Concat", linear(original, layer), quick(normal_patches, layer), axis=1)
            for layer in (block.key, block.value)
        )
        attended = graph.attend(linear(normal_classes, block.query), keys, values, "penalty")
        classes = op("Add", classes, linear(attended, block.merge))
        wide = op("Gelu", linear(norm(classes), block.widen), domain=_RUNTIME)
        classes = op("Add", classes, linear(wide, block.narrow))
        if block is not blocks[-1]:  # nothing reads the patches after that
            attended = graph.attend(quick(normal_patches, block.query), keys, values)
            patches = op("Add", patches, quick(attended, block.merge))
            wide = op("Gelu", quick(norm(patches), block.widen), domain=_RUNTIME)
            patches = op("Add", patches, graph.quick_linear_after_gelu(wide, block.narrow))
    return norm(classes)


def _fold(tensors: Mapping[str, FloatArray], prefix: str, rotation: FloatArray) -> _Block:
    def stored(name: str) -> _Linear:
        return _Linear(tensors[f"{prefix}{name}.weight"].T, tensors[f"{prefix}{name}.bias"])

    def reading(name: str, norm: str) -> _Linear:
        (weight, bias), (gain, shift) = stored(name), stored(norm)
        return _Linear(rotation.T * gain @ weight, shift @ weight + bias)

    def writing(name: str, scale: str) -> _Linear:
        onward = tensors[f"{prefix}{scale}.lambda1"][:, None] * rotation
        return _Linear(*(part @ onward for part in stored(name)))

    query, key, value = (
        reading(f"attention.attention.{name}", "norm1") for name in ("query", "key", "value")
    )
    merge = writing("attention.output.dense", "layer_scale1")
    heads = np.kron(np.eye(len(rotation) // HEAD_WIDTH, dtype=np.float32), _rotation(HEAD_WIDTH))
    return _Block(
        query,
        key,
        _Linear(value.weight @ heads, value.bias @ heads),
        _Linear(heads.T @ merge.weight, merge.bias),
        reading("mlp.fc1", "norm2"),
        writing("mlp.fc2", "layer_scale2"),
    )


def _rotation(width: int) -> FloatArray:
    """A fixed, dense orthogonal matrix. It keeps (1, …, 1), and so commutes with a layer norm."""
    normal = np.random.default_rng(0).normal(size=(2, width, width))
    normal[..., 0] = 1
    first, second = np.linalg.qr(normal).Q
    return (first @ second.T).astype(np.float32)


def _eight_bit(weight: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """Whole numbers from −127 to 127, and each column's scale.

    An x86 processor without VNNI adds neighbouring products in 16 bits, so each pair's sum is
    kept as small.
    """
    pairs = weight[0::2] + weight[1::2]
    scales = np.maximum(np.abs(weight).max(axis=0), np.abs(pairs).max(axis=0)) / 127
    return np.rint(weight / scales).astype(np.int8), scales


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
    resampled = np.einsum("ia,jb,abc->ijc", matrix, matrix, square, optimize=True)
    return resampled.reshape(grid**2, -1).astype(np.float32)
