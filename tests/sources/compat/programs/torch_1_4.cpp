// Code for torch 1.4 that still compiles. In one file, because torch's headers are slow.
#include <ATen/ATen.h>

#include "expect.h"
#include "torch_1_4.h"

at::Tensor doubled(at::Tensor x) {
  AT_CHECK(x.dim() == 2, "a matrix");
  at::Tensor out;
  AT_DISPATCH_FLOATING_TYPES(x.scalar_type(), "doubled", [&] {
    auto in = x.contiguous();
    out = at::empty_like(
        x);
    for (int i = 0; i < x.numel(); ++i) out.data<scalar_t>()[i] = 2 * in.data<scalar_t>()[i];
  });
  return out;
}

// One index into both tensors: right only if the result keeps the strides.
at::Tensor negated(at::Tensor x) {
  auto out = at::empty_like(x);
  for (int i = 0; i < x.numel(); ++i) out.data<float>()[i] = -x.data<float>()[i];
  return out;
}

at::Tensor flat(at::Tensor x) {
  return x.clone().view({-1});
}

void check_division(at::Tensor seven, at::Tensor two) {
  const at::Tensor three = at::full({1}, 3, at::kLong);
  EXPECT((seven / two).equal(three) && (-seven / 2).equal(-three) && (7 / two).equal(three));
  EXPECT(seven.div(2).equal(three) && at::div(seven, two).equal(three));
  EXPECT((seven / 2.0).item<float>() == 3.5 && (seven.to(at::kFloat) / two).item<float>() == 3.5);
  at::Tensor out = at::empty({1}, at::kLong);
  EXPECT(at::div_out(out, seven, two).equal(three) && (seven /= two).equal(three));
}

extern "C" int answer() {
  const at::Tensor x = at::arange(6, at::kFloat).view({2, 3}).t();
  EXPECT(doubled(x).equal(x * 2) && negated(x).equal(-x));
  EXPECT(flat(x).equal(x.flatten()));
  EXPECT(numbered(x).equal(at::arange(6, at::kFloat).view({3, 2})));
  check_division(at::full({1}, 7, at::kLong), at::full({1}, 2, at::kLong));
  return 42;
}
