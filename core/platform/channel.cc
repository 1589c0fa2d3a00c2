#include "core/platform/channel.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <cstring>

#include "core/base/errors.h"

namespace tenon {
namespace {

// The arguments of sendmsg and recvmsg.
struct SocketMessage {
  SocketMessage(std::span<const std::byte> bytes, bool has_file)
      : data{const_cast<std::byte*>(bytes.data()), bytes.size()} {
    if (has_file) header.msg_control = control;
    if (has_file) header.msg_controllen = sizeof control;
  }

  iovec data;
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr header = {.msg_iov = &data, .msg_iovlen = 1};
};

bool CanContinueTransfer(ssize_t moved) { return moved > 0 || (moved < 0 && (errno == EAGAIN || errno == EINTR)); }
Error MakeClosedError() { return MakeError(ErrorCode::kDeviceLost, "the connection is closed"); }

}  // namespace

Result<std::pair<Channel, FileDescriptor>> Channel::Create() {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return MakeError(ErrorCode::kOutOfMemory, "cannot open a socket: {}", GetSystemErrorText());
  }
  return std::pair(Channel(FileDescriptor(ends[0])), FileDescriptor(ends[1]));
}

Status Channel::Send(std::span<const std::byte> message, Clock::time_point deadline, int attached) const {
  // One write, so that the reader is woken once.
  const uint64_t size = message.size();
  std::vector<std::byte> framed(sizeof size + size);
  std::memcpy(framed.data(), &size, sizeof size);
  std::copy(message.begin(), message.end(), framed.begin() + sizeof size);
  return Write(framed, deadline, attached);
}

Result<std::vector<std::byte>> Channel::Receive(size_t max_bytes, Clock::time_point deadline,
                                                FileDescriptor* attached) const {
  uint64_t size = 0;
  TENON_TRY(Read(std::as_writable_bytes(std::span(&size, 1)), deadline, attached));
  if (size > max_bytes) return MakeInvalidInputError("the message has {} bytes; expected at most {}", size, max_bytes);
  std::vector<std::byte> message(size);
  TENON_TRY(Read(message, deadline, nullptr));
  return message;
}

bool Channel::WaitUntilReadable(Clock::time_point deadline) const { return WaitForEvents(POLLIN, deadline).ok(); }

Status Channel::Write(std::span<const std::byte> bytes, Clock::time_point deadline, int attached) const {
  while (true) {
    SocketMessage socket_message(bytes, attached >= 0);
    if (cmsghdr* file = CMSG_FIRSTHDR(&socket_message.header)) {
      *file = {.cmsg_len = CMSG_LEN(sizeof attached), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
      std::memcpy(CMSG_DATA(file), &attached, sizeof attached);
    }
    const ssize_t sent = sendmsg(socket_.get(), &socket_message.header, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (!CanContinueTransfer(sent)) return MakeClosedError();
    if (sent > 0) attached = -1;
    bytes = bytes.subspan(std::max<ssize_t>(sent, 0));
    if (bytes.empty()) return {};
    TENON_TRY(WaitForEvents(POLLOUT, deadline));
  }
}

Status Channel::Read(std::span<std::byte> bytes, Clock::time_point deadline, FileDescriptor* attached) const {
  while (!bytes.empty()) {
    TENON_TRY(WaitForEvents(POLLIN, deadline));
    SocketMessage socket_message(bytes, attached != nullptr);
    const ssize_t received = recvmsg(socket_.get(), &socket_message.header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (!CanContinueTransfer(received)) return MakeClosedError();
    if (received < 0) continue;
    if (const cmsghdr* file = CMSG_FIRSTHDR(&socket_message.header)) {
      int number = -1;
      std::memcpy(&number, CMSG_DATA(file), sizeof number);
      *attached = FileDescriptor(number);
    }
    bytes = bytes.subspan(received);
  }
  return {};
}

Status Channel::WaitForEvents(short events, Clock::time_point deadline) const {
  pollfd request = {socket_.get(), events};
  while (true) {
    const int64_t remaining_ms = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    // A ready socket is accepted even after the deadline, because this process may have caused the delay.
    if (poll(&request, 1, static_cast<int>(std::clamp<int64_t>(remaining_ms, 0, INT_MAX))) > 0) return {};
    if (remaining_ms <= 0) return MakeError(ErrorCode::kLimitExceeded, "timed out while waiting for the socket");
  }
}

}  // namespace tenon
