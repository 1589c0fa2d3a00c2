// The C API, on the example detector and on a model with a custom operator.
#include "tenon/c_api.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <span>

#include "core/api/c/handles.h"
#include "core/graph/model_file.h"
#include "tenon/plugin.h"  // An app may include both.

namespace {

// Frees the error. Empty for none.
std::string TakeMessage(tenon_error* error) {
  std::string message = tenon_error_message(error);
  tenon_error_free(error);
  return message;
}

std::string TakeText(char* text) {
  std::string copy = text;
  tenon_text_free(text);
  return copy;
}

std::vector<float> CopyValues(const tenon_tensor& tensor) {
  const auto* values = static_cast<const float*>(tensor.data);
  const size_t value_count = tensor.bytes / sizeof(float);
  return {values, values + value_count};
}

#define ASSERT_SUCCEEDS(call) ASSERT_EQ(TakeMessage(call), "")
#define EXPECT_CONTAINS(text, part) EXPECT_PRED_FORMAT2(testing::IsSubstring, part, text)

class CApi : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_SUCCEEDS(tenon_options_create(&options));
    ASSERT_SUCCEEDS(tenon_options_set(options, "accelerators", "reference"));
    ASSERT_SUCCEEDS(tenon_model_open(TENON_EXAMPLE_MODEL, &model));
  }
  void TearDown() override {
    tenon_options_free(options);
    tenon_model_free(model);
    tenon_session_free(session);
  }

  void CreateSession() {
    tenon_compiled_model* compiled = nullptr;
    ASSERT_SUCCEEDS(tenon_model_compile(model, options, &compiled));
    ASSERT_SUCCEEDS(tenon_session_create(compiled, nullptr, &session));
    tenon_compiled_model_free(compiled);
  }

  tenon_options* options = nullptr;
  tenon_model* model = nullptr;
  tenon_session* session = nullptr;
  tenon_tensor image = {.name = "image", .rank = 4, .shape = {1, 16, 32, 3}};
  tenon_tensor tensor = {};
};

TEST(CApiLayout, IsStable) {
  EXPECT_EQ(sizeof(tenon_tensor), 112U);
  EXPECT_EQ(offsetof(tenon_tensor, shape), 16U);
  EXPECT_EQ(offsetof(tenon_tensor, data), 88U);
  EXPECT_EQ(sizeof(tenon_buffer), 48U);
  EXPECT_EQ(sizeof(tenon_custom_operator), 40U);
}

TEST_F(CApi, DescribesOutputsAfterResize) {
  CreateSession();
  ASSERT_SUCCEEDS(tenon_session_describe_output(session, 0, &tensor));
  EXPECT_STREQ(tensor.name, "stride8");
  EXPECT_EQ(tensor.shape[2], -1);
  ASSERT_SUCCEEDS(tenon_session_resize(session, &image, 1));
  ASSERT_SUCCEEDS(tenon_session_describe_output(session, 0, &tensor));
  EXPECT_EQ(tensor.shape[2], 4);
  EXPECT_EQ(tensor.bytes, 160U);
}

TEST_F(CApi, WritesToBoundBufferAndRejectsItWhenTooSmall) {
  CreateSession();
  ASSERT_SUCCEEDS(tenon_session_resize(session, &image, 1));
  ASSERT_SUCCEEDS(tenon_session_run(session));
  ASSERT_SUCCEEDS(tenon_session_output(session, 0, &tensor));
  const std::vector<float> expected = CopyValues(tensor);

  tenon_buffer buffer = {};
  ASSERT_SUCCEEDS(tenon_session_output_requirements(session, 0, &buffer));
  std::vector<float> own((buffer.bytes + buffer.padding) / sizeof(float));
  buffer.data = own.data();
  ASSERT_SUCCEEDS(tenon_session_bind_output(session, 0, &buffer));
  ASSERT_SUCCEEDS(tenon_session_start(session));
  ASSERT_SUCCEEDS(tenon_session_wait(session));
  EXPECT_TRUE(std::equal(expected.begin(), expected.end(), own.begin()));

  image.shape[1] = 32;
  ASSERT_SUCCEEDS(tenon_session_resize(session, &image, 1));
  EXPECT_CONTAINS(TakeMessage(tenon_session_run(session)), "320");
  ASSERT_SUCCEEDS(tenon_session_bind_output(session, 0, nullptr));
  ASSERT_SUCCEEDS(tenon_session_run(session));
}

TEST_F(CApi, ReportsInvalidArguments) {
  CreateSession();
  int position = 0;
  EXPECT_CONTAINS(TakeMessage(tenon_session_run(nullptr)), "tenon_session_run: parameter 'session' must not be NULL");
  EXPECT_CONTAINS(TakeMessage(tenon_session_run(session)), "is not set");
  EXPECT_CONTAINS(TakeMessage(tenon_session_find_output(session, "boxes", &position)), "'stride8'");
  EXPECT_CONTAINS(TakeMessage(tenon_session_describe_input(session, 1, &tensor)), "no input 1");
  EXPECT_CONTAINS(TakeMessage(tenon_options_set(options, "thread", "1")), "threads");
  EXPECT_CONTAINS(TakeMessage(tenon_options_set(options, "strict", "yes")), "true or false");
  image.rank = 9;
  EXPECT_CONTAINS(TakeMessage(tenon_session_resize(session, &image, 1)), "rank of 9");

  tenon_error* error = tenon_model_open("missing.tflite", &model);
  EXPECT_EQ(tenon_error_code(error), TENON_ERROR_NOT_FOUND);
  tenon_error_free(error);
}

TEST_F(CApi, DescribesInJson) {
  char* json = nullptr;
  ASSERT_SUCCEEDS(tenon_model_inspect_json(model, nullptr, &image, 1, &json));
  EXPECT_CONTAINS(TakeText(json), R"("shape":[1,2,4,5])");
  CreateSession();
  ASSERT_SUCCEEDS(tenon_session_plan_json(session, &json));
  EXPECT_CONTAINS(TakeText(json), R"("accelerator":"reference")");
}

TEST_F(CApi, ReportsMissingProfileUntilTuned) {
  const std::string profile = testing::TempDir() + "tenon-profile-" + std::to_string(getpid());
  int notes = 0;
  const auto count = [](void* user, int kind, const char*, const char*) {
    *static_cast<int*>(user) += kind == TENON_EVENT_NOTE;
  };
  ASSERT_SUCCEEDS(tenon_options_on_event(options, count, &notes));
  ASSERT_SUCCEEDS(tenon_options_set(options, "profile", profile.c_str()));
  CreateSession();
  EXPECT_EQ(notes, 1);
  tenon_session_free(session);
  ASSERT_SUCCEEDS(tenon_tune(model, options, &image, 1, 1, 0, profile.c_str(), nullptr));
  CreateSession();
  EXPECT_EQ(notes, 1);
  std::remove(profile.c_str());
}

TEST_F(CApi, RunsCustomOperator) {
  tenon::Graph graph = {.tensors = {{.name = "x", .stored_shape = {2}}, {.name = "y"}},
                        .nodes = {{.op = "Twice", .inputs = {0}, .outputs = {1}, .sources = {0}}},
                        .inputs = {0},
                        .outputs = {1}};
  const tenon::ModelFile file = {.subgraphs = {std::make_shared<tenon::Graph>(graph)}};
  model->model = tenon::Model(std::make_shared<tenon::ModelFile>(file));
  const tenon_custom_operator twice = {
      .name = "Twice",
      .output_count = 1,
      .infer = [](void*, const tenon_tensor* in, size_t, tenon_tensor* out, const void*, size_t) -> const char* {
        out[0] = {.rank = 2, .shape = {2, in[0].shape[0]}};
        return nullptr;
      },
      .run = [](void*, const tenon_tensor* in, size_t, const tenon_tensor* out, const void*, size_t) -> const char* {
        const std::vector<float> values = CopyValues(in[0]);
        std::ranges::copy(values, std::ranges::copy(values, static_cast<float*>(out[0].data)).out);
        return values[0] < 0 ? "it is negative" : nullptr;
      }};
  ASSERT_SUCCEEDS(tenon_options_add_operator(options, &twice));
  CreateSession();
  ASSERT_SUCCEEDS(tenon_session_input(session, 0, &tensor));
  static_cast<float*>(tensor.data)[0] = -1;
  EXPECT_CONTAINS(TakeMessage(tenon_session_run(session)), "it is negative");
  ASSERT_SUCCEEDS(tenon_session_input(session, 0, &tensor));
  static_cast<float*>(tensor.data)[0] = 3;
  ASSERT_SUCCEEDS(tenon_session_run(session));
  ASSERT_SUCCEEDS(tenon_session_output(session, 0, &tensor));
  EXPECT_EQ(CopyValues(tensor), std::vector<float>({3, 0, 3, 0}));
}

}  // namespace
