// Runs the body of tenon.for_each_sample once for each sample of a batch.
#pragma once

#include <span>
#include <vector>

#include "core/run/graph_runner.h"

namespace tenon {

class SampleLoop {
 public:
  // `shapes` and `data` describe the node's inputs on entry, and its outputs on success.
  Status Run(const Node& node, GraphRunner& body, std::span<Extents> shapes, std::span<const std::byte*> data);

 private:
  Status StoreResults(const GraphRunner& body, int64_t sample, int64_t sample_count);

  // A sample is copied out of its batch, where it would not be aligned.
  std::vector<HostBuffer> samples_;
  std::vector<HostBuffer> results_;
  std::vector<Extents> batch_shapes_;  // Of the results.
};

}  // namespace tenon
