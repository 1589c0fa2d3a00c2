// Executes an app's requests on the real plugin. The app is trusted to keep the ABI's rules.
#pragma once

#include <optional>

#include "core/isolation/reply.h"
#include "core/isolation/wire.h"
#include "core/platform/channel.h"
#include "core/plugin/extensions.h"
#include "core/plugin/host.h"

namespace tenon::isolation {

class Server {
 public:
  // Answers requests until the channel closes. Each channel has a thread of its own.
  void Serve(const Channel& channel);

 private:
  struct Exchange;

  void Dispatch(const wire::Request& request, Exchange& exchange);
  void OpenDevice(const wire::OpenDevice& call, Exchange& exchange);
  void Query(const wire::Query& call, Exchange& exchange) const;
  void Infer(const wire::Infer& call, Exchange& exchange) const;
  void Compile(const wire::Compile& call, Exchange& exchange) const;
  void Save(const wire::Save& call, Exchange& exchange) const;
  void CreateContext(Exchange& exchange) const;
  void CreateInstance(const wire::CreateInstance& call, Exchange& exchange) const;
  void Resize(const wire::Resize& call, Exchange& exchange) const;
  void Run(const wire::Run& call, Exchange& exchange) const;
  void Allocate(const wire::Allocate& call, Exchange& exchange) const;
  void Transfer(const wire::Transfer& call) const;
  void Destroy(const wire::Destroy& call) const;

  TenonPlugin table_ = {};
  std::optional<AbiThreads> threads_;
  TenonDevice* device_ = nullptr;
  Extensions extensions_;
};

}  // namespace tenon::isolation
