"""PyTorch on kernelgate's GPUs.

| Module | Job |
|---|---|
| `accumulation` | Sums of 16-bit floats, as accurate as on a GPU. |
| `as_cuda` | Tensors of the CPU that pass for CUDA's. |
| `cuda_api` | `torch.cuda`, answered from an emulated GPU. |
| `unwritten` | Under `--kernelgate-emulate`: `torch.empty` is poisoned. |
| `propagation` | There: so is what an operator computes from it. |
| `on_stand_in` | In a host step with no GPU: tensors whose data lies on the stand-in for CUDA. |
| `dependence` | For both: which results of an operator depend on unwritten memory. |
| `on_gpu` | In a host step on a GPU: real tensors over a case's buffers. |

Each imports PyTorch, so none is imported until the user's code has.
"""
