#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "transport/fabric/stream.hpp"
#include "transport/fabric/tether.hpp"

namespace standfast::transport::fabric {

class Medium;

/// A stream and its tether. Both ends say hello; the dialling end shows its card and the other
/// answers with its own. So a stranger learns no address or key, and costs no endpoint.
class Link final : public transport::Link {
 public:
  Link(Medium& medium, std::unique_ptr<transport::Link> tether, bool dialled);
  ~Link() override;

  [[nodiscard]] const Condition& condition() const override { return condition_; }
  std::size_t read(std::span<std::byte> into) override;
  std::size_t write(std::span<const std::byte> first, std::span<const std::byte> second) override;
  [[nodiscard]] std::string token(std::string_view claim) const override;
  void reset() override;

  // For the medium:

  [[nodiscard]] const Endpoint* endpoint() const {
    return stream_ ? &stream_->endpoint() : nullptr;
  }
  /// Takes the buffer.
  void receive(Buffer* message);
  /// Does what is to be done, and says whether the owner is due a notice.
  bool attend(Instant now);
  /// Whether it needs attention again, though nothing may happen.
  [[nodiscard]] bool restless() const;
  /// Several times a second.
  void check_up();
  void doze();
  /// Ends it for a fault of the provider's.
  void give_up(std::string trouble);
  void end(std::string trouble, Stage stage = Stage::ended);

 private:
  /// For how long a count has stood still short of its goal.
  class Stall {
   public:
    Duration measure(Instant now, std::uint64_t count, std::uint64_t goal);

   private:
    std::optional<Instant> since_;
    std::uint64_t count_ = 0;
  };

  [[nodiscard]] bool is_open() const { return condition_.stage == Stage::open; }
  void listen();
  Status hear(const Note& note);
  Status hear_hello(const Note& hello);
  Status hear_card(const Note& card);
  Status make_stream();
  void show_card();
  [[nodiscard]] std::string proof(bool of_dialler) const;
  void flush();
  void tell();
  void keep_deadlines(Instant now);

  Medium& medium_;
  const bool dialled_;
  const Key key_;
  Condition condition_;
  std::optional<Tether> tether_;  ///< Until it ends. What was sent before that can still be read.
  std::string salt_;              ///< The tether's own, once it is open.
  bool greeted_ = false;
  std::optional<Stream> stream_;  ///< From when this end shows its card.

  bool tugged_ = false;   ///< The tether has given notice.
  bool news_ = false;     ///< For the owner.
  bool blocked_ = false;  ///< The owner has more to write.
  std::string parting_;   ///< Why the tether ended.

  std::uint64_t told_ = 0;                 ///< Of so many messages the other end has had a note,
  std::uint64_t checked_ = 0;              ///< and so many were made at the last checkup.
  std::uint64_t expected_ = 0;             ///< What the other end has told.
  std::optional<std::uint64_t> dozes_at_;  ///< The other end, if it waits for a note.
  bool dozing_ = false;
  Stall sending_;
  Stall receiving_;
};

}  // namespace standfast::transport::fabric
