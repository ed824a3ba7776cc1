#pragma once

inline void number(at::Tensor out) {
  for (int i = 0; i < out.numel(); ++i) out.data<float>()[i] = i;
}

inline at::Tensor numbered(at::Tensor x) {
  at::Tensor out = at::zeros_like(x);
  number(out);
  return out;
}
