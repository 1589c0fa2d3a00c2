// Compiles a loop for two instruction sets, and chooses between them as it runs.
#pragma once

namespace tenon {

#ifdef __x86_64__
template <class Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void CallWithAvx2(const Body& body) {
  body();
}
#endif

// Only code that is inlined into `body` is compiled for AVX2.
template <class Body>
void DispatchSimd(const Body& body) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("x86-64-v3")) return CallWithAvx2(body);
#endif
  body();
}

}  // namespace tenon
