// Calls into one child process. Any number of threads may call at once, and each gets a thread of the child's.
#pragma once

#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "core/isolation/reply.h"
#include "core/isolation/wire.h"
#include "core/platform/channel.h"
#include "core/platform/child_process.h"

namespace tenon::isolation {

using Clock = Channel::Clock;

struct CallOptions {
  int attached_file = -1;
  std::function<void(std::span<const std::byte>)> on_saved;  // Receives each chunk of a saved program.
  std::function<void()> on_wait;                             // Called periodically until the reply arrives.
};

// Like all of the proxy, it fails as a plugin does, by throwing a plugin::Failure. The child process is killed if it
// crashes, exceeds `timeout` or sends a malformed reply; that call and all later ones fail with TENON_DEVICE_LOST.
class Connection {
 public:
  static Result<std::unique_ptr<Connection>> Start(std::chrono::milliseconds timeout);
  Connection(Channel control, std::chrono::milliseconds timeout) : control_(std::move(control)), timeout_(timeout) {}

  // Returns the reply only if its code is TENON_OK.
  template <class Table>
  Reply Call(Builder& builder, flatbuffers::Offset<Table> call, const CallOptions& options = {}) {
    builder.Finish(CreateRequest(builder, wire::CallTraits<Table>::enum_value, call.Union()));
    return Exchange(GetFinishedBytes(builder), options);
  }
  // The same, for a request that `create`, a function from the schema, builds from scalars and strings.
  template <class Create, class... Values>
  Reply CallWith(Create create, Values... values) {
    Builder builder;
    return Call(builder, create(builder, values...));
  }
  // For the calls that cannot fail in the ABI. If the child is lost, the next call that can fail reports it.
  template <class Create, class... Values>
  void CallIgnoringErrors(Create create, Values... values) noexcept {
    try {
      CallWith(create, values...);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    }
  }

  // Fails in a fork of the app, which has its sockets and shared memory but must not touch them.
  void RequireOwnership() const;
  // Why calls fail with TENON_DEVICE_LOST; nullopt while the child is usable.
  std::optional<std::string> FindLossCause();
  // For a reply that does not match its request.
  [[noreturn]] void FailWithProtocolError(std::string_view cause);

 private:
  Reply Exchange(std::span<const std::byte> request, const CallOptions& options);
  Result<Reply> SendAndReceive(const Channel& channel, std::span<const std::byte> request,
                               const CallOptions& options) const;
  Channel TakeChannel();
  [[noreturn]] void FailConnection(const Error& cause);
  Clock::time_point ComputeDeadline() const { return Clock::now() + timeout_; }

  ChildProcess child_;
  const Channel control_;  // Carries only new channels.
  std::chrono::milliseconds timeout_;
  std::mutex mutex_;
  std::vector<Channel> idle_channels_;
  std::optional<std::string> loss_cause_;
};

}  // namespace tenon::isolation
