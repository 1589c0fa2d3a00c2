// Runs a plugin on behalf of an app, which starts this program and talks to it in the messages of schema/isolation.fbs.
#include <fcntl.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdio>
#include <string>
#include <thread>

#include "core/platform/child_process.h"
#include "tools/plugin_host/server.h"

int main(int argument_count, char** arguments) {
  using namespace tenon;
  using namespace tenon::isolation;

  // The check comes second, in case the app has ended before the kernel was asked to watch it.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (argument_count != 2 || arguments[1] != std::to_string(getppid()) ||
      fcntl(kControlSocket, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("tenon-plugin-host must be started by Tenon. To run a plugin in it, use the option `isolate`.\n",
               stderr);
    return 2;
  }
  std::signal(SIGXFSZ, SIG_IGN);       // Under `ulimit -f`, a driver's write fails instead of killing this process.
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What a driver prints must not mix with the app's output.

  Server server;
  const Channel control{FileDescriptor(kControlSocket)};
  for (FileDescriptor socket; control.Receive(0, Channel::kNever, &socket).ok();) {
    std::thread(&Server::Serve, &server, Channel(std::move(socket))).detach();
  }
  _exit(0);  // Other threads may still be in the plugin, so nothing can be destroyed.
}
