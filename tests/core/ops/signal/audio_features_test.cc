#include "tests/support/op_case.h"

namespace tenon::testing {
namespace {

TEST(AudioSpectrogram, Cases) {
  const char* op = "AudioSpectrogram";
  const std::initializer_list<Attribute> options = {{"window_size", 4}, {"stride", 1}};
  ExpectCases({
      {"weighs by a Hann window", op, {"f32[4,1]{1,1,1,1}"}, options, {"f32[1,1,3]{2,1,0}"}},
      {"gives no frames for too few samples", op, {"f32[1,1]{1}"}, options, {"f32[1,0,3]{}"}},
      {"rejects a window of one", op, {"f32[4,1]"}, {{"window_size", 1}, {"stride", 1}}, {"f32"}, "from 2 to"},
  });
}

TEST(Mfcc, Cases) {
  const std::initializer_list<Attribute> options = {
      {"upper_frequency_limit", 4000}, {"filterbank_channel_count", 2}, {"dct_coefficient_count", 1}};
  ExpectCases({
      {"clamps the energy of silence",
       "Mfcc",
       {"f32[1,1,3]{0,0,0}", "i32[]{8000}"},
       options,
       {"f32[1,1,1]{-55.262042}"}},
      {"rejects a low sample rate", "Mfcc", {"f32[1,1,3]{0,0,0}", "i32[]{100}"}, options, {"f32"}, "at least twice"},
  });
}

}  // namespace
}  // namespace tenon::testing
