// Picks accelerators at run time, and runs a detector on images of two sizes.
//   detect_cpp docs/examples/detector.tflite [ACCELERATOR...]
#include <tenon/tenon.h>

#include <algorithm>
#include <iostream>
#include <string>
#include <vector>

namespace {

tenon::Status Detect(tenon::Session& session, int64_t height, int64_t width) {
  if (tenon::Status status = session.Resize({{"image", {1, height, width, 3}}}); !status.ok()) return status;
  // The outputs' shapes and sizes are known already, unless they depend on data.
  for (const tenon::TensorInfo& output : session.Describe().outputs) {
    if (!output.bytes || !output.shape || output.shape->size() != 4) continue;
    std::cout << output.name << ": " << (*output.shape)[1].size << 'x' << (*output.shape)[2].size << " cells, "
              << *output.bytes << " bytes\n";
  }

  const tenon::Result<tenon::TensorData> input = session.Input(0);
  if (!input.ok()) return input.error();
  std::ranges::fill(input->As<float>(), 0.5F);
  if (tenon::Status status = session.Run(); !status.ok()) return status;
  const tenon::Result<tenon::TensorData> output = session.Output(0);
  if (!output.ok()) return output.error();
  std::cout << "first value: " << output->As<float>()[0] << '\n';
  return {};
}

tenon::Status RunDetector(const std::string& path, const std::vector<std::string>& accelerators) {
  tenon::Options options;
  options.accelerators = accelerators;
  options.on_event = [](const tenon::Event& event) { std::cerr << event.message << '\n'; };

  const tenon::Result<tenon::Model> model = tenon::Model::Open(path);
  if (!model.ok()) return model.error();
  const tenon::Result<tenon::CompiledModel> compiled = model->Compile(options);
  if (!compiled.ok()) return compiled.error();
  tenon::Result<tenon::Session> session = compiled->CreateSession();
  if (!session.ok()) return session.error();

  if (tenon::Status status = Detect(*session, 240, 320); !status.ok()) return status;
  if (tenon::Status status = Detect(*session, 1088, 1920); !status.ok()) return status;
  for (const tenon::PlanInfo::Partition& partition : session->Plan().partitions) {
    std::cout << partition.accelerator << " ran " << partition.nodes.size() << " of the nodes\n";
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "usage: detect_cpp MODEL [ACCELERATOR...]\n";
    return 2;
  }
  const tenon::Status status = RunDetector(argv[1], {argv + 2, argv + argc});
  if (!status.ok()) std::cerr << status.error().message << '\n';
  return status.ok() ? 0 : 1;
}
