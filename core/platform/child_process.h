// A tenon-plugin-host process. It is killed when this object is destroyed or the app terminates.
#pragma once

#include <memory>
#include <string>

#include "core/platform/file_descriptor.h"
#include "core/platform/fork.h"
#include "tenon/result.h"

namespace tenon {

// Where the program finds its end of the control socket.
inline constexpr int kControlSocket = 3;

class ChildProcess {
 public:
  ChildProcess() = default;
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  Status Start(const FileDescriptor& control);
  // Kills the process unless it has ended, and returns how it ended: "exited with status 1". Any thread may call.
  std::string Stop() const;
  bool has_ended() const;
  // False in a fork of the app, which must leave the child to the process that started it.
  bool is_owned_by_this_process() const { return GetForkGeneration() == fork_generation_; }

 private:
  struct State;

  const int fork_generation_ = GetForkGeneration();
  std::shared_ptr<State> state_;
};

}  // namespace tenon
