#pragma once

#include <functional>
#include <memory>
#include <string>

#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::cli {

struct HttpReply {
  int status = 200;
  const char* type = "text/plain; charset=utf-8";
  std::string body{};
};

/// Answers GET and HEAD on threads of its own, until it is destroyed, and refuses all else.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const std::string& path)>;

  /// Port 0 picks a free one. Several threads may call `get` at once.
  static Result<std::unique_ptr<HttpServer>> start(const wire::Address& address, Handler get);

  virtual ~HttpServer() = default;

  [[nodiscard]] virtual std::string url() const = 0;
  [[nodiscard]] virtual bool on_loopback() const = 0;
  /// The system has refused it a connection, and it takes no more.
  [[nodiscard]] virtual bool failed() const = 0;
};

}  // namespace standfast::cli
