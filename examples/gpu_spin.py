"""One CUDA thread that spins: nvidia-smi shows 100%, and the GPU does next to nothing.

    pysample record -o out.prof -- python3 examples/gpu_spin.py
    pysample report out.prof

On a card with profiling metrics the finding is `gpu-underused`. It needs only NVIDIA's driver.
"""

import argparse
import ctypes
import sys

KERNEL = b"""
.version 6.0
.target sm_50
.address_size 64

.visible .entry spin(.param .u64 nanoseconds) {
    .reg .u64 %end, %now;
    .reg .pred %early;
    ld.param.u64 %end, [nanoseconds];
    mov.u64 %now, %globaltimer;
    add.u64 %end, %end, %now;
again:
    mov.u64 %now, %globaltimer;
    setp.lt.u64 %early, %now, %end;
    @%early bra again;
    ret;
}
"""


def check(result: int) -> None:
    if result != 0:
        sys.exit(f"CUDA's driver failed with error {result}; does nvidia-smi show a GPU?")


def load_kernel(cuda: ctypes.CDLL) -> ctypes.c_void_p:
    device = ctypes.c_int()
    context, module, kernel = (ctypes.c_void_p() for _ in range(3))
    check(cuda.cuInit(0))
    check(cuda.cuDeviceGet(ctypes.byref(device), 0))
    check(cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device))
    check(cuda.cuCtxSetCurrent(context))
    check(cuda.cuModuleLoadData(ctypes.byref(module), KERNEL))
    check(cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"spin"))
    return kernel


def spin_for_a_second(cuda: ctypes.CDLL, kernel: ctypes.c_void_p) -> None:
    nanoseconds = ctypes.c_uint64(10**9)
    arguments = (ctypes.c_void_p * 1)(ctypes.addressof(nanoseconds))
    blocks = threads = (1, 1, 1)
    check(cuda.cuLaunchKernel(kernel, *blocks, *threads, 0, None, arguments, None))
    check(cuda.cuCtxSynchronize())


def main() -> None:
    parser = argparse.ArgumentParser(description="Keeps one CUDA thread spinning.")
    parser.add_argument("--seconds", type=int, default=10, help="default: %(default)s")
    args = parser.parse_args()
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        sys.exit("This example needs an NVIDIA GPU and its driver, libcuda.so.1.")
    kernel = load_kernel(cuda)
    for _ in range(args.seconds):
        spin_for_a_second(cuda, kernel)


if __name__ == "__main__":
    main()
