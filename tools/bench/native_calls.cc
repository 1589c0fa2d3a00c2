// For interfaces.py: times calls through C++ and through C, on a model that takes one float32 image.
// Usage: native_calls MODEL HEIGHT WIDTH SECONDS. It prints the steady and the varying microseconds of each.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

#include "tenon/c_api.h"
#include "tenon/tenon.h"

namespace {

using Clock = std::chrono::steady_clock;
using Shape = std::array<int64_t, 4>;

void Require(bool succeeded) {
  if (succeeded) return;
  std::cerr << "A call failed. `tenon run` on this model and shape says why.\n";
  std::exit(EXIT_FAILURE);
}

template <class T>
T ValueOrExit(tenon::Result<T> result) {
  Require(result.ok());
  return *std::move(result);
}

class Timer {
 public:
  Timer(int64_t height, int64_t width, double seconds)
      : shapes_{{{1, height, width, 3}, {1, height + 8, width, 3}}},
        pixels_((height + 8) * width * 3, 0.5F),
        duration_(seconds) {}

  // `call(shape, pixels)` resizes, copies the pixels in, runs, and finds the outputs.
  template <class Call>
  void Print(const char* name, const Call& call) const {
    std::cout << name << ' ' << MeasureMedian(call, 1) << ' ' << MeasureMedian(call, 2) << '\n';
  }

 private:
  template <class Call>
  double MeasureMedian(const Call& call, size_t shape_count) const {
    std::vector<std::chrono::duration<double, std::micro>> times;
    for (const auto start = Clock::now(); times.size() < 3 || Clock::now() - start < duration_;) {
      const auto begin = Clock::now();
      call(shapes_[times.size() % shape_count], pixels_.data());
      times.emplace_back(Clock::now() - begin);
    }
    std::ranges::sort(times);
    return times[times.size() / 2].count();
  }

  std::array<Shape, 2> shapes_;
  std::vector<float> pixels_;
  std::chrono::duration<double> duration_;
};

void TimeCpp(const char* path, const Timer& timer) {
  const tenon::CompiledModel compiled = ValueOrExit(ValueOrExit(tenon::Model::Open(path)).Compile({.threads = 1}));
  tenon::Session session = ValueOrExit(compiled.CreateSession());
  const auto outputs = std::ssize(compiled.interface().outputs);
  timer.Print("C++", [&](const Shape& shape, const float* pixels) {
    Require(session.Resize(std::array<std::span<const int64_t>, 1>{shape}).ok());
    const std::span<std::byte> input = ValueOrExit(session.Input(0)).bytes;
    std::memcpy(input.data(), pixels, input.size());
    Require(session.Run().ok());
    for (int output = 0; output < outputs; ++output) ValueOrExit(session.Output(output));
  });
}

void TimeC(const char* path, const Timer& timer) {
  tenon_options* options = nullptr;
  tenon_model* model = nullptr;
  tenon_compiled_model* compiled = nullptr;
  tenon_session* session = nullptr;
  tenon_tensor image = {};
  Require(!tenon_options_create(&options) && !tenon_options_set(options, "threads", "1") &&
          !tenon_model_open(path, &model) && !tenon_model_compile(model, options, &compiled) &&
          !tenon_session_create(compiled, nullptr, &session) && !tenon_session_describe_input(session, 0, &image));
  timer.Print("C", [&](const Shape& shape, const float* pixels) {
    std::ranges::copy(shape, image.shape);
    Require(!tenon_session_resize(session, &image, 1) && !tenon_session_input(session, 0, &image));
    std::memcpy(image.data, pixels, image.bytes);
    Require(!tenon_session_run(session));
    tenon_tensor result;
    for (int output = 0; output < tenon_session_output_count(session); ++output) {
      Require(!tenon_session_output(session, output, &result));
    }
  });
  tenon_session_free(session);
  tenon_compiled_model_free(compiled);
  tenon_model_free(model);
  tenon_options_free(options);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) {
    std::cerr << "usage: native_calls MODEL HEIGHT WIDTH SECONDS\n";
    return 2;
  }
  const Timer timer(std::stoll(argv[2]), std::stoll(argv[3]), std::stod(argv[4]));
  TimeCpp(argv[1], timer);
  TimeC(argv[1], timer);
}
