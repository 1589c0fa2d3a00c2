#include "core/isolation/connection.h"

#include "core/base/errors.h"
#include "tenon/plugin/failure.hpp"

namespace tenon::isolation {

using plugin::Failure;

constexpr const char* kForkedMessage = "the plugin's process belongs to the process that this one was forked from";

Result<std::unique_ptr<Connection>> Connection::Start(std::chrono::milliseconds timeout) {
  constexpr std::chrono::milliseconds kStartupTimeout = std::chrono::seconds(20);
  constexpr std::chrono::milliseconds kMaxTimeout = std::chrono::years(100);  // Avoids overflowing the clock.
  TENON_ASSIGN(auto ends, Channel::Create());
  auto connection = std::make_unique<Connection>(std::move(ends.first), kStartupTimeout);
  TENON_TRY(connection->child_.Start(std::exchange(ends.second, FileDescriptor())));
  try {
    connection->CallWith(wire::CreateHandshake);
  } catch (const Failure& failure) {
    return MakeError(ErrorCode::kDeviceLost, "{}", failure.what());
  }
  connection->timeout_ = std::min(timeout, kMaxTimeout);
  return connection;
}

void Connection::RequireOwnership() const {
  if (!child_.is_owned_by_this_process()) throw Failure(TENON_DEVICE_LOST, kForkedMessage);
}

std::optional<std::string> Connection::FindLossCause() {
  if (!child_.is_owned_by_this_process()) return kForkedMessage;
  const std::scoped_lock lock(mutex_);
  if (!loss_cause_ && child_.has_ended()) loss_cause_ = "the plugin's process " + child_.Stop();
  return loss_cause_;
}

Reply Connection::Exchange(std::span<const std::byte> request, const CallOptions& options) {
  RequireOwnership();
  Channel channel = TakeChannel();
  Result<Reply> reply = SendAndReceive(channel, request, options);
  if (!reply.ok()) FailConnection(reply.error());
  {
    const std::scoped_lock lock(mutex_);
    idle_channels_.push_back(std::move(channel));
  }
  if (reply->code != TENON_OK) throw Failure(reply->code, reply->message);
  return *std::move(reply);
}

Result<Reply> Connection::SendAndReceive(const Channel& channel, std::span<const std::byte> request,
                                         const CallOptions& options) const {
  const Clock::time_point deadline = ComputeDeadline();
  TENON_TRY(channel.Send(request, deadline, options.attached_file));
  constexpr std::chrono::milliseconds kWaitInterval(2);
  while (options.on_wait && !channel.WaitUntilReadable(Clock::now() + kWaitInterval) && Clock::now() < deadline) {
    options.on_wait();
  }
  while (true) {
    TENON_ASSIGN(const std::vector<std::byte> bytes, channel.Receive(kMaxReplyBytes, deadline));
    TENON_ASSIGN(Reply reply, DecodeReply(bytes));
    if (reply.saved.empty()) return reply;
    if (!options.on_saved) return MakeInvalidInputError("unexpected serialized program in the reply");
    if (Clock::now() > deadline)
      return MakeError(ErrorCode::kLimitExceeded, "timed out after {} ms while receiving the serialized program",
                       timeout_.count());
    options.on_saved(reply.saved);
  }
}

Channel Connection::TakeChannel() {
  std::unique_lock lock(mutex_);
  if (loss_cause_) throw Failure(TENON_DEVICE_LOST, *loss_cause_);
  if (!idle_channels_.empty()) {
    Channel channel = std::move(idle_channels_.back());
    idle_channels_.pop_back();
    return channel;
  }
  auto ends = Channel::Create();
  if (!ends.ok()) throw Failure(TENON_OUT_OF_MEMORY, ends.error().message);
  const Status sent = control_.Send({}, ComputeDeadline(), ends->second.get());
  lock.unlock();
  if (!sent.ok()) FailConnection(sent.error());
  return std::move(ends->first);
}

void Connection::FailWithProtocolError(std::string_view cause) { FailConnection(MakeInvalidInputError("{}", cause)); }

void Connection::FailConnection(const Error& cause) {
  const std::scoped_lock lock(mutex_);
  if (loss_cause_) throw Failure(TENON_DEVICE_LOST, *loss_cause_);
  loss_cause_ = "the plugin's process " + child_.Stop();
  if (cause.code == ErrorCode::kLimitExceeded) {
    loss_cause_ = fmt::format(
        "the plugin's process did not answer within the timeout of {} ms, and was killed. If it is only slow, raise "
        "isolation_deadline.",
        timeout_.count());
  } else if (cause.code != ErrorCode::kDeviceLost) {
    loss_cause_ = fmt::format("the plugin's process was killed for a malformed reply: {}", cause.message);
  }
  throw Failure(TENON_DEVICE_LOST, *loss_cause_);
}

}  // namespace tenon::isolation
