"""Kernels whose meaning depends on the target. On a GPU, `answer()` is 42 if they are right."""

_LAUNCH = """
extern "C" int answer() {
  int *x, result = 41;
  cudaMalloc(&x, sizeof result);
  cudaMemcpy(x, &result, sizeof result, cudaMemcpyHostToDevice);
  kernel<<<1, 1>>>(x);
  cudaMemcpy(&result, x, sizeof result, cudaMemcpyDeviceToHost);
  return result;
}
"""


def kernel(body, before=""):
    return f"{before}\n__global__ void kernel(int* x) {{\n{body}\n}}\n{_LAUNCH}"


def guarded(condition, otherwise="", before=""):
    return kernel(f"#if {condition}\n*x += 1;\n#else\n{otherwise}\n#endif", before)


# The lanes take different ways to the sum, so only lockstep brings them there together.
LOCKSTEP = """
__global__ void sum(volatile int* in, int* out, int n) {
  __shared__ volatile int s[64];
  int t = threadIdx.x, v = 0;
  s[t] = s[t + 32] = 0;
  __syncthreads();
  if (t & 1) for (int i = 0; i < n * t; i++) v += in[i];
  else while (atomicAdd(out + 1 + t, 1) < n * t) v += 1;
  s[t] = v;
  for (int step = n; step; step /= 2)
    if (t < step) s[t] += s[t + step];
  if (t == 0) *out = s[0];
  __threadfence();
}
extern "C" int answer() {
  int *in, *out, ones[512], result, wrong = 0;
  for (int& one : ones) one = 1;
  cudaMalloc(&in, sizeof ones);
  cudaMalloc(&out, sizeof ones);
  cudaMemcpy(in, ones, sizeof ones, cudaMemcpyHostToDevice);
  for (int run = 0; run < 1000; run++) {
    cudaMemset(out, 0, sizeof ones);
    sum<<<1, 32>>>(in, out, 16);
    cudaMemcpy(&result, out, sizeof result, cudaMemcpyDeviceToHost);
    wrong += result != 16 * 496;
  }
  return wrong ? -wrong : 42;
}
"""
