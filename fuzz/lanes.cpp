// Frames of any kind, in any order, on the lane to a rank that has calls of its own under way.

#include <algorithm>
#include <deque>

#include "engine/messenger.hpp"
#include "os/mapping.hpp"
#include "script.hpp"

namespace standfast::fuzz {
namespace {

using transport::Frame;
using transport::Lane;

constexpr Rank kSelf{0};
constexpr Rank kPeer{1};
constexpr engine::Place kPlace{kSelf, 2};
constexpr std::uint64_t kWindow = 7;
constexpr std::size_t kElements = 5000;
constexpr int kMoves = 64;

/// The first three are the peer's. `write` is followed by a Frame, and the others by a Call.
enum class Move : std::uint8_t { write, read, grant, send, receive, probe, access, cancel };

struct Call {
  std::uint16_t count = 0;  ///< Of elements.
  std::uint8_t tag = 0;
  Access::Kind kind = Access::Kind::put;
};

/// Both ends use the rank's own copy, so there is nothing to repeat.
struct NoMirror final : transport::Mirror {
  void write(const std::byte* /*place*/, std::span<const std::byte> /*bytes*/,
             std::optional<Rank> /*reader*/) override {}
};

/// The lanes of two ranks, in shared memory or as copies, with the peer's ends.
struct Wiring {
  explicit Wiring(bool mirrored)
      : copy(mirrored ? std::reinterpret_pointer_cast<transport::Lanes>(
                            os::map_zeros(sizeof(transport::Lanes)).value())
                      : nullptr),
        mail(
            os::map_zeros(transport::Mail::bytes_for(2)).value(),
            [](std::size_t, std::size_t) { return Status(); }, {nullptr, copy},
            mirrored ? std::make_shared<NoMirror>() : nullptr),
        outlet(mirrored ? transport::Outlet(copy->in, *mail.mirror(), kSelf)
                        : mail.open(kPeer, kSelf).value()) {}

  [[nodiscard]] std::optional<transport::Inlet> inlet() const {
    return copy ? transport::Inlet(copy->out, *mail.mirror(), kSelf) : mail.find(kSelf, kPeer);
  }

  std::shared_ptr<transport::Lanes> copy;
  transport::Mail mail;
  transport::Outlet outlet;
};

/// Each buffer is an allocation of its own, so that the sanitizer sees a step outside it.
class Pair {
 public:
  explicit Pair(bool mirrored) : wiring_(mirrored) {
    windows_.add(kWindow, {std::make_shared<engine::Exposure>(memory_, landed_, notices_)});
    rank_.serve();
  }

  void play(Script& script) {
    const auto move = script.next<Move>();
    if (move == Move::write) {
      write(script.next<Frame>());
    } else {
      make(move, script.next<Call>());
    }
    for (int polls = 0; rank_.poll(); ++polls) SF_CHECK(polls < 10'000);
  }

  /// Whatever the peer has said, every call ends when it is lost. True if any good came of it all.
  bool finish() {
    rank_.depart({GroupId{1}, kPeer, false, {ErrorKind::peer_failed, "it is gone", {kPeer}}});
    bool any = landed_->read().value > 0;
    for (const std::unique_ptr<engine::Message>& call : calls_) {
      SF_CHECK(call->is_done());
      if (!call->status.ok()) continue;
      SF_CHECK(call->kind != wire::Kind::recv || call->envelope.bytes <= call->output.size());
      any = true;
    }
    return any;
  }

 private:
  using Words = std::vector<std::int64_t>;

  void write(Frame frame) {
    static const Bytes any_payload(UINT16_MAX, std::byte{1});
    frame.payload &= UINT16_MAX;
    if (frame.kind == Frame::Kind::offer) frame.slot %= Lane::kOffers;  // The outlet indexes by it.
    wiring_.outlet.write(frame, std::span(any_payload).first(frame.payload));
  }

  void read(Call call) {
    std::optional<transport::Inlet> inlet = wiring_.inlet();
    const std::optional<Frame> frame = inlet ? inlet->peek() : std::nullopt;
    if (!frame) return;
    inlet->pop(*frame, {});
    if (frame->kind == Frame::Kind::offer && inlet->take(*frame))
      inlet->answer(*frame, call.count != 0);
    inlet->acknowledge(call.tag);
  }

  void make(Move move, Call call) {
    if (move == Move::read) {
      read(call);
    } else if (move == Move::grant) {
      wiring_.outlet.next_answer();
    } else if (move == Move::send) {
      submit(
          std::make_unique<engine::Message>(buffer(call.count), 1, call.tag, std::nullopt, kPlace));
    } else if (move == Move::receive || move == Move::probe) {
      const wire::Kind kind = move == Move::receive ? wire::Kind::recv : wire::Kind::probe;
      const Match match{.source = 1, .tag = call.tag};
      submit(
          std::make_unique<engine::Message>(kind, buffer(call.count), match, std::nullopt, kPlace));
    } else if (move == Move::access) {
      const std::size_t inputs = call.kind == Access::Kind::compare_swap ? 2 : call.count;
      const Access access{call.kind, buffer(inputs), buffer(call.count), 1, call.tag};
      submit(std::make_unique<engine::Request>(access, shape_, kPlace));
    } else if (move == Move::cancel && call.count < calls_.size()) {
      rank_.cancel(*calls_[call.count], {ErrorKind::aborted, "it was cancelled", {}});
    }
  }

  Words& buffer(std::size_t count) { return buffers_.emplace_back(count % (2 * kElements)); }
  void submit(std::unique_ptr<engine::Message> call) {
    rank_.submit(*calls_.emplace_back(std::move(call)));
  }

  Wiring wiring_;
  Words memory_ = Words(kElements);
  std::shared_ptr<engine::Tally> landed_ = std::make_shared<engine::Tally>();
  std::shared_ptr<engine::Tally> notices_ = std::make_shared<engine::Tally>();
  engine::Exposures windows_;
  engine::Shape shape_{kWindow, DataType::int64, sizeof(std::int64_t), {kElements, kElements}};
  std::deque<Words> buffers_;
  std::vector<std::unique_ptr<engine::Message>> calls_;
  wire::FlightLog log_{};
  engine::Scope scope_{"world", {kSelf, kPeer}, kPlace, kForever, &log_, [](const auto&) {}};
  engine::Messenger rank_{scope_, GroupId{1}, wiring_.mail, windows_};
};

bool read_frames(std::string_view input) {
  Script script(input);
  Pair pair(script.next<std::uint8_t>() % 2 == 1);
  for (int moves = 0; moves < kMoves && !script.rest().empty(); ++moves) pair.play(script);
  return pair.finish();
}

Seeds sow_frames() {
  using enum Frame::Kind;
  const auto write = [](Frame frame) { return script_of(Move::write, frame); };
  const auto call = [](Move move, std::uint16_t count, Access::Kind kind = {}) {
    return script_of(move, Call{count, 0, kind});
  };
  constexpr std::uint16_t kEnd = Frame::kLast | Frame::kNotice;
  const Seeds stories{
      write({whole, 0, 16, 0, 16}) + call(Move::probe, 0) + call(Move::receive, 2),
      call(Move::receive, 5000) + write({offer, 3, 0, 0, 40'000, 1}) + call(Move::grant, 0) +
          write({piece, 0, 30'000}) + write({piece, 0, 10'000}),
      call(Move::send, 5000) + call(Move::read, 1) + call(Move::send, 1) + call(Move::cancel, 0),
      write({put, kEnd, 16, kWindow, 8}) + write({accumulate, kEnd, 16, kWindow, 8}) +
          write({get, 0, 0, kWindow, 8, 16}) + write({fetch_add, 0, 8, kWindow, 8, 8}) +
          write({compare_swap, 0, 16, kWindow, 8, 8}) + write({put, kEnd, 8, kWindow + 1}),
      call(Move::access, 2, Access::Kind::get) + call(Move::read, 0) + write({reply, 0, 16}) +
          call(Move::access, 2, Access::Kind::put) + call(Move::access, 0, Access::Kind::flush) +
          call(Move::read, 0) + write({refusal, 0, 0, kWindow, 128})};
  Seeds seeds;
  for (const std::string& story : stories) seeds.insert(seeds.end(), {'\0' + story, '\1' + story});
  return seeds;
}

const Parser kFrames{"lane", read_frames, sow_frames};

}  // namespace
}  // namespace standfast::fuzz
