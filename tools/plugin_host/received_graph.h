// A graph from a request, back in the plugin ABI's form.
#pragma once

#include <deque>
#include <vector>

#include "core/isolation/wire.h"

namespace tenon::isolation {

// It points into the request, which must outlive it.
class ReceivedGraph {
 public:
  explicit ReceivedGraph(const wire::Graph& graph);
  ReceivedGraph(const ReceivedGraph&) = delete;
  ReceivedGraph& operator=(const ReceivedGraph&) = delete;

  const TenonGraph* raw() const { return &raw_; }

 private:
  // Holds lists of structs, each with the array of pointers that the ABI requires.
  template <class Struct>
  struct Lists {
    template <class Tables, class Convert>
    const Struct* const* Add(const Tables& tables, Convert convert);

    std::deque<Struct> structs;
    std::deque<std::vector<const Struct*>> pointers;
  };

  Lists<TenonTensor> tensors_;
  Lists<TenonNode> nodes_;
  Lists<TenonAttribute> attributes_;
  TenonGraph raw_;
};

}  // namespace tenon::isolation
