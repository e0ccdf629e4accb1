/* Preloaded into Gazebo, whose discovery listens on every interface and has no setting for it.
   An IPv4 socket that is bound to no address in particular is tied to the loopback device. */

#define _DEFAULT_SOURCE
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr *address, socklen_t length) {
  const struct sockaddr_in *internet = (const struct sockaddr_in *)address;
  if (internet->sin_family == AF_INET && internet->sin_addr.s_addr == htonl(INADDR_ANY) &&
      setsockopt(socket, SOL_SOCKET, SO_BINDTODEVICE, "lo", sizeof "lo") != 0) {
    return -1;
  }
  return syscall(SYS_bind, socket, address, length);
}
