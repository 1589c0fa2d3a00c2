// A seeded generator that gives the same values with every standard library, unlike <random>'s distributions.
#pragma once

#include <algorithm>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

namespace tenon::conform {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}
  // An independent stream for each name.
  Random(uint64_t seed, std::string_view name) {
    std::vector<uint64_t> words(name.begin(), name.end());
    words.push_back(seed);
    std::seed_seq sequence(words.begin(), words.end());
    engine_.seed(sequence);
  }

  uint64_t Next() { return engine_() >> 16; }  // The low bits have short periods.
  size_t NextBelow(size_t count) { return static_cast<size_t>(NextUnit() * static_cast<double>(count)); }
  bool NextBool() { return NextBelow(2) == 1; }
  float NextInRange(float low, float high) { return static_cast<float>(low + NextUnit() * (high - low)); }

 private:
  double NextUnit() { return static_cast<double>(Next()) * 0x1p-48; }

  // Knuth's constants. It is seeded for every tensor, so its state has to be small.
  std::linear_congruential_engine<uint64_t, 6364136223846793005U, 1442695040888963407U, 0> engine_;
};

}  // namespace tenon::conform
