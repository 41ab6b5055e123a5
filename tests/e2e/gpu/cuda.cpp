// A stand-in for libcuda.so.1 and NCCL, whose kernels only take time.
#include <chrono>
#include <cstdint>

namespace {

using Clock = std::chrono::steady_clock;
Clock::time_point busy_until;

// As the driver does by default.
int spin_until(Clock::time_point end) {
  while (Clock::now() < end) {
  }
  return 0;
}

}  // namespace

extern "C" {

int cuInit() { return 0; }
int cuDeviceGet() { return 0; }
int cuDevicePrimaryCtxRetain() { return 0; }
int cuCtxSetCurrent() { return 0; }
int cuModuleLoadData() { return 0; }
int cuModuleGetFunction() { return 0; }

// The kernel's first argument is its time in nanoseconds.
int cuLaunchKernel(void* /*kernel*/, unsigned /*x*/, unsigned /*y*/, unsigned /*z*/,
                   unsigned /*tx*/, unsigned /*ty*/, unsigned /*tz*/, unsigned /*shared*/,
                   void* /*stream*/, void** arguments, void** /*extra*/) {
  busy_until = Clock::now() + std::chrono::nanoseconds(*static_cast<std::uint64_t*>(arguments[0]));
  return 0;
}

int cuCtxSynchronize() { return spin_until(busy_until); }
int cudaMemcpy(int milliseconds) {
  return spin_until(Clock::now() + std::chrono::milliseconds(milliseconds));
}
int ncclAllReduce(int milliseconds) { return cudaMemcpy(milliseconds); }
}
