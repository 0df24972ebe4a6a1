#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "transport/medium.hpp"

namespace standfast::transport::fabric {

struct Note {
  enum class Kind : std::uint8_t {
    hello,   ///< The first. A proof that the sender is of the job, and then its provider's name.
    card,    ///< The second. The name of its endpoint, and as the number its key.
    made,    ///< It has made so many messages, which should come.
    dozing,  ///< It has had so many, and sleeps until it is told of more.
  };

  Kind kind{};
  std::uint64_t number = 0;
  std::string text{};
};

/// The TCP connection beside a link. It carries none of the link's bytes, but what a datagram
/// endpoint cannot say: who the other end is, that it has gone, and that a message is missing.
class Tether {
 public:
  explicit Tether(std::unique_ptr<transport::Link> link) : link_(std::move(link)) {}

  [[nodiscard]] transport::Link& link() const { return *link_; }

  /// Notes are few between two of the other end's, so what waits for room stays small.
  void send(const Note& note);
  void flush();
  /// After a notice, until it gives nothing. Junk resets the connection.
  std::optional<Note> next();

 private:
  std::unique_ptr<transport::Link> link_;
  std::string unsent_;
  std::string heard_;
  bool drained_ = false;  ///< The last read came short, so a notice comes with more.
};

}  // namespace standfast::transport::fabric
