// Stands in for <ATen/ops/div_ops.h>, through which `/`, `/=`, div, div_ and div_out all go.
// Up to torch 1.5, dividing integers truncated.
#pragma once

#include_next <ATen/ops/div_ops.h>

namespace ninjafix_compat {

// Templates, since Tensor is not yet defined.
template <typename T>
auto is_integer(const T& tensor) -> decltype(tensor.is_floating_point()) {
  return !tensor.is_floating_point() && !tensor.is_complex();
}

template <typename T>
auto is_integer(const T& scalar) -> decltype(scalar.isIntegral(true)) {
  return scalar.isIntegral(true);
}

template <typename Plain, typename WithMode>
struct Truncating : Plain {
  template <typename A, typename B, typename... Out>
  static decltype(auto) call(A&& a, B&& b, Out&... out) {
    if (ninjafix_compat::is_integer(a) && ninjafix_compat::is_integer(b))
      return WithMode::call(a, b, "trunc", out...);
    return Plain::call(a, b, out...);
  }
};

}  // namespace ninjafix_compat

namespace at {
namespace _ops {
using ninjafix_div_Tensor = ::ninjafix_compat::Truncating<div_Tensor, div_Tensor_mode>;
using ninjafix_div__Tensor = ::ninjafix_compat::Truncating<div__Tensor, div__Tensor_mode>;
using ninjafix_div_Scalar = ::ninjafix_compat::Truncating<div_Scalar, div_Scalar_mode>;
using ninjafix_div__Scalar = ::ninjafix_compat::Truncating<div__Scalar, div__Scalar_mode>;
using ninjafix_div_out = ::ninjafix_compat::Truncating<div_out, div_out_mode>;
}  // namespace _ops
}  // namespace at

#define div_Tensor ninjafix_div_Tensor
#define div__Tensor ninjafix_div__Tensor
#define div_Scalar ninjafix_div_Scalar
#define div__Scalar ninjafix_div__Scalar
#define div_out ninjafix_div_out  // this also renames at::div_out, which is inline
