#include "transport/tcp/medium.hpp"

#include <fcntl.h>

#include <cerrno>

#include "base/try.hpp"
#include "transport/tcp/link.hpp"
#include "transport/tcp/poller.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {

/// A listening socket.
class Medium::Door : private Poller::Watcher {
 public:
  Door(os::Fd socket, Poller& poller) : socket_(std::move(socket)), poller_(poller) {
    ::fcntl(socket_.get(), F_SETFL, O_NONBLOCK);
    knocked_ = muted_ = !poller_.watch(socket_.get(), *this, EPOLLIN);
  }
  Door(const Door&) = delete;
  Door& operator=(const Door&) = delete;
  Door(Door&&) = delete;
  Door& operator=(Door&&) = delete;
  virtual ~Door() { poller_.forget(socket_.get(), *this); }

  /// Whether `accept` is worth a system call.
  [[nodiscard]] bool knocked() const { return knocked_; }

  /// The descriptor is invalid if the caller has gone.
  Result<os::Fd> accept(Endpoint& remote) {
    os::Fd socket(
        ::accept4(socket_.get(), remote.get(), &remote.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!socket.valid() &&
        (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM)) {
      Error error = os::failure("accept a connection");
      // The socket stays readable, and would keep the owner from ever sleeping.
      if (!std::exchange(muted_, true)) poller_.forget(socket_.get(), *this);
      return error;
    }
    if (muted_) muted_ = !poller_.watch(socket_.get(), *this, EPOLLIN);
    // Without a free descriptor, `accept4` fails before it looks whether anybody waits.
    knocked_ = muted_ || os::await_readable(socket_, Duration::zero());
    return socket;
  }

 private:
  void on_ready() override { knocked_ = true; }

  os::Fd socket_;
  Poller& poller_;
  bool knocked_ = false;
  bool muted_ = false;  ///< The poller does not watch it.
};

Result<std::unique_ptr<Medium>> Medium::open(Credentials credentials) {
  auto poller = Poller::open();
  SF_TRY(poller);
  return std::make_unique<Medium>(std::move(credentials), std::move(poller).value());
}

Medium::Medium(Credentials credentials, std::unique_ptr<Poller> poller)
    : credentials_(std::move(credentials)), poller_(std::move(poller)) {}

Medium::~Medium() = default;

void Medium::listen(os::Fd socket) {
  doors_.push_back(std::make_unique<Door>(std::move(socket), *poller_));
}

std::unique_ptr<transport::Link> Medium::dial(const wire::Address& address) {
  return std::make_unique<Link>(start_connecting(address), true, address, credentials_, *poller_);
}

Result<std::unique_ptr<transport::Link>> Medium::accept() {
  std::unique_ptr<transport::Link> link;
  for (const auto& door : doors_) {
    if (link || !door->knocked()) continue;
    Endpoint remote;
    auto socket = door->accept(remote);
    SF_TRY(socket);
    if (!socket.value().valid()) continue;
    link = std::make_unique<Link>(std::move(socket).value(), false, spell(remote.get()),
                                  credentials_, *poller_);
  }
  return link;
}

Medium::News Medium::poll(Instant now) { return poller_->poll(now); }

void Medium::wake_in(Duration delay) { poller_->wake_in(delay); }

int Medium::fd() const { return poller_->fd(); }

}  // namespace standfast::transport::tcp
