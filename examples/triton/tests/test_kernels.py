"""An op for each kernel. Each calls the launcher that the project ships."""

import kernelgate as kg
import numpy as np
from kernels.attention import attention
from kernels.layer_norm import layer_norm
from kernels.matmul import matmul
from kernels.softmax import softmax

BUDGET = kg.Budget.percent(3.0)
EPS = 1e-5


def softmax_of(scores):
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


@kg.op(
    name="softmax", check="rows=7 cols=33,1024", fuzz="rows=1..=9 cols=1..=300", perf={"rows=4096 cols=1024": BUDGET}
)
def softmax_op(case):
    shape = [case.size("rows"), case.size("cols")]
    x = case.input("x", shape, "f32", kg.Fill.uniform(-8, 8))
    y = case.output("y", shape, "f32")
    case.host(lambda gpu: softmax(gpu[x], gpu[y]))
    case.reference(lambda host: host.expect(y, softmax_of(host[x])))


@kg.op(name="layer_norm", check="rows=5 cols=100,768", perf={"rows=4096 cols=2048": BUDGET})
def layer_norm_op(case):
    rows, cols = case.size("rows"), case.size("cols")
    x = case.input("x", [rows, cols], "bf16", kg.Fill.normal(1, 2))
    weight, bias = (case.input(name, [cols], "bf16", kg.Fill.uniform(-1, 1)) for name in ["weight", "bias"])
    y = case.output("y", [rows, cols], "bf16")
    case.host(lambda gpu: layer_norm(gpu[x], gpu[weight], gpu[bias], gpu[y], EPS))

    @case.reference
    def normalise(host):
        centred = host[x] - host[x].mean(axis=1, keepdims=True)
        host.expect(y, centred / np.sqrt(centred.var(axis=1, keepdims=True) + EPS) * host[weight] + host[bias])


@kg.op(name="matmul", check="m=130 n=144 k=80", perf={"m=2048 n=2048 k=2048": BUDGET})
def matmul_op(case):
    m, n, k = case.size("m"), case.size("n"), case.size("k")
    a = case.input("a", [m, k], "f16", kg.Fill.uniform(-1, 1))
    b = case.input("b", [k, n], "f16", kg.Fill.uniform(-1, 1))
    c = case.output("c", [m, n], "f16")
    case.host(lambda gpu: matmul(gpu[a], gpu[b], gpu[c]))
    case.reference(lambda host: host.expect(c, host[a] @ host[b]))


@kg.op(name="attention", check="heads=2 tokens=5,150", perf={"heads=16 tokens=1024": BUDGET})
def attention_op(case):
    tokens, dim = case.size("tokens"), 64
    shape = [case.size("heads"), tokens, dim]
    q, k, v = (case.input(name, shape, "f16", kg.Fill.normal(0, 1)) for name in "qkv")
    out = case.output("out", shape, "f16")
    case.host(lambda gpu: attention(gpu[q], gpu[k], gpu[v], gpu[out]))
    # The kernel rounds its weights to f16 for the second product.
    case.tolerance(out, kg.Tolerance.absolute_relative(1e-3, 1e-3))

    @case.reference
    def attend(host):
        scores = host[q] @ host[k].transpose(0, 2, 1) / np.sqrt(dim)
        host.expect(out, softmax_of(np.where(np.tri(tokens, dtype=bool), scores, -np.inf)) @ host[v])
