// One end of a socket that carries whole messages, each optionally with a file descriptor.
#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

#include "core/platform/file_descriptor.h"
#include "tenon/result.h"

namespace tenon {

// Failures are kLimitExceeded on a timeout, kDeviceLost if the other end is closed, and otherwise kInvalidInput.
class Channel {
 public:
  using Clock = std::chrono::steady_clock;

  static constexpr Clock::time_point kNever = Clock::time_point::max();

  // The second end is for the other process.
  static Result<std::pair<Channel, FileDescriptor>> Create();
  explicit Channel(FileDescriptor socket) : socket_(std::move(socket)) {}

  Status Send(std::span<const std::byte> message, Clock::time_point deadline, int attached = -1) const;
  // A file descriptor sent with the message is discarded if `attached` is null.
  Result<std::vector<std::byte>> Receive(size_t max_bytes, Clock::time_point deadline,
                                         FileDescriptor* attached = nullptr) const;
  // Returns true once Receive has data or an error to report, or false at `deadline`.
  bool WaitUntilReadable(Clock::time_point deadline) const;

 private:
  Status Write(std::span<const std::byte> bytes, Clock::time_point deadline, int attached) const;
  Status Read(std::span<std::byte> bytes, Clock::time_point deadline, FileDescriptor* attached) const;
  Status WaitForEvents(short events, Clock::time_point deadline) const;

  FileDescriptor socket_;
};

}  // namespace tenon
