#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

constexpr const char* kZero = "f32[1,1]{0}";
constexpr const char* kOne = "f32[1,1]{1}";

TEST(Rnn, Cases) {
  const char* bias = "f32[1]{0}";
  const char* ten = "f32[1,1]{10}";
  ExpectCases({
      {"adds its state", "RNN", {"f32[1,1]{2}", kOne, ten, bias, kOne}, {}, {"f32[1,1]{12}", "f32[1,1]{12}"}},
      {"keeps its state over no steps",
       "UNIDIRECTIONAL_SEQUENCE_RNN",
       {"f32[1,0,1]{}", kOne, ten, bias, kOne},
       {},
       {"f32[1,0,1]{}", kOne}},
      {"merges directions",
       "BIDIRECTIONAL_SEQUENCE_RNN",
       {"f32[1,2,1]{1,2}", kOne, ten, bias, kZero, kOne, ten, bias, kZero},
       {{"merge_outputs", 1}},
       {"f32[1,2,2]{1,21,12,2}", "f32[1,1]{12}", "f32[1,1]{21}"}},
      {"keeps symbols",
       "UNIDIRECTIONAL_SEQUENCE_RNN",
       {"f32[t,1,1]", kOne, ten, bias, kOne},
       {{"time_major", 1}},
       {"f32[t,1,1]", "f32[1,1]"}},
      {"rejects another batch", "RNN", {"f32[2,1]", kOne, ten, bias, kOne}, {}, {"f32", "f32"}, "expected 2 values"},
      {"rejects other features",
       "RNN",
       {"f32[1,3]", kOne, ten, bias, kOne},
       {},
       {"f32", "f32"},
       "expected 3 on axis 1"},
  });
}

TEST(Lstm, Cases) {
  // Every gate is half open, and the candidate is the input.
  const auto expect_lstm_case = [](const char* name, const char* input_gate, const char* cell, const char* error) {
    ExpectCases({{name,
                  "LSTM",
                  {"f32[1,1]{4}",
                   input_gate,
                   kZero,
                   kOne,
                   kZero,
                   kZero,
                   kZero,
                   kZero,
                   kZero,
                   "",
                   "",
                   "",
                   "",
                   "",
                   "",
                   "",
                   "",
                   "",
                   kZero,
                   cell},
                  {},
                  {"f32[1,1]{1.5}", "f32[1,1]{1.5}", "f32[1,1]{3}"},
                  error}});
  };
  expect_lstm_case("mixes the candidate into the cell", kZero, "f32[1,1]{2}", nullptr);
  expect_lstm_case("rejects half of an input gate", "", kZero, "both input and recurrent weights");
  expect_lstm_case("rejects a gate of another size", "f32[2,1]", kZero, "expected 1 on axis 0");
  expect_lstm_case("rejects a state of another size", kZero, "f32[1,2]", "expected 1 values");
}

TEST(Svdf, Cases) {
  const char* memory = "f32[1,2]{1,10}";
  ExpectCases({
      {"evicts the oldest state",
       "SVDF",
       {"f32[1,1]{3}", kOne, memory, "", "f32[1,2]{1,2}"},
       {{"rank", 1}},
       {"f32[1,1]{32}", "f32[1,2]{2,3}"}},
      {"rejects rank 0", "SVDF", {kOne, kOne, memory, "", memory}, {}, {"f32", "f32"}, "must be positive"},
      {"rejects part of a unit",
       "SVDF",
       {kOne, kOne, memory, "", memory},
       {{"rank", 2}},
       {"f32", "f32"},
       "multiple of option rank"},
  });
}

TEST(Gru, Cases) {
  const std::initializer_list<const char*> inputs = {"f32[2,1,1]{1,-1}",   "f32[3,1]{1,-2,1}", "",
                                                     "f32[3,1]{0.5,1,-1}", "f32[3]{0,0,0.5}",  kOne};
  ExpectCases({
      {"gives every step", "GRU", inputs, {{"return_sequences", 1}}, {"f32[2,1,1]{0.9451073,-0.2090912}"}},
      {"gives the last step", "GRU", inputs, {}, {"f32[1,1,1]{-0.2090912}"}},
  });
}

}  // namespace
}  // namespace tenon::testing
