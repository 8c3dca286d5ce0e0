"""Triton on kernelgate's GPUs.

Triton still binds the arguments and compiles. Only its driver, which loads and launches, is replaced:

| Module | Job |
|---|---|
| `gpu` | What a GPU must offer, and a launch as data. |
| `arguments` | From a call's arguments to a kernel's parameters. |
| `driver` | Triton's driver, over such a GPU. |
| `cuda` | The GPU of a host step: CUDA's driver API, or the stand-in for it. |
| `pool` | Device memory for such a step. |
| `direct` | The GPU of `--kernelgate-emulate`, for tensors in the host's memory. |
| `poison` | How that GPU knows unwritten memory. |
| `marks` | Whether such a tensor passes for the host's or the device's. |
| `trials` | An autotuner's trials on that GPU, kept apart. |
| `failures` | Errors of kernels that a host step caught. |
| `autotune` | Autotuning with no clock. |

Only `driver` and `autotune` import Triton.
"""
