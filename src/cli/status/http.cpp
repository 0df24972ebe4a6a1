#include "cli/status/http.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <httplib.h>
#include <strings.h>

#include "base/try.hpp"
#include "cli/status/visit.hpp"
#include "os/system.hpp"

namespace standfast::cli {
namespace {

constexpr std::size_t kThreads = 8;  // Further clients wait for their turn.

bool is_loopback(const sockaddr_storage& address) {
  if (address.ss_family == AF_INET) {
    const in_addr& four = reinterpret_cast<const sockaddr_in&>(address).sin_addr;
    return ntohl(four.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
  }
  const in6_addr& six = reinterpret_cast<const sockaddr_in6&>(address).sin6_addr;
  return IN6_IS_ADDR_LOOPBACK(&six) ||
         (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == IN_LOOPBACKNET);
}

/// A foreign page can have its own name resolve to loopback, but its requests still carry that
/// name. Any port will do, since a tunnel may have another.
bool is_ours(const std::string& header, const std::string& own_name) {
  const bool bracketed = header.starts_with('[');
  const std::string name =
      bracketed ? header.substr(1, header.find(']') - 1) : header.substr(0, header.find(':'));
  in6_addr parsed{};
  return header.empty() || ::strcasecmp(name.c_str(), "localhost") == 0 ||
         ::strcasecmp(name.c_str(), own_name.c_str()) == 0 ||
         ::inet_pton(bracketed ? AF_INET6 : AF_INET, name.c_str(), &parsed) == 1;
}

class Server final : public HttpServer, public httplib::Server {
 public:
  Server(wire::Address address, HttpServer::Handler get)
      : address_(std::move(address)), get_(std::move(get)) {
    new_task_queue = [] { return new httplib::ThreadPool(kThreads); };
    // The default is SO_REUSEPORT, with which two jobs would take turns on one port.
    set_socket_options([](int socket) {
      const int yes = 1;
      ::setsockopt(socket, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    });
    set_default_headers({{"Allow", "GET, HEAD"},
                         {"Cache-Control", "no-store"},
                         {"X-Content-Type-Options", "nosniff"},
                         {"X-Frame-Options", "DENY"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      const HttpReply reply = reply_to(request);
      response.status = reply.status;
      response.set_content(reply.body, reply.type);
      return HandlerResponse::Handled;
    });
  }

  ~Server() override {
    if (!thread_.joinable()) return;
    ending_ = true;
    // `stop` does nothing until the thread has begun to listen.
    while (!is_running() && !ended_) std::this_thread::yield();
    stop();
    thread_.join();
  }

  Status open() {
    errno = 0;
    const int port = address_.port == 0                           ? bind_to_any_port(address_.host)
                     : bind_to_port(address_.host, address_.port) ? address_.port
                                                                  : -1;
    if (port < 0) {
      if (errno == EADDRINUSE || errno == EADDRNOTAVAIL || errno == EACCES)
        return os::failure("serve at " + url());
      return Error(ErrorKind::invalid_argument,
                   fmt::format("cannot serve at {}: this machine has no such address", url()));
    }
    address_.port = static_cast<std::uint16_t>(port);
    ::listen(svr_sock_, SOMAXCONN);  // The library's own backlog is 5.
    sockaddr_storage bound{};
    socklen_t size = sizeof bound;
    if (::getsockname(svr_sock_, reinterpret_cast<sockaddr*>(&bound), &size) != 0)
      return os::failure("serve at " + url());
    on_loopback_ = is_loopback(bound);
    thread_ = os::start_thread("http", [this] {
      listen_after_bind();
      ended_ = true;
    });
    return {};
  }

  [[nodiscard]] std::string url() const override { return "http://" + address_.text() + '/'; }
  [[nodiscard]] bool on_loopback() const override { return on_loopback_; }
  [[nodiscard]] bool failed() const override { return ended_; }

 private:
  HttpReply reply_to(const httplib::Request& request) const {
    if (on_loopback_ && !is_ours(request.get_header_value("Host"), address_.host))
      return {.status = 403, .body = "ask for this server as localhost, or by its address\n"};
    if (request.method != "GET" && request.method != "HEAD")
      return {.status = 405, .body = "this server is read-only\n"};
    return get_(request.path);
  }

  /// The library would read a request of any size for any time, so it is not given the socket.
  bool process_and_close_socket(socket_t socket) override {
    const os::Fd client(socket);
    if (ending_) return true;
    attend(client, [this](const std::string& request) {
      httplib::detail::BufferStream stream;
      stream.write(request.data(), request.size());
      process(*this, stream);
      return stream.get_buffer().substr(request.size());
    });
    return true;
  }

  /// Later versions of the library also take the addresses of both ends.
  static void process(auto& self, httplib::Stream& stream) {
    bool closed = false;
    if constexpr (requires { self.process_request(stream, true, closed, nullptr); }) {
      self.process_request(stream, true, closed, nullptr);
    } else {
      self.process_request(stream, "", 0, "", 0, true, closed, nullptr);
    }
  }

  wire::Address address_;
  HttpServer::Handler get_;
  bool on_loopback_ = true;
  std::atomic<bool> ending_ = false;
  std::atomic<bool> ended_ = false;
  std::thread thread_;
};

}  // namespace

Result<std::unique_ptr<HttpServer>> HttpServer::start(const wire::Address& address, Handler get) {
  auto server = std::make_unique<Server>(address, std::move(get));
  SF_TRY(server->open());
  return std::unique_ptr<HttpServer>(std::move(server));
}

}  // namespace standfast::cli
