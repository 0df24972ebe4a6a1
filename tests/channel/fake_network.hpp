// Links in memory, which stall, are cut and are reset at any byte. They give no more notices than
// transport::Link promises.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "transport/medium.hpp"

namespace standfast::channel {

class FakeNetwork {
 public:
  explicit FakeNetwork(unsigned seed) : random_(seed) {}

  std::size_t draw(std::size_t below) { return random_() % below; }

  /// It listens on `port`, at every host but "silent". At "narrow", large packets end the link.
  std::unique_ptr<transport::Medium> medium(std::uint16_t port, std::string secret = "secret") {
    backlogs[port];
    return std::make_unique<Medium>(*this, port, std::move(secret));
  }

  /// One millisecond passes.
  void step() {
    now += std::chrono::milliseconds(1);
    std::erase_if(wires_, [](const auto& wire) { return wire.use_count() == 1; });
    for (const auto& wire : wires_) {
      if (cut || wire->address.host == "silent") continue;
      if (!std::exchange(wire->connected, true)) connect(wire);
      carry(*wire, wire->ends[0], wire->ends[1]);
      carry(*wire, wire->ends[1], wire->ends[0]);
    }
  }

  void reset_one() {
    if (!wires_.empty()) wires_[draw(wires_.size())]->broken = true;
  }
  /// Those that a link or a backlog still holds.
  [[nodiscard]] std::size_t connections() const { return wires_.size(); }

  struct End {
    std::string flight;  ///< Written here, and on its way.
    std::string arrived;
    bool closed = false;
    bool told = false;  ///< Of the end. Each learns of it in its own time.
    bool news = false;
    bool wants_room = false;
  };
  struct Wire {
    wire::Address address;
    std::size_t serial = 0;
    std::array<End, 2> ends{};  ///< The dialling one first.
    bool connected = false;
    bool broken = false;
  };

  Instant now;
  bool erratic = false;  ///< Bytes move in pieces of any size, and often not at all.
  bool cut = false;
  std::size_t capacity = 1U << 20U;
  std::size_t reset_after = std::numeric_limits<std::size_t>::max();  ///< Bytes carried.
  std::function<void(std::string&)> tamper;                           ///< With what is written.
  std::map<std::uint16_t, std::deque<std::shared_ptr<Wire>>> backlogs;
  std::vector<wire::Address> dialled;
  std::size_t writes = 0;
  std::size_t written = 0;

 private:
  class Medium;

  class Link final : public transport::Link {
   public:
    Link(Medium& medium, std::shared_ptr<Wire> wire, std::size_t side)
        : medium_(medium), wire_(std::move(wire)), end_(wire_->ends[side]) {
      condition_.remote = wire_->address.text();
      medium_.links.push_back(this);
    }
    ~Link() override {
      end_.closed = true;
      *std::find(medium_.links.begin(), medium_.links.end(), this) = nullptr;
    }

    [[nodiscard]] const Condition& condition() const override { return condition_; }

    std::size_t read(std::span<std::byte> into) override {
      if (condition_.stage != Stage::open) return 0;
      const std::size_t size = end_.arrived.copy(reinterpret_cast<char*>(into.data()), into.size());
      end_.arrived.erase(0, size);
      if (size == 0 && end_.told) condition_ = {Stage::ended, condition_.remote, "reset"};
      return size;
    }

    std::size_t write(std::span<const std::byte> first,
                      std::span<const std::byte> second) override {
      return write_pieces(std::array{first, second});
    }

    [[nodiscard]] bool gathers() const override { return wire_->serial % 4 != 0; }

    std::size_t write_pieces(std::span<const Piece> pieces) override {
      FakeNetwork& network = medium_.network;
      std::string bytes;
      std::size_t offered = 0;
      for (const Piece part : pieces) {
        offered += part.size();
        const std::size_t size = std::min(part.size(), room() - bytes.size());
        if (size != 0) bytes.append(reinterpret_cast<const char*>(part.data()), size);
      }
      if (network.tamper) network.tamper(bytes);
      end_.flight += bytes;
      end_.wants_room = bytes.size() < offered;
      ++network.writes;
      network.written += bytes.size();
      return bytes.size();
    }

    [[nodiscard]] std::string token(std::string_view claim) const override {
      return std::to_string(std::hash<std::string>()(
          medium_.secret + std::to_string(wire_->serial) + std::string(claim)));
    }

    void reset() override { wire_->broken = end_.told = true; }

    bool give_notice() {
      if (condition_.stage == Stage::unheard && end_.told) {
        condition_ = {Stage::ended, condition_.remote, "refused"};
      } else if (condition_.stage == Stage::unheard && wire_->connected && !wire_->broken) {
        condition_.stage = Stage::open;
        end_.news = true;
      }
      if (!std::exchange(end_.news, false) && !end_.told && !(end_.wants_room && room() != 0)) {
        return false;
      }
      const auto call = notice;
      call();
      return true;
    }

   private:
    [[nodiscard]] std::size_t room() const { return medium_.network.capacity - end_.flight.size(); }

    Medium& medium_;
    std::shared_ptr<Wire> wire_;
    End& end_;
    Condition condition_;
  };

  class Medium final : public transport::Medium {
   public:
    Medium(FakeNetwork& owner, std::uint16_t port, std::string key)
        : network(owner), secret(std::move(key)), port_(port) {}
    ~Medium() override { network.backlogs.erase(port_); }

    std::unique_ptr<transport::Link> dial(const wire::Address& address) override {
      network.dialled.push_back(address);
      network.wires_.push_back(std::make_shared<Wire>(Wire{address, network.dialled.size()}));
      return std::make_unique<Link>(*this, network.wires_.back(), 0);
    }

    Result<std::unique_ptr<transport::Link>> accept() override {
      std::unique_ptr<transport::Link> link;
      if (auto& backlog = network.backlogs[port_]; !backlog.empty()) {
        link = std::make_unique<Link>(*this, backlog.front(), 1);
        backlog.pop_front();
      }
      return link;
    }

    News poll(Instant time) override {
      News news{.alarm = time >= alarm_};
      if (news.alarm) alarm_ = Instant::max();
      std::erase(links, nullptr);
      for (Link* const& link : links) {
        if (link != nullptr && link->give_notice()) news.links = true;
      }
      return news;
    }

    void wake_in(Duration delay) override { alarm_ = network.now + delay; }
    [[nodiscard]] int fd() const override { return -1; }

    FakeNetwork& network;
    std::string secret;
    std::vector<Link*> links;

   private:
    std::uint16_t port_;
    Instant alarm_ = Instant::max();
  };

  void connect(const std::shared_ptr<Wire>& wire) {
    const auto backlog = backlogs.find(wire->address.port);
    if (backlog == backlogs.end()) {
      wire->broken = true;
    } else {
      backlog->second.push_back(wire);
    }
  }

  void carry(Wire& wire, End& from, End& to) {
    if (erratic && draw(2) == 0) return;
    if (wire.broken || (from.closed && from.flight.empty())) {
      to.told = to.told || !erratic || draw(10) == 0;
      return;
    }
    std::size_t size = std::min({from.flight.size(), capacity - to.arrived.size(), reset_after});
    if (wire.address.host == "narrow" && size > 1500) {
      wire.broken = true;
      return;
    }
    if (erratic && draw(2) == 0) size = draw(size + 1);
    to.arrived.append(from.flight, 0, size);
    from.flight.erase(0, size);
    to.news = to.news || size != 0;
    reset_after -= size;
    if (reset_after == 0) {
      wire.broken = true;
      reset_after = std::numeric_limits<std::size_t>::max();
    }
  }

  std::mt19937 random_;
  std::vector<std::shared_ptr<Wire>> wires_;
};

}  // namespace standfast::channel
