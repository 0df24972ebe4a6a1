#pragma once

#include <memory>
#include <optional>
#include <string>

#include "os/fd.hpp"
#include "transport/medium.hpp"
#include "transport/tcp/credentials.hpp"
#include "transport/tcp/poller.hpp"

namespace standfast::transport::tcp {

class Tls;

/// One TCP connection. Each end starts with a preamble in the clear, the dialling end first: a
/// fixed text, the kind of its credentials and a nonce. That tells Standfast from junk, and makes
/// the link's tokens its own. TLS follows, unless the credentials are a bare token.
class Link final : public transport::Link, private Poller::Watcher {
 public:
  /// An invalid socket makes a link that has ended, for the reason in `errno`.
  Link(os::Fd socket, bool dialled, const wire::Address& remote, Credentials& credentials,
       Poller& poller);
  ~Link() override;

  [[nodiscard]] const Condition& condition() const override { return condition_; }
  std::size_t read(std::span<std::byte> into) override;
  std::size_t write(std::span<const std::byte> first, std::span<const std::byte> second) override;
  [[nodiscard]] bool gathers() const override { return !tls_; }
  std::size_t write_pieces(std::span<const Piece> pieces) override;
  [[nodiscard]] std::string token(std::string_view claim) const override;
  void reset() override;

 private:
  void on_ready() override;
  bool on_checkup(Instant now) override;

  void advance();
  bool send_preamble();
  bool receive_preamble();
  bool accept_preamble();
  std::size_t receive(std::span<std::byte> into);
  void after_tls();
  void await_room(bool wanted);
  void expect_delivery();
  void end(std::string trouble, Stage stage = Stage::ended);

  os::Fd socket_;
  bool dialled_;
  Credentials& credentials_;
  Poller& poller_;
  Condition condition_;
  std::string ours_;  ///< The preambles.
  std::string theirs_;
  std::unique_ptr<Tls> tls_;
  bool accepted_ = false;  ///< The other end has sent data, so it takes our credentials.
  bool awaits_room_;
  bool attended_ = false;
  std::optional<Instant> silent_since_;
};

}  // namespace standfast::transport::tcp
