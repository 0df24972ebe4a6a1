// Preloaded into peers where no network namespace can be made. Their launchers listen on every
// interface and have no setting against it, so a wildcard address becomes the loopback address,
// and any other address is refused.

#include <dlfcn.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace {

bool confine(in_addr& address) {
  if (address.s_addr == htonl(INADDR_ANY)) address.s_addr = htonl(INADDR_LOOPBACK);
  return ntohl(address.s_addr) >> 24U == IN_LOOPBACKNET;
}

bool confine(in6_addr& address) {
  // A listener on "::" is reached at 127.0.0.1 too, so it gets that address in IPv6's form.
  if (IN6_IS_ADDR_UNSPECIFIED(&address)) address.s6_addr32[2] = htonl(0xffff);
  if (!IN6_IS_ADDR_V4MAPPED(&address)) return IN6_IS_ADDR_LOOPBACK(&address);
  in_addr mapped{address.s6_addr32[3]};
  const bool allowed = confine(mapped);
  address.s6_addr32[3] = mapped.s_addr;
  return allowed;
}

int call_confined(const char* name, int socket, const sockaddr* address, socklen_t length) {
  sockaddr_storage copy{};
  std::memcpy(&copy, address, std::min<std::size_t>(length, sizeof copy));
  if ((copy.ss_family == AF_INET && !confine(reinterpret_cast<sockaddr_in&>(copy).sin_addr)) ||
      (copy.ss_family == AF_INET6 && !confine(reinterpret_cast<sockaddr_in6&>(copy).sin6_addr))) {
    errno = EACCES;
    return -1;
  }
  auto* next = reinterpret_cast<int (*)(int, const sockaddr*, socklen_t)>(dlsym(RTLD_NEXT, name));
  return next(socket, reinterpret_cast<const sockaddr*>(&copy), length);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved.
extern "C" int bind(int socket, const sockaddr* address, socklen_t length) noexcept {
  return call_confined("bind", socket, address, length);
}

extern "C" int connect(int socket, const sockaddr* address, socklen_t length) {
  return call_confined("connect", socket, address, length);
}

// PyTorch's store looks up its clients' names, and the resolver's own connect is not the one above.
extern "C" int getnameinfo(const sockaddr* address, socklen_t length, char* host,
                           socklen_t host_room, char* service, socklen_t service_room, int flags) {
  auto* next = reinterpret_cast<decltype(&getnameinfo)>(dlsym(RTLD_NEXT, "getnameinfo"));
  return next(address, length, host, host_room, service, service_room,
              (flags & ~NI_NAMEREQD) | NI_NUMERICHOST);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
