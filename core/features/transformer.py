"""The transformers of DINOv2 and SigLIP 2, forward only, as ONNX graphs built from the weights.

Whatever is linear is folded into the weight matrices: the pixels' standardisation, each norm's
gain and shift, and the layer scales. Folding is done in double precision, so that the order in
which a BLAS adds, which changes with its number of threads, never reaches the rounded weights.
A call takes one image and one thread, so that a result never depends on other images.

The patches' matrix products, which are nearly all the work, can run in 8 bits. Three things keep
the result close to the exact one:

- The token that becomes the result has a stream of its own, in floating point. Its errors would
  go straight into the result, where the patches' are averaged by attention.
- The streams and the attention's values are rotated, which changes no result, but spreads their
  few very large columns over all of them (Ashkboos et al., QuaRot, 2024).
- The input of a block's last product, which cannot be rotated, is scaled patch by patch.
"""

import os
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from subsetlab.core.types import BoolArray, FloatArray

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as onnxruntime is imported

import onnxruntime

onnxruntime.disable_telemetry_events()  # for its older releases on Windows

Tensors = Callable[[str], FloatArray]  # by their names in Hugging Face's models

HEAD_WIDTH = 64
DEPTH = 12
_MEAN = np.array([0.485, 0.456, 0.406])
_DEVIATION = np.array([0.229, 0.224, 0.225])
_LEAST_GELU = np.array([0.17], dtype=np.float32)  # in size
_RUNTIME = "com.microsoft"  # the domain of onnxruntime's own operators


class _Rotation(NamedTuple):
    """The orthogonal matrix kron(outer, inner). It keeps (1, …, 1), so commutes with a norm."""

    outer: FloatArray
    inner: FloatArray

    def __call__(self, rows: FloatArray) -> FloatArray:
        inner = rows.reshape(-1, len(self.inner)) @ self.inner
        return (self.outer.T @ inner.reshape(-1, len(self.outer), len(self.inner))).reshape(
            rows.shape
        )


class _Linear(NamedTuple):
    weight: FloatArray  # (inputs, outputs)
    bias: FloatArray

    @classmethod
    def stored(cls, tensors: Tensors, name: str) -> "_Linear":
        return cls(tensors(f"{name}.weight").T.astype(float), tensors(f"{name}.bias").astype(float))

    def after(self, rotation: _Rotation, norm: "_Linear | None" = None) -> "_Linear":
        """The same layer for rotated inputs, with the gain and shift of the norm before it."""
        if norm is None:
            return _Linear(rotation(self.weight.T).T, self.bias)
        weight = rotation(self.weight.T * norm.weight).T
        return _Linear(weight, norm.bias @ self.weight + self.bias)

    def before(self, rotation: _Rotation, scale: FloatArray | float = 1.0) -> "_Linear":
        """The same layer with its outputs scaled and rotated."""
        return _Linear(rotation(self.weight * scale), rotation(self.bias * scale))


class _Block(NamedTuple):
    query: _Linear
    key: _Linear
    value: _Linear
    merge: _Linear
    widen: _Linear
    narrow: _Linear


class Dinov2:
    """Hugging Face's ``Dinov2Model``, for images ``side`` wide."""

    def __init__(self, tensors: Tensors, side: int, exact: bool) -> None:
        kernel = tensors("embeddings.patch_embeddings.projection.weight")
        width, _, self.patch, _ = kernel.shape
        self.grid = side // self.patch
        rotation = _Rotation(np.eye(1), _random_rotation(width))
        heads = _Rotation(np.eye(width // HEAD_WIDTH), _random_rotation(HEAD_WIDTH))

        positions = tensors("embeddings.position_embeddings")[0]
        start = positions[:1] + tensors("embeddings.cls_token")[0]
        self._start = rotation(start).astype(np.float32)
        kernel = kernel.transpose(2, 3, 1, 0) / _DEVIATION[:, None]
        offsets = _resample(positions[1:], self.grid) - (_MEAN @ kernel).sum(axis=(0, 1))
        offsets += tensors("embeddings.patch_embeddings.projection.bias")
        embedding = _Linear(kernel.reshape(-1, width) / 255, offsets).before(rotation)

        self._graph = graph = _Graph(width, "Gelu", exact)
        classes, patches = "classes", graph.linear("patches", embedding)
        names = [f"attention.attention.{name}" for name in ("query", "key", "value")]
        names += ["attention.output.dense", "mlp.fc1", "mlp.fc2", "norm1", "norm2"]
        for index in range(DEPTH):
            prefix = f"encoder.layer.{index}."
            layers = [_Linear.stored(tensors, prefix + name) for name in names]
            scales = [tensors(f"{prefix}layer_scale{number}.lambda1") for number in (1, 2)]
            block = _fold(layers, rotation, heads, *scales)
            normal_classes, normal_patches = graph.norm(classes), graph.norm(patches)
            original = graph.op("Gather", normal_classes, np.zeros(1, np.int64), axis=1)
            keys, values = (
                graph.op(
                    "Concat", graph.linear(original, it), graph.quick(normal_patches, it), axis=1
                )
                for it in (block.key, block.value)
            )
            query = graph.linear(normal_classes, block.query)
            classes = graph.finish(classes, graph.attend(query, keys, values, "penalty"), block)
            if index < DEPTH - 1:  # nothing reads the patches after that
                attended = graph.attend(graph.quick(normal_patches, block.query), keys, values)
                patches = graph.finish(patches, attended, block, quick=True)
        last = _Linear(np.eye(width), np.zeros(width))
        last = last.after(rotation, _Linear.stored(tensors, "layernorm"))
        graph.compile(["patches", "classes", "penalty"], graph.linear(graph.norm(classes), last))

    def class_token(self, pixels: np.ndarray) -> FloatArray:
        """The class token after the final norm, of shape (width,), for (side, side, 3) bytes."""
        return self.masked_class_tokens(pixels, np.empty((0, self.grid**2), bool))[0]

    def masked_class_tokens(self, pixels: np.ndarray, hidden: BoolArray) -> FloatArray:
        """Class tokens of shape (1 + len(hidden), width): the plain one, then a masked copy for
        each row of ``hidden``, which marks the patches that this copy may not attend to.

        Nothing attends to the copies, so one pass serves all.
        """
        return self._graph.run(
            patches=_patches(pixels, self.patch),
            classes=np.tile(self._start, (1, 1 + len(hidden), 1)),
            penalty=np.float32(-1e4) * np.pad(hidden, (1, 0))[None, None],
        )


class SiglipImage:
    """The image half of Hugging Face's ``SiglipModel``. A learnt probe pools its patches."""

    def __init__(self, tensors: Tensors, exact: bool) -> None:
        kernel = tensors("vision_model.embeddings.patch_embedding.weight").astype(float)
        width, _, self.patch, _ = kernel.shape
        kernel = kernel.transpose(2, 3, 1, 0).reshape(-1, width)
        offsets = tensors("vision_model.embeddings.position_embedding.weight") - kernel.sum(axis=0)
        offsets += tensors("vision_model.embeddings.patch_embedding.bias")
        self.grid = round(len(offsets) ** 0.5)

        self._graph = graph = _Graph(width, "FastGelu", exact)
        embedding = _Linear(kernel / 127.5, offsets).before(_FLAT)
        patches = _siglip_encoder(graph, tensors, "vision", graph.linear("patches", embedding))

        norm = _Linear.stored(tensors, "vision_model.post_layernorm")
        weights, biases = (
            np.split(tensors(f"vision_model.head.attention.in_proj_{part}").astype(float), 3)
            for part in ("weight", "bias")
        )
        query, key, value = (_Linear(w.T, b) for w, b in zip(weights, biases, strict=True))
        merge, wide_norm, widen, narrow = (
            _Linear.stored(tensors, f"vision_model.head.{name}")
            for name in ("attention.out_proj", "layernorm", "mlp.fc1", "mlp.fc2")
        )
        probe = tensors("vision_model.head.probe") @ query.weight + query.bias
        self._probe = probe.astype(np.float32)
        keys, values = (graph.quick(patches, layer.after(_FLAT, norm)) for layer in (key, value))
        pooled = graph.linear(graph.attend("probes", keys, values, "penalty"), merge)
        widen = widen.after(_Rotation(np.eye(1), np.eye(width)), wide_norm)
        graph.compile(["patches", "probes", "penalty"], graph.perceptron(pooled, widen, narrow))

    def masked_class_tokens(self, pixels: np.ndarray, hidden: BoolArray) -> FloatArray:
        """Unit vectors of shape (1 + len(hidden), width) for (side, side, 3) bytes: the plain
        one, then one for each row of ``hidden``, which marks the patches left out of the pooling.
        """
        vectors = self._graph.run(
            patches=_patches(pixels, self.patch),
            probes=np.tile(self._probe, (1, 1 + len(hidden), 1)),
            penalty=np.float32(-1e4) * np.pad(hidden, ((1, 0), (0, 0)))[None, None],
        )
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


class SiglipText:
    """The text half of Hugging Face's ``SiglipModel``, after its table of tokens."""

    def __init__(self, tensors: Tensors) -> None:
        self._positions = tensors("text_model.embeddings.position_embedding.weight")
        self._graph = graph = _Graph(self._positions.shape[1], "FastGelu", exact=True)
        tokens = _siglip_encoder(graph, tensors, "text", "tokens")
        head = _Linear.stored(tensors, "text_model.head")
        head = head.after(_FLAT, _Linear.stored(tensors, "text_model.final_layer_norm"))
        last = graph.op("Gather", tokens, np.array([-1], np.int64), axis=1)
        graph.compile(["tokens"], graph.linear(last, head))

    def vector(self, tokens: FloatArray) -> FloatArray:
        """A unit vector of shape (width,), for a padded text's rows of the table of tokens."""
        [vector] = self._graph.run(tokens=_FLAT(tokens + self._positions)[None].astype(np.float32))
        return vector / np.linalg.norm(vector)


class _Graph:
    """Until it is compiled, each method adds nodes, and returns the name of their result."""

    def __init__(self, width: int, activation: str, exact: bool) -> None:
        self._width, self._activation, self._exact = width, activation, exact
        self._nodes: list[Any] = []
        self._constants: list[TensorProto] = []
        # Given to each run as inputs, since the runtime would keep copies of constants.
        self._weights: dict[str, FloatArray] = {}

    def op(self, kind: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{kind}{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def norm(self, rows: str) -> str:
        return self.op("LayerNormalization", rows, np.ones(self._width), epsilon=1e-6)

    def attend(self, queries: str, keys: str, values: str, penalty: str = "") -> str:
        inputs = queries, keys, values, "", "", penalty
        heads = self._width // HEAD_WIDTH
        return self.op("MultiHeadAttention", *inputs, num_heads=heads, domain=_RUNTIME)

    def linear(self, rows: str, layer: _Linear) -> str:
        name = f"weight{len(self._weights)}"
        self._weights[name] = np.ascontiguousarray(layer.weight, np.float32)
        return self.op("Add", self.op("MatMul", rows, name), layer.bias)

    def quick(self, rows: str, layer: _Linear) -> str:
        """A linear layer in 8 bits, unless the graph is exact."""
        if self._exact:
            return self.linear(rows, layer)
        inputs = rows, *_eight_bit(layer.weight), "", layer.bias
        return self.op("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)

    def finish(self, rows: str, attended: str, block: _Block, quick: bool = False) -> str:
        """The rest of a block, after its attention."""
        rows = self.op("Add", rows, (self.quick if quick else self.linear)(attended, block.merge))
        return self.perceptron(rows, block.widen, block.narrow, quick)

    def perceptron(self, rows: str, widen: _Linear, narrow: _Linear, quick: bool = False) -> str:
        wide = (self.quick if quick else self.linear)(self.norm(rows), widen)
        wide = self.op(self._activation, wide, domain=_RUNTIME)
        if self._exact or not quick:
            return self.op("Add", rows, self.linear(wide, narrow))
        scales = self.op("Max", self.op("ReduceMax", wide, axes=[-1]), _LEAST_GELU)
        inputs = self.op("Div", wide, scales), *_eight_bit(narrow.weight)
        product = self.op("DynamicQuantizeMatMul", *inputs, domain=_RUNTIME)
        return self.op("Add", rows, self.op("Add", self.op("Mul", product, scales), narrow.bias))

    def compile(self, names: list[str], result: str) -> None:
        *inputs, output = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
            for name in (*names, *self._weights, result)
        )
        model = helper.make_model(
            helper.make_graph(self._nodes, "transformer", inputs, [output], self._constants),
            ir_version=8,
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
        )
        self._nodes, self._constants = [], []
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, providers=["CPUExecutionProvider"]
        )

    def run(self, **inputs: FloatArray) -> FloatArray:
        (result,) = self._session.run(None, self._weights | inputs)
        return result[0]

    def _constant(self, array: np.ndarray) -> str:
        array = array.astype(np.float32) if array.dtype == float else array
        self._constants.append(numpy_helper.from_array(array, f"constant{len(self._constants)}"))
        return self._constants[-1].name


def _siglip_encoder(graph: _Graph, tensors: Tensors, half: str, rows: str) -> str:
    """Adds the blocks, and the last norm without its gain and shift. The stream is rotated."""
    names = [f"self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
    names += ["mlp.fc1", "mlp.fc2", "layer_norm1", "layer_norm2"]
    heads = _Rotation(np.eye(len(_FLAT.outer)), _FLAT.inner)
    for index in range(DEPTH):
        prefix = f"{half}_model.encoder.layers.{index}."
        block = _fold([_Linear.stored(tensors, prefix + name) for name in names], _FLAT, heads)
        normal = graph.norm(rows)
        attended = graph.attend(*(graph.quick(normal, layer) for layer in block[:3]))
        # In 8 bits, the first perceptron alone would cause nine tenths of the error.
        rows = graph.finish(rows, attended, block, quick=index > 0)
    return graph.norm(rows)


def _fold(
    layers: list[_Linear],
    stream: _Rotation,
    heads: _Rotation,
    attention_scale: FloatArray | float = 1.0,
    perceptron_scale: FloatArray | float = 1.0,
) -> _Block:
    """A block for a rotated stream, from its six layers and its two norms."""
    query, key, value, merge, widen, narrow, first_norm, second_norm = layers
    return _Block(
        query.after(stream, first_norm),
        key.after(stream, first_norm),
        value.after(stream, first_norm).before(heads),
        merge.after(heads).before(stream, attention_scale),
        widen.after(stream, second_norm),
        narrow.before(stream, perceptron_scale),
    )


def _patches(pixels: np.ndarray, side: int) -> FloatArray:
    grid = len(pixels) // side
    patches = pixels.reshape(grid, side, grid, -1).swapaxes(1, 2)
    return patches.reshape(1, grid**2, -1).astype(np.float32)


def _random_rotation(width: int) -> FloatArray:
    """A fixed, dense orthogonal matrix that keeps (1, …, 1)."""
    normal = np.random.default_rng(0).normal(size=(2, width, width))
    normal[..., 0] = 1
    first, second = np.linalg.qr(normal).Q
    return first @ second.T


def _flat_rotation(*sizes: int) -> FloatArray:
    """A product of reflections through (1, …, 1). Of size 4, all the entries are ±½."""
    return reduce(np.kron, [2 / size - np.eye(size) for size in sizes])


# SigLIP 2 is twice as wide as DINOv2: two small factors take a tenth of the time to fold in.
_FLAT = _Rotation(_flat_rotation(3, 4), _flat_rotation(4, 4, 4))


def _eight_bit(weight: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """Whole numbers from −127 to 127, and each column's scale.

    An x86 processor without VNNI adds neighbouring products in 16 bits, so each pair's sum is
    kept as small.
    """
    pairs = weight[0::2] + weight[1::2]
    scales = np.maximum(np.abs(weight).max(axis=0), np.abs(pairs).max(axis=0)) / 127
    return np.rint(weight / scales).astype(np.int8), scales.astype(np.float32)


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
    return resampled.reshape(grid**2, -1)
