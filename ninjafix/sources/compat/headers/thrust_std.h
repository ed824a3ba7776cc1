// What Thrust 3 removed in favour of the same names in cuda::std.
#pragma once

#include <thrust/detail/config.h>
#include <thrust/version.h>

#if THRUST_VERSION >= 300000
#include <cuda/std/optional>
#include <cuda/std/type_traits>
#include <limits>

THRUST_NAMESPACE_BEGIN
using ::cuda::std::make_optional;
using ::cuda::std::nullopt;
using ::cuda::std::nullopt_t;
using ::cuda::std::optional;
using ::cuda::std::remove_cvref;
using ::cuda::std::remove_cvref_t;
using ::cuda::std::void_t;

// Not cuda::std's: that gives 0 for a type that specialises only std's, as c10::Half does.
template <typename T>
struct numeric_limits : ::std::numeric_limits<T> {};
THRUST_NAMESPACE_END
#endif
