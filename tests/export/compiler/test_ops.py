"""What random networks seldom reach: every value of a function, the largest sums, and files that must be refused."""

import re
import subprocess

import numpy as np
import pytest

from benchmarks.devices.cortex_m.cores import CORES
from benchmarks.devices.cortex_m.firmware import EmulatedBuild
from catalogue.runtime.errors import InputError
from export.compiler import Unsupported, compiled
from export.targets.c.host import HostBuild
from tests.export.compiler import running
from tests.export.compiler.files import NONE
from tests.export.compiler.networks import UNARY, Network
from tests.support import need

PLAIN = {"kernel": (3, 3), "stride": (1, 1), "dilation": (1, 1), "groups": 1}


def on_host(program, sample):
    return [one[0] for one in HostBuild(program).run([one[None] for one in sample])]


def assert_exact(net, sample, folder, outputs=None, cores=()):
    outputs = outputs or net.results[-1:]
    path = net.save(folder / "net.tflite", outputs)
    program, expected = compiled(path), running.reference(path, sample, len(outputs))
    for ours in (on_host(program, sample), *(running.emulated(program, sample, core) for core in cores)):
        for value, got, wanted in zip(outputs, ours, expected, strict=True):
            np.testing.assert_array_equal(got, wanted, f"tensor {value.index}")
    return program


@pytest.mark.parametrize("name", UNARY["int8"])
def test_int8_functions_on_every_value_and_many_scales(name, tmp_path):
    net, sample = Network(0), []
    for scale in np.geomspace(2e-4, 2, 30):
        x = net.input((256,), "int8", scale, int(net.random.integers(-128, 100)))
        sample.append(np.arange(-128, 128).clip(x.zero if name == "RSQRT" else -128).astype(np.int8))
        if name in ("TANH", "LOGISTIC", "RELU6"):
            net.unary(x, name)
        else:
            output = net.result(x.shape, 10 / scale**0.5 if name == "RSQRT" else net.spread(x))
            net.op(name, [x], output, "LeakyRelu" if name == "LEAKY_RELU" else None, alpha=0.2)
    assert_exact(net, sample, tmp_path, net.results)


@pytest.mark.parametrize("name", ["TANH", "LOGISTIC"])
def test_int16_squashing_on_every_value(name, tmp_path):
    net = Network(0, "int16")
    for scale in (2**-12, 2**-11, 3e-5, 7e-4):
        net.squash(net.input((2**16,), "int16", scale), name)
    assert_exact(net, [np.arange(-(2**15), 2**15, dtype=np.int16)] * 4, tmp_path, net.results)


def test_float_functions_over_their_range(tmp_path):
    net, wide = Network(0, "float32"), np.float32([0, np.inf, *np.geomspace(1e-44, 3e38, 398)])
    usual = np.concatenate([np.linspace(-80, 80, 297), [88.5, 100, -100], np.linspace(-0.3, 0.3, 99), [0]]).astype(
        np.float32
    )
    sample = [wide if name in ("SQRT", "RSQRT", "LOG") else usual for name in UNARY["float32"]]
    for name in UNARY["float32"]:
        x = net.start((400,))
        net.op(name, [x], net.like(x), "LeakyRelu" if name == "LEAKY_RELU" else None, alpha=0.2)
    path = net.save(tmp_path / "net.tflite", net.results)
    expected = running.reference(path, sample, len(sample))
    for name, got, wanted in zip(net.ops, on_host(compiled(path), sample), expected, strict=True):
        np.testing.assert_allclose(got, wanted, 3e-6, 2e-7, err_msg=name)


def test_sums_of_every_pair_of_values(tmp_path):
    """Most take the short form; the last, with its far finer output, can't."""
    net, pairs = Network(0), np.indices((256, 256)).reshape(2, -1).astype(np.int8)
    for name in ["ADD", "SUB"] * 4:
        net.binary(net.start((2**16,)), net.start((2**16,)), name)
    coarse = [net.input((2**16,), "int8", 0.5, 9) for _ in range(2)]
    net.op("ADD", coarse, net.tensor((2**16,), "int8", 0.004), "Add")
    code = assert_exact(net, [*pairs] * 9, tmp_path, net.results).sources["model.c"]
    assert 1 <= len(re.findall(r"output\[[^;]*rescale", code)) <= 5


@pytest.mark.parametrize("name", ["RELU", "ABS", "LEAKY_RELU"])
def test_a_functions_factor_to_its_last_bit(name, tmp_path):
    """Only large values tell a factor that was worked out in float64 from one in float32."""
    net = Network(2, "int16")
    for _ in range(8):
        net.unary(net.start((5000,)), name)
    assert_exact(net, net.sample(), tmp_path, net.results)


@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "BATCH_MATMUL"])
def test_a_products_factor_to_its_last_bit(name, tmp_path):
    """Large sums sweep over the points at which an output rounds up."""
    net, sweep, sample = Network(2), np.arange(-128, 128), []
    for scale, weight_scale, factor in net.random.uniform(1, 2, (8, 3)) * [0.01, 0.01, 1e-6]:
        edges = np.rint((np.arange(100, 124) + 0.5) / factor).astype(int)
        output = net.tensor((1, 1, 256, 24), "int8", scale * weight_scale / factor)
        if name == "BATCH_MATMUL":  # it has no bias, so thousands of products make up the edges
            counts, rests = np.divmod(edges, 127 * 127)
            weights = np.vstack([np.ones(24), *np.divmod(rests, 127)[::-1], 127 * (np.arange(8000)[:, None] < counts)])
            x = np.column_stack([sweep, np.ones(256), np.full((256, 8001), 127)])
            inputs = [net.input((1, 1, *x.shape), "int8", scale), net.constant(weights, "int8", scale=weight_scale)]
            net.op(name, inputs, output, "BatchMatMul")
        else:
            x, dense = sweep, name == "FULLY_CONNECTED"
            weights = net.constant(np.ones((24, 1) if dense else (24, 1, 1, 1)), "int8", scale=weight_scale)
            inputs = [
                net.input((1, 1, 256, 1), "int8", scale),
                weights,
                net.constant(edges, scale=scale * weight_scale),
            ]
            net.op(name, inputs, output, *["Conv2D"] * (not dense), strideH=1, strideW=1)
        sample.append(x.astype(np.int8).reshape(net.inputs[-1].shape))
        if name == "BATCH_MATMUL" and len(sample) == 3:
            break
    assert_exact(net, sample, tmp_path, net.results)


def test_softmax_at_many_scales(tmp_path):
    net = Network(0)
    for scale in np.geomspace(1e-3, 4, 12):
        x = net.input((60, net.pick(1, 2, 10, 300)), "int8", scale)
        net.op("SOFTMAX", [x], net.tensor(x.shape, "int8", 2**-8, -128), "Softmax", beta=1.0)
        net.op("SOFTMAX", [x], net.tensor(x.shape, "int16", 2**-16, -32768), "Softmax", beta=1.0)
    assert_exact(net, net.sample(), tmp_path, net.results)


@pytest.mark.parametrize(("pixels", "depth", "weight"), [(3, 516, 127), (3, 517, 127), (1, 9000, -127), (3, 40, -128)])
def test_the_largest_sums(pixels, depth, weight, tmp_path):
    """Two filters share a product while their sums fit in 24 bits. No converter makes -128, which has no room there."""
    net = Network(0)
    weights = net.constant(np.full((6, depth), weight) * [[1], [1], [0], [1], [1], [1]], "int8", scale=1 / depth / 200)
    net.op(
        "FULLY_CONNECTED",
        [net.input((pixels, depth), "int8", 1.0), weights],
        net.tensor((pixels, 6), "int8", 1.0),
        "FullyConnected",
    )
    sample = np.repeat([[-128], [127], [-128]], depth, 1)[:pixels].astype(np.int8)
    assert_exact(net, [sample], tmp_path, cores=["cortex-m4"])


@pytest.mark.parametrize(
    ("shape", "filters", "same", "pooled"),
    [((1, 52, 52, 16), 16, True, False), ((2, 12, 12, 32), 40, False, False), ((1, 57, 57, 12), 12, False, True)],
)
def test_winograd_in_place_and_in_passes(shape, filters, same, pooled, tmp_path):
    net = Network(1)
    passing = net.spare_ram(4 if same else 48_000 if pooled else 28_000)
    x = net.conv(net.start(shape), filters, NONE, **PLAIN, same=same)
    if pooled:
        net.pool(x, "MAX_POOL_2D", kernel=(2, 2), stride=(2, 2), same=False)
    program = assert_exact(net, net.sample(), tmp_path, [passing, net.results[-1]], ["cortex-m4"])
    at_once = int(re.search(r"Winograd's F.*, (\d+) filters at a time", program.sources["model.c"])[1])
    assert (at_once < filters) == (filters == 40)


@pytest.mark.parametrize(("size", "units"), [(513, 3), (1024, 128), (3071, 130)])
def test_a_long_row_takes_little_more_ram_than_itself(size, units, tmp_path):
    net = Network(0)
    net.dense(net.start((1, 1, 1, size)), units)
    assert assert_exact(net, net.sample(), tmp_path, cores=["cortex-m4"]).arena_bytes < size + 1700


def test_ops_that_move_or_make_values(tmp_path):
    net, values = Network(0, "float32"), np.arange(12, dtype=np.float32).reshape(4, 1, 3)
    x = net.start(values.shape)
    rows = net.op("SQUEEZE", [x], net.like(x, (4, 3)))
    made = {
        net.op("EXPAND_DIMS", [rows, net.constant(0)], net.like(x, (1, 4, 3))): values,
        net.op("REVERSE_V2", [x, net.constant([0, 2])], net.like(x)): values[::-1, :, ::-1],
        net.op("BROADCAST_TO", [x, net.constant([4, 2, 3])], net.like(x, (4, 2, 3))): values.repeat(2, 1),
        net.op("TILE", [x, net.constant([2, 3, 1])], net.like(x, (8, 3, 3))): np.tile(values, (2, 3, 1)),
        net.op("MAXIMUM", [x, net.constant(-np.inf, "float32")], net.like(x)): values,
        net.op("ZEROS_LIKE", [x], net.like(x)): 0 * values,
        net.op("FILL", [net.constant([2]), net.constant(7, "float32")], net.like(x, [2])): [7, 7],
        net.op("UNSORTED_SEGMENT_SUM", [rows, net.constant([2, 0, 2, 2]), net.constant(3)], net.like(x, (3, 3))): [
            3,
            4,
            5,
            0,
            0,
            0,
            15,
            18,
            21,
        ],
    }
    program = compiled(net.save(tmp_path / "net.tflite", list(made)))
    for got, wanted in zip(running.sanitized(program, [values], tmp_path), made.values(), strict=True):
        np.testing.assert_array_equal(got, np.ravel(wanted))


def test_gcc_drops_no_layer(tmp_path):
    """GCC 12 can take a function that only loops over the arena for one without effect."""
    net = Network(0)
    x = net.start((1, 6, 5, 8))
    for _ in range(3):
        x = net.dense(net.transpose(net.pad(net.pool(x, kernel=(2, 2), stride=(1, 1)))), 8, flat=False)
    program, sample = compiled(net.save(tmp_path / "net.tflite")), net.sample()
    for flag in ("-O2", "-Os"):
        by_gcc = running.emulated(program, sample, running.gcc_for_cortex_m4(program, tmp_path, flag))
        np.testing.assert_array_equal(by_gcc, running.reference(tmp_path / "net.tflite", sample))


def test_the_code_is_clean_cpp_and_calls_no_library(tmp_path):
    for dtype in ("int8", "float32"):
        net = Network(3, dtype).grow(25)
        running.write(compiled(net.save(tmp_path / "net.tflite", net.ends)), tmp_path)
        flags = [
            need("arm-none-eabi-g++"),
            "-mcpu=cortex-m4",
            "-mfloat-abi=hard",
            *running.STRICT[1:],
            "-ffreestanding",
            "-fno-exceptions",
        ]
        subprocess.run([*flags, "-c", "model.c"], cwd=tmp_path, check=True)
        needed = subprocess.check_output([need("arm-none-eabi-nm"), "-uj", "model.o"], cwd=tmp_path, text=True)
        assert set(needed.split()) <= {"memset", "memcpy"}  # GCC may call these for any code


@pytest.mark.parametrize(
    ("name", "dtype", "second", "reason"),
    [
        ("GELU", "float32", None, "has no GELU op."),
        ("WHILE", "float32", None, "has no WHILE op. Export the .keras file instead"),
        ("EXP", "int8", None, "has no EXP op on int8."),
        ("ADD", "uint8", "uint8", "has no ADD op on uint8."),
        ("MUL", "int8", "float32", "has no MUL op on int8 with float32."),
        ("FULLY_CONNECTED", "float32", "float32", "has no FULLY_CONNECTED op with weights that the model computes."),
        ("ABS", "bool", None, "can't work on bool."),
    ],
)
def test_a_refusal_names_the_op(name, dtype, second, reason, tmp_path):
    net = Network(0)
    inputs = [net.input((4, 4), one, 1.0) for one in (dtype, second) if one]
    net.op(name, inputs, net.like(inputs[0]))
    with pytest.raises(Unsupported, match=re.escape(reason)):
        compiled(net.save(tmp_path / "net.tflite"))


def test_layers_that_share_weights_store_them_once(tmp_path):
    net = Network(0)
    inputs = [net.input((1, 5, 5, 32), "int8", 0.03) for _ in range(6)]
    weights = net.weights(inputs[0], (32, 3, 3, 32))
    for x in inputs:
        net.op("CONV_2D", [x, *weights], net.result((1, 5, 5, 32), 1), "Conv2D", strideH=1, strideW=1)
    program = assert_exact(net, net.sample(), tmp_path, net.results)
    assert EmulatedBuild.of(program, CORES["cortex-m4"]).emulator.flash_bytes < 2 * 32 * 9 * 32


def test_a_long_unrolled_recurrence(tmp_path):
    """It has too many tensors in use at once for the planner's search."""
    net, states = Network(0), []
    x = net.start((250, 8))
    steps = net.op("UNPACK", [x], [net.like(x, [8]) for _ in range(250)], "Unpack", num=250)
    for step in steps:
        states.append(net.op("MAXIMUM", [step, (states or steps)[-1]], net.like(step)))
    net.op("PACK", states, net.like(x), "Pack", valuesCount=250)
    assert assert_exact(net, net.sample(), tmp_path).arena_bytes <= 2 * 250 * 8 + 16


def test_a_huge_tensor_is_refused_at_once(tmp_path):
    net = Network(0)
    net.unary(net.start((2**15, 2**15)), "ABS")
    with pytest.raises(Unsupported, match="the limit is"):
        compiled(net.save(tmp_path / "net.tflite"))


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 8))])
def test_a_damaged_file_gets_a_message_or_safe_code(seed, tmp_path):
    net = Network(seed, ["int8", "float32"][seed % 2]).grow(8)
    path = net.save(tmp_path / "net.tflite", net.ends)
    whole, refusals, differing = np.frombuffer(path.read_bytes(), np.uint8), 0, {}
    sparse = np.flatnonzero(np.convolve(whole == 0, np.ones(8), "same") >= 3)  # tables and shapes, not weights
    original = compiled(path).sources
    for cut in (0, 7, 100, len(whole) // 2, len(whole) - 20):
        path.write_bytes(whole[:cut].tobytes())
        with pytest.raises(InputError, match="net.tflite"):
            compiled(path)
    for _ in range(80):
        damaged = whole.copy()
        damaged[net.random.choice(sparse)] = net.pick(0, 1, 2, 3, 9, 127, 255)
        path.write_bytes(damaged.tobytes())
        try:
            if (program := compiled(path)).sources != original:
                differing[program.sources["model.c"]] = program
        except (InputError, Unsupported):
            refusals += 1
    assert refusals > 10 and (differing or seed)
    for program in list(differing.values())[: 12 if seed else 2]:
        sample = [np.ones(port.size, port.dtype) for port in program.inputs]
        running.sanitized(program, sample, tmp_path, checks="address")
