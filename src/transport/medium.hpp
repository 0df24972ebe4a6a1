// What a transport gives the channel layer: streams of bytes that may end at any byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/time.hpp"
#include "standfast/error.hpp"
#include "wire/layout.hpp"

namespace standfast::transport {

/// One connection. No method waits. It must not outlive its medium. Destroying it lets the other
/// end read what was written, as far as the network allows.
class Link {
 public:
  enum class Stage : std::uint8_t {
    unheard,   ///< Dialled, and no machine has answered; or accepted, and it may be a stray.
    securing,  ///< The other end has yet to do its part.
    open,
    ended,
    refused,  ///< Ended, as one end does not accept the other's credentials.
  };
  struct Condition {
    Stage stage = Stage::unheard;
    std::string remote;   ///< The other end, for messages.
    std::string trouble;  ///< Why it has ended.

    [[nodiscard]] bool over() const { return stage >= Stage::ended; }
  };

  using Piece = std::span<const std::byte>;
  static constexpr std::size_t kPieces = 32;

  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  Link(Link&&) = delete;
  Link& operator=(Link&&) = delete;
  virtual ~Link() = default;

  [[nodiscard]] virtual const Condition& condition() const = 0;
  /// If it fills `into`, more may be waiting, with no notice of it.
  virtual std::size_t read(std::span<std::byte> into) = 0;
  /// Takes what it can of `first` and then `second`. What it leaves must be offered again after the
  /// next notice, with at least as much in the first span.
  virtual std::size_t write(std::span<const std::byte> first,
                            std::span<const std::byte> second) = 0;
  /// Whether it has `write_pieces`, and lets what that leaves be offered again in any other pieces.
  [[nodiscard]] virtual bool gathers() const { return false; }
  /// As `write`, for at most `kPieces`.
  virtual std::size_t write_pieces(std::span<const Piece> /*pieces*/) { return 0; }
  /// A proof of `claim` that only the job's processes can make. It is the same at both ends of an
  /// open link, and of no use on any other.
  [[nodiscard]] virtual std::string token(std::string_view claim) const = 0;
  /// Ends it as a fault of the network would. A notice follows.
  virtual void reset() = 0;

  /// Set by the owner, and called from Medium::poll when the link has opened or ended, has bytes to
  /// read, or takes bytes again. It may replace itself or destroy any link.
  std::function<void()> notice;
};

/// Makes links, and watches them.
class Medium {
 public:
  struct News {
    bool links = false;  ///< Some link was given notice.
    bool alarm = false;  ///< The time asked for with `wake_in` has come.
  };

  Medium() = default;
  Medium(const Medium&) = delete;
  Medium& operator=(const Medium&) = delete;
  Medium(Medium&&) = delete;
  Medium& operator=(Medium&&) = delete;
  virtual ~Medium() = default;

  /// The link may have ended already, and then gives no notice.
  virtual std::unique_ptr<Link> dial(const wire::Address& address) = 0;
  /// A link that the last `poll` found waiting, or null. An error means that there is no room for
  /// it until another link is destroyed.
  virtual Result<std::unique_ptr<Link>> accept() = 0;
  virtual News poll(Instant now) = 0;
  /// Sets the one alarm.
  virtual void wake_in(Duration delay) = 0;
  /// Comes between a `poll` and a sleep on `fd`. Other threads may use the medium meanwhile.
  virtual void doze() {}
  /// After `doze`: readable once `poll` has news or work, or a link waits to be accepted.
  [[nodiscard]] virtual int fd() const = 0;
  /// The job has a new view. A medium that may hold on to something for lost peers starts afresh,
  /// which resets its links.
  virtual void renew() {}
};

}  // namespace standfast::transport
