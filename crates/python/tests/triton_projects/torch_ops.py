"""Ops over wrappers that allocate with PyTorch. `test_triton.py` runs them, and knows which must fail."""

import copy
import pickle

import kernelgate as kg
import torch
import triton
import triton.language as tl

assert torch.cuda.get_device_properties().multi_processor_count == 132
COST = {"n=100": kg.Budget.percent(1)}


@triton.jit
def accumulate(x, y, n):
    at = tl.arange(0, 128)
    tl.store(y + at, tl.load(y + at, mask=at < n) + 2 * tl.load(x + at, mask=at < n), mask=at < n)


def doubled(x, make=torch.zeros_like):
    assert x.is_cuda and x.dtype == torch.float32 and torch.cuda.get_device_capability(x.device) == (9, 0)
    y = make(x)  # allocation
    accumulate[(1,)](x.view(-1), y, x.numel())
    return y


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return doubled(x)

    @staticmethod
    def backward(ctx, grad):
        return doubled(grad.contiguous())


def describe(case, function):
    n = case.size("n")
    x, y = case.input("x", [n], "f32", kg.Fill.uniform(1, 2)), case.output("y", [n], "f32")
    case.host(lambda gpu: gpu[y].copy_(function(gpu[x])))
    case.reference(lambda host: host.expect(y, 2 * host.tensor(x)))


@kg.op(check="n=100", cost=COST)
def wrapper(case):
    describe(case, doubled)


@kg.op(check="n=100")
def unwritten(case):
    describe(case, lambda x: doubled(x, make=torch.empty_like))


def nearly_zeros(x):
    y = torch.empty(x.shape).cuda()  # moved
    y[:-1] = 0
    return y


@kg.op(check="n=100")
def partly_unwritten(case):
    describe(case, lambda x: doubled(x, make=nearly_zeros))


MOVED = f"test_torch_ops.py:{nearly_zeros.__code__.co_firstlineno + 1}"


@kg.op(check="n=100", waive=kg.Waiver.uninitialised().on(MOVED).because("as the fault offers"))
def waived(case):
    def after_a_fault(x):
        doubled(x, make=nearly_zeros)
        return doubled(x)

    describe(case, after_a_fault)


@kg.op(check="n=100")
def pytorch_reads_unwritten(case):
    describe(case, lambda x: doubled(x) + (nearly_zeros(x) > 0).any())


@kg.op(check="n=100")
def unwritten_padding(case):
    def padded(x):
        y = doubled(x).clone().resize_(128)
        return torch.where(torch.arange(128, device="cuda") < 100, y * 1, 0).cumsum(0)[:100] * 0 + y[:100]

    describe(case, padded)


@kg.op(check="n=100")
def unwritten_times_zero(case):
    describe(case, lambda x: doubled(x) + torch.empty_like(x).copy_(nearly_zeros(x).nan_to_num_()).clone() * 0)


@kg.op(check="n=100")
def unwritten_may_be_nan(case):
    def step(x):
        y = nearly_zeros(x)
        y[:1] = nearly_zeros(x)[-1:].nan_to_num()
        return doubled(x) + y * 0

    describe(case, step)


@kg.op(check="n=100")
def inference(case):
    describe(
        case, torch.inference_mode()(lambda x: doubled(x).to(torch.float64).view(10, 10).T.contiguous().T.reshape(-1))
    )


@kg.op(check="n=100")
def no_kernel(case):
    describe(case, lambda x: 2 * x)


@kg.op(check="n=100", cost=COST)
def gradient(case):
    def of_square(x):
        leaf = x.detach().requires_grad_()
        (Double.apply(leaf) * x).sum().backward()
        assert leaf.grad[0].item() == 2 * x.tolist()[0]
        return leaf.grad

    describe(case, of_square)


@kg.op(check="n=100")
def pickled(case):
    describe(case, lambda x: pickle.loads(pickle.dumps(copy.deepcopy(doubled(x)))))
