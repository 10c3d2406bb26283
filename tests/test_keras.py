"""Keras files play as Keras itself plays them, or are refused."""

import io
import json
import os
import random
import zipfile

import h5py
import numpy as np
import onnxruntime
import pytest

from arena.core.errors import LoaderNeededError
from arena.importers.formats import hdf5
from arena.importers.formats.saved_models import KerasArchive
from arena.importers.structure.networks.keras import from_archive, from_hdf5

pytestmark = [pytest.mark.xdist_group("libraries"), pytest.mark.filterwarnings("ignore")]

ACTIVATIONS = [
    *("linear", "relu", "leaky_relu", "elu", "selu", "celu", "gelu", "tanh", "sigmoid"),
    *("softplus", "softsign", "mish", "silu", "relu6", "hard_sigmoid", "hard_silu"),
    *("softmax", "log_softmax"),
]
FORMATS = ["channels_last", "channels_first"]
SEEDS = range(100)


@pytest.fixture(scope="module")
def keras():
    os.environ["KERAS_BACKEND"] = "torch"
    return pytest.importorskip("keras")


def read(path):
    if path.suffix == ".h5":
        return from_hdf5(hdf5.load(path.read_bytes()))
    with zipfile.ZipFile(path) as archive:
        weights = hdf5.load(archive.read("model.weights.h5"))
        return from_archive(KerasArchive(json.loads(archive.read("config.json")), weights.datasets))


def outputs_of(stack, inputs):
    session = onnxruntime.InferenceSession(stack.model)
    flat = inputs.reshape(len(inputs), -1).astype(np.float32)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, {"input": flat}), strict=True))


def randomise(model, seed):
    """Move every weight from its initial value, at which many a layer does nothing."""
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        if "variance" in weight.name or weight.name == "gamma":
            weight.assign(rng.uniform(0.5, 2, weight.shape))
        elif weight.name != "count":
            fan_in = np.prod(weight.shape[:-1]) if "kernel" in weight.name else 4
            weight.assign(rng.normal(0, 1.3 / np.sqrt(fan_in), weight.shape))


def any_rank_layers(layers, rng, shape):
    """Makers of a layer, with random settings, for an input of `shape`."""
    axes = range(1, len(shape) + 1)
    some_axes = sorted(rng.sample(axes, rng.randint(1, len(shape))))
    statistics = [rng.uniform(0.5, 2) for _ in range(shape[-1])]
    affine = {"center": rng.random() < 0.7, "scale": rng.random() < 0.7, "epsilon": 0.1}
    return [
        lambda: layers.Dense(rng.randint(2, 5), rng.choice(ACTIVATIONS), rng.random() < 0.7),
        lambda: layers.Dense(4, layers.LeakyReLU(0.1)),
        lambda: layers.Activation(rng.choice(ACTIVATIONS)),
        lambda: layers.ReLU(rng.choice([None, 0.9]), rng.choice([0, 0.3]), rng.choice([0, 0.21])),
        lambda: layers.LeakyReLU(rng.random()),
        lambda: layers.ELU(rng.random()),
        lambda: layers.PReLU(shared_axes=rng.choice([None, some_axes])),
        lambda: layers.Softmax(rng.choice(axes)),
        lambda: layers.BatchNormalization(rng.choice([-1, *axes]), **affine),
        lambda: layers.LayerNormalization(some_axes, **affine),
        lambda: layers.Normalization(rng.choice([None, some_axes])),
        lambda: layers.Normalization(mean=statistics, variance=statistics[::-1]),
        lambda: layers.Rescaling(rng.uniform(-2, 2), rng.random()),
        lambda: layers.Permute(rng.sample(axes, len(shape))),
        lambda: layers.Reshape((-1, *shape[:0:-1])),
        lambda: layers.Dropout(0.5),
    ]


def spatial_layers(layers, rng, shape):
    """Makers of a layer, with random settings, for an input of `shape` with channels."""
    rank = len(shape) - 1
    form = {"data_format": rng.choice(FORMATS)}
    last = form["data_format"] == "channels_last"
    channels = shape[-1] if last else shape[0]
    sizes = shape[:-1] if last else shape[1:]
    window = [rng.randint(1, min(size, 3)) for size in sizes]
    moves = {"strides": rng.randint(1, 2), "padding": rng.choice(["same", "valid"]), **form}
    dilated = {"dilation_rate": 2, "padding": "same", **form}
    conv = rng.choice([moves, moves, dilated]) | {"activation": rng.choice(ACTIVATIONS)}
    margins = [(rng.randint(0, 2), rng.randint(0, 1)) for _ in sizes]

    def layer(kind):
        return getattr(layers, f"{kind}{rank}D")

    return [
        lambda: layer("Conv")(3, window, use_bias=rng.random() < 0.7, **conv),
        lambda: layer("Conv")(2 * channels, window, groups=channels, **conv),
        lambda: layer("DepthwiseConv")(window, depth_multiplier=2, **conv),
        lambda: layer("SeparableConv")(3, window, depth_multiplier=2, **conv),
        lambda: layer("MaxPooling")(window, **moves),
        lambda: layer("AveragePooling")(window, **moves),
        lambda: layer("GlobalMaxPooling")(keepdims=rng.random() < 0.5, **form),
        lambda: layer("GlobalAveragePooling")(keepdims=rng.random() < 0.5, **form),
        lambda: layer("ZeroPadding")(margins if rank == 2 else margins[0], **form),
    ]


def random_layer(layers, rng, shape):
    if len(shape) in (2, 3) and rng.random() < 0.5:
        return rng.choice(spatial_layers(layers, rng, shape))()
    return rng.choice(any_rank_layers(layers, rng, shape))()


def random_chain(keras, rng, shape, length):
    chain = keras.Sequential([keras.Input(shape)])
    for _ in range(length):
        chain.add(random_layer(keras.layers, rng, shape))
        shape = chain.output_shape[1:]
    return chain


def random_block(keras, rng, x):
    """`x` after a layer, a nested model, or branches that may share a layer or a model."""
    layers = keras.layers
    shape = x.shape[1:]
    kind = rng.choice(["layer", "layer", "chain", "residual", "shared"])
    if kind == "layer":
        return random_layer(layers, rng, shape)(x)
    if kind == "chain":
        return random_chain(keras, rng, shape, 2)(x)
    branch = layers.Dense(shape[-1], "tanh")
    if kind == "residual":
        return rng.choice([x + branch(x), layers.Subtract()([branch(x), x])])
    inner = keras.Input(shape)
    branch = rng.choice([branch, keras.Model(inner, branch(inner)), keras.Sequential([branch])])
    once = branch(x)
    merges = [layers.Add, layers.Multiply, layers.Average, layers.Maximum, layers.Minimum]
    merge = rng.choice([rng.choice(merges)(), layers.Concatenate(rng.randint(1, len(shape)))])
    return merge([branch(once), x, once])


def random_model(keras, rng):
    """A random model with seven actions, and the names of its outputs in order."""
    layers = keras.layers
    shape = rng.choice([(42,), (6, 7), (6, 7, 2), (2, 6, 7), (3, 3, 3)])
    flatten = layers.Flatten(rng.choice(FORMATS))
    if rng.random() < 0.3:
        model = random_chain(keras, rng, shape, 4)
        model.add(flatten)
        model.add(layers.Dense(7))
        return model, ["policy"]
    embeds = len(shape) < 3 and rng.random() < 0.4
    board = keras.Input(shape, dtype="int32" if embeds else "float32")
    x = layers.Embedding(3, 2)(board) if embeds else board
    for _ in range(3):
        x = random_block(keras, rng, x)
    x = flatten(x)
    heads = {"policy": layers.Dense(7), "value": layers.Dense(1, "tanh")}
    names = rng.choice([["policy"], ["policy", "value"], ["value", "policy"]])
    if rng.random() < 0.3:
        features = keras.Input(x.shape[1:])
        top = keras.Model(features, [heads[name](features) for name in names])
        return keras.Model(board, top(x)), names
    return keras.Model(board, [heads[name](x) for name in names]), names


def assert_plays_as(keras, model, names, path):
    inputs = np.random.default_rng(0).integers(0, 3, (16, *model.inputs[0].shape[1:]))
    results = keras.tree.flatten(model(inputs.astype(np.float32), training=False))
    expected = dict(zip(names, map(keras.ops.convert_to_numpy, results), strict=True))
    found = outputs_of(read(path), inputs)
    assert set(found) == set(names)
    for name in names:
        np.testing.assert_allclose(found[name], expected[name], rtol=1e-3, atol=1e-4)
    ranked = np.sort(expected["policy"])
    clear = ranked[:, -1] - ranked[:, -2] > 1e-4
    assert (found["policy"].argmax(1) == expected["policy"].argmax(1))[clear].all()


def test_random_models_give_the_outputs_of_keras_or_are_refused(keras, tmp_path):
    refusals = []
    for seed in SEEDS:
        model, names = random_model(keras, random.Random(seed))
        randomise(model, seed)
        for suffix in (".keras", ".h5"):
            path = tmp_path / f"{seed}{suffix}"
            model.save(path)
            try:
                assert_plays_as(keras, model, names, path)
            except LoaderNeededError as error:
                refusals.append(f"{path.name}: {error}")
            except AssertionError as error:
                raise AssertionError(f"{path.name} is misread") from error
    assert len(refusals) <= len(SEEDS) // 10, refusals


@pytest.mark.parametrize("data_format", FORMATS)
def test_pooling_sees_the_zeros_of_padding(keras, tmp_path, data_format):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((5, 6, 7)),
            layers.Rescaling(1, -3),
            layers.Cropping2D(((1, 0), (0, 2)), data_format=data_format),
            layers.ZeroPadding2D(1, data_format=data_format),
            layers.MaxPooling2D(2, data_format=data_format),
            layers.Flatten(),
        ]
    )
    model.save(tmp_path / "net.keras")
    assert_plays_as(keras, model, ["policy"], tmp_path / "net.keras")


def quantised(keras, x):
    dense = keras.layers.Dense(9)
    y = dense(x)
    dense.quantize("int8")
    return y


@pytest.mark.parametrize(
    ("make_outputs", "named"),
    [
        (lambda keras, x: keras.layers.Lambda(lambda x: x * 2)(x), "class Lambda"),
        (lambda keras, x: keras.layers.Dense(9, "sparsemax")(x), "sparsemax"),
        (lambda keras, x: keras.layers.Dense(9, dtype="mixed_float16")(x), "mixed_float16"),
        (lambda keras, x: keras.layers.Dropout(0.5)(x, training=True), "argument training"),
        (lambda keras, x: keras.layers.Softmax(axis=0)(x), "across the batch"),
        (lambda keras, x: keras.layers.Embedding(3, 1, mask_zero=True)(x), "mask_zero=True"),
        (lambda keras, x: x * 2, "a constant"),
        (lambda keras, x: [keras.layers.Dense(9)(x), keras.layers.Dense(9)(x)], "widths 9, 9"),
        (quantised, "int8"),
    ],
)
def test_a_refusal_names_its_cause(keras, tmp_path, make_outputs, named):
    x = keras.Input((9,))
    keras.Model(x, make_outputs(keras, x)).save(tmp_path / "net.keras")
    with pytest.raises(LoaderNeededError, match=named):
        read(tmp_path / "net.keras")


def test_weights_alone_give_dense_layers_in_order(keras, tmp_path):
    dense = [keras.layers.Dense(3) for _ in range(12)]
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dropout(0.1), *dense])
    randomise(model, 0)
    model.save_weights(tmp_path / "net.weights.h5")
    found = read(tmp_path / "net.weights.h5")
    for array, expected in zip(found.values(), model.get_weights(), strict=True):
        np.testing.assert_array_equal(array.T, expected)


@pytest.mark.parametrize(
    ("kind", "arguments"), [("Rescaling", [2]), ("Embedding", [9, 9]), ("LeakyReLU", [])]
)
def test_weights_alone_are_refused_with_other_layers(keras, tmp_path, kind, arguments):
    other = getattr(keras.layers, kind)(*arguments)
    model = keras.Sequential([keras.Input((9,)), other, keras.layers.Dense(9)])
    model.save_weights(tmp_path / "net.weights.h5")
    with pytest.raises(LoaderNeededError, match="weights alone"):
        read(tmp_path / "net.weights.h5")


KERNEL = np.array([[1, -2], [0.5, 1]], np.float32)


def keras_2_file(extra_weight=None, **extra_settings):
    """A file as Keras 2 writes it, for inner(inner(x)) - inner(x) with one dense layer inside."""

    def layer(kind, name, calls, **config):
        nodes = [[[*source, 0, {}] for source in call] for call in calls]
        config = {"name": name, **config}
        return {"class_name": kind, "name": name, "config": config, "inbound_nodes": nodes}

    def ends(first, last):
        return {"input_layers": [[first, 0, 0]], "output_layers": [[last, 0, 0]]}

    settings = {"activation": "hard_sigmoid", "use_bias": False, **extra_settings}
    inner = [
        layer("InputLayer", "b", [], batch_input_shape=[None, 2]),
        layer("Dense", "dense", [[("b", 0)]], **settings),
    ]
    outer = [
        layer("InputLayer", "a", [], batch_input_shape=[None, 2]),
        layer("Model", "inner", [[("a", 0)], [("inner", 1)]], layers=inner, **ends("b", "dense")),
        layer("Subtract", "out", [[("inner", 2), ("inner", 1)]]),
    ]
    model = layer("Model", "model", [], layers=outer, **ends("a", "out"))
    data = io.BytesIO()
    with h5py.File(data, "w") as file:
        file.attrs["model_config"] = json.dumps(model)
        file["model_weights/inner/dense/kernel:0"] = KERNEL
        if extra_weight:
            file[f"model_weights/inner/dense/{extra_weight}:0"] = KERNEL
    return hdf5.load(data.getvalue())


def test_keras_2_counts_calls_from_one_and_has_its_own_hard_sigmoid():
    def inner(x):
        return np.clip(0.2 * (x @ KERNEL) + 0.5, 0, 1)

    inputs = np.array([[1, 0], [-1, 2], [0, 1]])
    found = outputs_of(from_hdf5(keras_2_file()), inputs)["policy"]
    np.testing.assert_allclose(found, inner(inner(inputs)) - inner(inputs), atol=1e-6)


def test_an_unused_weight_or_an_unknown_setting_is_refused():
    with pytest.raises(LoaderNeededError, match="kernel_scale"):
        from_hdf5(keras_2_file(extra_weight="kernel_scale"))
    with pytest.raises(LoaderNeededError, match="gain=2"):
        from_hdf5(keras_2_file(gain=2))
