// Finds the fastest placement by measuring, and saves it as a profile for Options::profile.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tenon/model.h"

namespace tenon {

struct SampleInput {
  std::vector<int64_t> shape;
  std::vector<std::byte> bytes;  // Dense. If empty, seeded random data is used.
};

// The inputs of one call, by name. One whose shape is fixed may be left out, and gets random data.
using Sample = std::map<std::string, SampleInput>;

struct TuneOptions {
  // They are run in order, repeatedly, so with several shapes the time includes resizing.
  std::vector<Sample> samples;
  // Where to write the profile. If empty, none is written.
  std::string output;
  std::chrono::milliseconds time_per_candidate = std::chrono::seconds(1);
  uint64_t seed = 0;  // For random data.
};

struct Tuning {
  struct Candidate {
    std::vector<std::string> accelerators;
    std::optional<double> milliseconds;  // The median call. Absent if it was not timed.
    std::string verdict;                 // Why it was chosen, or not.
  };

  std::vector<Candidate> candidates;  // The first is "auto".
  size_t chosen = 0;
};

// Tries "auto", each device alone, and pairs of devices. The devices are those in `options.accelerators`, or else all
// that are not simulated. A candidate whose outputs disagree with "reference" is rejected, and "auto" is kept unless
// another is faster by more than the measurement noise.
Result<Tuning> Tune(const Model& model, const Options& options, const TuneOptions& tune);

}  // namespace tenon
