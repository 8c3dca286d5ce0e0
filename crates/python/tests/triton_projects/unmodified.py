"""Tests as a project writes them for a GPU. `test_emulate.py` runs them, and knows which must fail."""

import copy
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import triton
import triton.language as tl
from torch.utils.checkpoint import checkpoint
from triton.tools.tensor_descriptor import TensorDescriptor

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="it needs a GPU")
DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def accumulate(x, y, n, scale, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, mask=at < n)  # overread
    tl.store(y + at, tl.load(y + at, mask=at < n) + scale * values, mask=at < n)  # unwritten


def scaled(x, scale, make=torch.zeros, extra=0):
    assert x.is_cuda and x.device == DEVICE
    y = make(x.numel() + extra, device="cuda")
    accumulate[(triton.cdiv(y.numel(), 128),)](x, y, y.numel(), scale, BLOCK=128)  # launch
    return y


class Triple(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return scaled(x, 3.0)

    @staticmethod
    def backward(ctx, grad):
        return scaled(grad.contiguous(), 3.0)


@torch.library.custom_op("unmodified::triple", mutates_args=(), device_types="cuda")
def triple(x: torch.Tensor) -> torch.Tensor:
    return scaled(x, 3.0)


def test_autograd():
    layer = torch.nn.Linear(5, 100).cuda()
    x = torch.randn(5, device=DEVICE, requires_grad=True)
    Triple.apply(layer(x)).sum().backward()
    torch.testing.assert_close(x.grad, 3 * layer.weight.sum(0))


def test_custom_operator():
    x = torch.randn(100, device="cuda:0", generator=torch.Generator(device="cuda").manual_seed(1))
    torch.testing.assert_close(triple(x), 3 * x)


def test_a_move_is_a_copy():
    array = np.ones(100, np.float32)
    host = torch.from_numpy(array)
    for y in [host.cuda(), host.to("cuda"), torch.as_tensor(array, device="cuda")]:
        before = y.cpu()
        accumulate[(1,)](y, y, 100, 1.0, BLOCK=128)
        assert (y.sum().item(), before.sum().item(), array.sum()) == (200, 100, 100)
        assert y.is_cuda and not before.is_cuda and not (host + 1).is_cuda


def test_cpu_tensors_as_for_the_interpreter():
    x, y = torch.ones(100), torch.zeros(100)
    accumulate[(1,)](x, y, 100, 2.0, BLOCK=128)
    assert y.tolist() == [2.0] * 100

    class Weigh(torch.autograd.Function):
        forward = staticmethod(lambda ctx, leaf: leaf * x)

        @staticmethod
        def backward(ctx, grad):
            total = torch.zeros(100, device=grad.device)
            accumulate[(1,)](x, total, 100, 1.0, BLOCK=128)
            return total * grad

    leaf = torch.ones(100, requires_grad=True)
    (Weigh.apply(leaf) * 2).mean().backward()
    torch.testing.assert_close(leaf.grad, x / 50)


def test_queries():
    assert torch.cuda.get_device_capability() == (9, 0)
    assert torch.cuda.get_device_properties(DEVICE).multi_processor_count == 132
    with torch.cuda.device(DEVICE), torch.cuda.stream(torch.cuda.Stream()), torch.autocast("cuda", torch.bfloat16):
        assert (torch.ones(2, 2, device=0) @ torch.ones(2, 2, device=0)).dtype == torch.bfloat16
    torch.cuda.synchronize()


def test_empty_that_pytorch_fills():
    y = scaled(torch.ones(100, device="cuda"), 2.0, make=lambda n, device: torch.empty(n, device=device).fill_(1))
    assert y.tolist() == [3.0] * 100


@triton.jit
def gather(table, source, y):
    at = tl.arange(0, 16)
    first = tl.make_tensor_descriptor(tl.load(table).to(tl.pointer_type(tl.float32)), [16], [1], [16]).load([0])
    tl.store(y + at, first + source.load([0, 16]).reshape(16))


def test_a_table_of_pointers_and_a_descriptor():
    x, y = torch.randn(2, 32, device="cuda"), torch.empty(16, device="cuda")
    other = torch.randn(16, device="cuda")
    triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device="cuda"))
    gather[(1,)](torch.tensor([other.data_ptr()], device="cuda"), TensorDescriptor.from_tensor(x, [1, 16]), y)
    torch.testing.assert_close(y, other + x[0, 16:])


def test_half_precision_sums_are_as_accurate_as_on_a_gpu():
    bias = torch.zeros(8, device="cuda", dtype=torch.float16, requires_grad=True)
    x = torch.randn(5000, 8, device="cuda").half()
    torch.nn.functional.layer_norm(x, (8,), torch.ones_like(bias), bias).sum().backward()
    assert bias.grad.tolist() == [5000] * 8


def test_a_product_of_another_type():
    a = torch.full((2, 2), 300.0, device="cuda", dtype=torch.float16)
    assert torch.mm(a, a, out_dtype=torch.float32).tolist() == [[180000] * 2] * 2


def test_a_default_device_and_a_thread():
    def twice():
        with torch.device("cuda"):
            return scaled(torch.ones(100), 2.0)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(twice).result().tolist() == [2.0] * 100


def test_a_saved_tensor_and_a_checkpoint(tmp_path):
    torch.save(torch.ones(100), tmp_path / "x")
    x = torch.load(tmp_path / "x", map_location="cuda").requires_grad_()
    checkpoint(lambda x: Triple.apply(x * x), x, use_reentrant=False).sum().backward()
    assert x.grad.tolist() == [6.0] * 100


def test_a_device_is_kept(tmp_path):
    x = torch.ones(3, device="cuda")
    torch.save([x, x.cpu()], tmp_path / "x")
    assert [it.is_cuda for it in torch.load(tmp_path / "x")] == [True, False]
    assert torch.ones(3).type_as(x).is_cuda and torch.Generator("cuda").device.type == "cuda"
    assert not torch.accelerator.current_stream().is_capturing()


def test_timing():
    triton.testing.do_bench(lambda: None)


def test_overread():
    scaled(torch.ones(99, device="cuda"), 2.0, extra=1)


def test_swallowed_overread():
    with pytest.raises(BaseException):  # noqa: B017
        scaled(torch.ones(99, device="cuda"), 2.0, extra=1)
    pytest.skip("and a skip hides nothing")


def test_unwritten():
    scaled(torch.ones(100, device="cuda"), 2.0, make=torch.empty)


def test_partly_unwritten():
    def nearly_zeros(n, device):
        y = torch.empty(n, device=device)
        y[:-1] = 0
        return y

    scaled(torch.ones(100, device="cuda"), 2.0, make=nearly_zeros)


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 128})], key=[])
@triton.jit
def unmasked(y, BLOCK: tl.constexpr):
    tl.store(y + tl.arange(0, BLOCK), 1.0)


def test_second_configuration():
    unmasked[(1,)](torch.empty(64, device="cuda"))


def test_a_configuration_that_covers_half():
    for blocks in [[64, 128], [128, 64]]:
        tuned = triton.autotune([triton.Config({"BLOCK": block}) for block in blocks], key=[])(unmasked.fn)
        y = torch.empty(128, device="cuda")
        tuned[(1,)](y)
        assert np.isnan(y.tolist()).tolist() == [False] * 64 + [True] * 64
        assert np.nansum(y.tolist()) == 64 and tuned.best_config.kwargs["BLOCK"] == np.nansum(y.tolist())


def test_tuning_changes_what_is_not_restored():
    configurations = [triton.Config({"BLOCK": block}) for block in [128, 256]]
    for options, wanted in [({}, 2), ({"restore_value": ["y"]}, 1), ({"reset_to_zero": ["y"]}, 1)]:
        x, y = torch.ones(100, device="cuda"), torch.zeros(100, device="cuda")
        triton.autotune(configurations, key=[], **options)(accumulate)[(1,)](x, y, 100, 1.0)
        assert y.tolist() == [wanted] * 100


UNWRITTEN = {
    "moved": lambda: torch.empty(100).to("cuda"),
    "cast": lambda: torch.empty(100, dtype=torch.half).cuda().float(),
    "cloned": lambda: torch.empty(100, device="cuda").clone(),
    "resized": lambda: torch.ones(99, device="cuda").resize_(100),
    "computed": lambda: torch.empty(100, dtype=torch.int32, device="cuda") * 2.0,  # computed
    "clamped": lambda: torch.empty(100, device="cuda").nan_to_num_().clamp_(0, 1),
    "new": lambda: torch.ones(1, device="cuda").new(100),
    "copied": lambda: copy.deepcopy(torch.empty(100, device="cuda")),
}


@pytest.mark.parametrize("how", UNWRITTEN)
def test_still_unwritten(how):
    scaled(UNWRITTEN[how](), 2.0)


def all_but_last(dtype=torch.float32):
    y = torch.empty(100, dtype=dtype, device="cuda")  # all but last
    y[:99] = 1
    return y


class Forgetful(Triple):
    @staticmethod
    def backward(ctx, grad):
        return all_but_last()


def gradient():
    x = torch.ones(100, device="cuda", requires_grad=True)
    Forgetful.apply(x * 2).sum().backward()
    return x.grad


# Each is true of a NaN, or of the integer that stands for one.
HIDING = {
    "compared": lambda: not ((all_but_last() - 1).abs() > 1e-5).any(),  # compared
    "one_byte": lambda: all_but_last(torch.int8).bool().all(),
    "as_a_list": lambda: not any((all_but_last() > 2).tolist()),
    "as_a_shape": lambda: len(all_but_last().nonzero()) == 100,
    "on_both_sides": lambda: (all_but_last(torch.int32) - all_but_last(torch.int32)).sum() == 0,
    "in_inference": torch.inference_mode()(lambda: all_but_last(torch.int32).to(torch.int64).sum().item()),
    "gathered": lambda: all_but_last(torch.int32)[torch.tensor([0, 99])].sum().item(),
    "scattered": lambda: all_but_last(torch.int32).index_fill_(0, torch.tensor([98]), 1).sum().item(),
    "accumulated": lambda: all_but_last().index_put_([torch.tensor([99])], torch.ones(1), accumulate=True).sum().item(),
    "in_a_gradient": lambda: not (gradient() > 3).any(),
}


@pytest.mark.parametrize("how", HIDING)
def test_hidden(how):
    assert HIDING[how]()


def test_unwritten_memory_that_is_dropped():
    y, is_kept = all_but_last(), torch.arange(100, device="cuda") < 99
    for kept in [torch.where(is_kept, y, 0), y.nan_to_num() * is_kept, y.clone().masked_fill_(~is_kept, 0)]:
        assert scaled(kept, 2.0).sum() == 198
    assert (y * 2)[:99].sum() == (6 // all_but_last(torch.int32))[:99].sum() / 3 == 198
    assert torch.addmv(y, torch.ones(100, 2, device="cuda"), y[:2], beta=0).sum() == 200
    assert "nan" in repr(y) and torch.ones_like(y).sum() == torch.add(is_kept, ~is_kept, out=y).sum() == 100
    with pytest.raises(RuntimeError, match="must match the size"):
        all_but_last() + torch.ones(3, device="cuda")


def test_padding_does_not_spread_by_rounding():
    for dtype in [torch.float32, torch.float64]:
        x, y = torch.linspace(-9, 9, 7000, dtype=dtype).view(-1, 7), torch.empty(1000, 8, dtype=dtype)
        y[:, :7] = x
        torch.testing.assert_close((y.sin() + y.cos())[:, :7], x.sin() + x.cos())


def test_statistics_are_updated_once():
    norm = torch.nn.BatchNorm1d(50, momentum=0.5, device="cuda")
    norm(all_but_last().view(2, 50))
    assert norm.running_mean[:49].tolist() == [0.5] * 49


def test_a_packed_sequence():
    packed = torch.nn.utils.rnn.pack_padded_sequence(all_but_last().view(50, 2), [50, 49])
    assert packed.data.is_cuda and packed.batch_sizes.is_cpu and packed.data.sum() == 99


def test_a_cache_is_written_and_read_by_index():
    cache, slots = torch.empty(2, 9, 4, dtype=torch.half, device="cuda")[1], torch.tensor([7, 2], device="cuda")
    cache[slots] = torch.ones(4, dtype=torch.half, device="cuda")
    cache.index_copy_(0, slots + 1, 2 * cache[slots]).scatter_(0, slots[:, None].expand(2, 4) - 1, 3)
    assert cache[1:4].sum() == cache.index_select(0, torch.arange(6, 9, device="cuda")).sum() == 24


def test_the_poisons_own_bits_may_be_written():
    halves, small = torch.empty(100, dtype=torch.half, device="cuda"), all_but_last(torch.int8)
    halves.view(torch.int16)[:99] = -91
    halves[99] = 0
    small[torch.tensor([99])] = -1
    host = torch.empty(100)
    host.numpy()[:] = 1
    assert scaled(halves, 2.0).isnan().sum() == 99 and scaled(small, 1.0).sum() == 98 and host.sum() == 100


def test_two_devices_are_refused_as_on_a_gpu():
    x, host = torch.ones(100, device="cuda") * 1, torch.zeros(100, requires_grad=True)
    with pytest.raises(ValueError, match="`y` is a cpu tensor"):
        accumulate[(1,)](x, host, 100, 1.0, BLOCK=128)
    with pytest.raises(RuntimeError, match="on the same device"):
        x + host
    accumulate[(1,)](x, torch.zeros(100, pin_memory=True), 100, 1.0, BLOCK=128)
    Triple.apply(host.cuda() + x * torch.tensor(2.0)).cpu().backward(torch.ones(100))
    assert torch.equal(host.grad, torch.full([100], 3.0))


def test_the_old_classes_of_tensors():
    x = torch.cuda.FloatTensor([1, 2])
    assert x.type() == "torch.cuda.FloatTensor" and torch.cuda.LongTensor(2, 3).zero_().shape == (2, 3)
    assert isinstance(x.cpu().type(torch.cuda.HalfTensor), torch.cuda.HalfTensor) and x.type(torch.FloatTensor).is_cpu


@triton.jit
def add_one(x, y):
    tl.store(y, tl.load(x) + 1)


def test_an_unwritten_value_that_changes_nothing():
    add_one[(1,)](torch.empty(3, dtype=torch.int8, device="cuda"), torch.zeros(3, dtype=torch.int8, device="cuda"))


@triton.jit
def last_wins(winner):
    tl.store(winner, tl.program_id(0))


def test_race():
    last_wins[(2,)](torch.zeros(1, dtype=torch.int32, device="cuda"))
