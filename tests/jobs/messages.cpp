// Ranks that send and receive.

#include <malloc.h>

#include <deque>
#include <numeric>

#include "resets.hpp"

namespace {

using namespace standfast;
using namespace program;

constexpr std::size_t kWhole = 16 << 10;  // The most that is sent without waiting for a receive.
constexpr Seconds kBriefly{0.05};

/// Bytes that repeat at no power of two.
Bytes letter(std::size_t size, std::uint64_t salt) {
  Bytes bytes(size);
  for (std::size_t i = 0; i < size; ++i) bytes[i] = static_cast<std::byte>((i + salt) % 251);
  return bytes;
}

void post(const Group& group, std::size_t size, int to, std::uint64_t tag) {
  const Bytes bytes = letter(size, tag);
  group.send(bytes, to, tag).value();
}

/// Receives into a buffer with room to spare, and requires the letter that goes with the tag.
Envelope take(const Group& group, std::size_t most, const Match& match) {
  Bytes bytes(most + 1, std::byte{255});
  const Envelope envelope = group.recv(bytes, match).value();
  Bytes wanted = letter(envelope.bytes, envelope.tag);
  wanted.resize(bytes.size(), std::byte{255});
  require(bytes == wanted, "a message is right, and the rest of the buffer is untouched");
  return envelope;
}

/// Around the ring, with tags that need all 64 bits.
void sizes(Group& world) {
  const int next = (world.rank() + 1) % world.size();
  const int previous = (world.rank() + world.size() - 1) % world.size();
  for (const std::size_t edge : {1UL, 64UL, kWhole, 32UL << 10, 256UL << 10, 3UL << 20}) {
    for (const std::size_t size : {edge - 1, edge, edge + 1}) {
      const Envelope wanted{previous, ~size, size};
      const Bytes bytes = letter(size, wanted.tag);
      const Work sending = world.start_send(bytes, next, wanted.tag);
      if (size % 2 == 0)
        require(world.probe({previous, wanted.tag}).value() == wanted, "a probe sees it");
      require(take(world, size, {previous, wanted.tag}) == wanted, "the envelope is right");
      sending.wait().value();
    }
  }
  require(!world.try_probe({.ignore = kAnyTag}).value(), "nothing is left");
  world.barrier().value();
}

/// All others send rank 0 small and large messages at once. It takes the odd tags first.
void order(const Group& world) {
  constexpr std::uint64_t kEach = 200;
  const auto size_of = [](std::uint64_t tag) { return tag % 3 == 0 ? kWhole + tag : tag; };
  std::deque<Bytes> letters;
  std::vector<Work> works;
  for (std::uint64_t tag = 0; tag < kEach && world.rank() != 0; ++tag) {
    works.push_back(world.start_send(letters.emplace_back(letter(size_of(tag), tag)), 0, tag));
  }
  for (const Work& work : works) work.wait().value();
  if (world.rank() != 0) return;
  for (const std::uint64_t parity : {1, 0}) {
    std::vector<std::uint64_t> next(world.size(), parity);
    for (std::uint64_t left = (world.size() - 1) * kEach / 2; left > 0; --left) {
      const Envelope got = take(world, 2 * kWhole, {.tag = parity, .ignore = ~std::uint64_t{1}});
      require(got.tag == next.at(got.source) && got.bytes == size_of(got.tag), "order is kept");
      next.at(got.source) += 2;
    }
  }
}

/// Calls that fail between rank 0 and rank 1, none of which may harm the next.
void mishaps(Group& world, std::size_t size) {
  const int rank = world.rank();
  Bytes large(2 * kWhole, std::byte{255});
  const Work unwanted = rank == 0 ? world.start_send(large, 1, 1) : world.start_recv(large, {0, 2});
  world.barrier().value();
  require(unwanted.cancel() && !unwanted.cancel(), "what nothing has matched is cancelled, once");
  report(rank, "cancelled", unwanted.wait());
  world.barrier().value();
  if (rank == 0) report(rank, "timeout", world.send(large, 1, 1, kBriefly));
  if (rank == 1) report(rank, "timeout", status_of(world.recv(large, {0, 2}, kBriefly)));
  report(rank, "no-such-rank", world.send(large, 2));
  world.barrier().value();

  if (rank == 0) {
    for (const std::uint64_t tag : {3, 2, 1}) post(world, size, 1, tag);
    return;
  }
  Bytes small(size, std::byte{255});
  const Work cut = world.start_recv(std::span(small).first(size - 1), {0, 3});
  report(rank, "truncated", cut.wait());
  require(small.back() == std::byte{255} && !cut.cancel(), "nothing is written past the buffer");
  for (const std::uint64_t tag : {2, 1}) {
    require(take(world, size, {.ignore = kAnyTag}) == Envelope{0, tag, size},
            "failed calls leave nothing behind");
  }
}

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

/// Rank 1 reads all that comes, since it waits for the last message, and takes none before that.
void flood(Group& world) {
  constexpr int kLetters = 3000;
  const Bytes bytes = letter(kWhole, 0);
  world.barrier().value();  // A libfabric provider takes memory when it first connects.
  const std::int64_t before = heap_bytes();
  world.barrier().value();
  if (world.rank() == 0) {
    std::vector<Work> works;
    while (works.size() < kLetters) works.push_back(world.start_send(bytes, 1));
    post(world, 1, 1, 1);
    report(0, "sent", std::ranges::count_if(works, &Work::test) * std::ssize(bytes));
    world.barrier().value();
    for (const Work& work : works) work.wait().value();
    return;
  }
  take(world, 1, {0, 1});
  report(1, "grown", heap_bytes() - before);
  world.barrier().value();
  for (int i = 0; i < kLetters; ++i) require(take(world, kWhole, {0}).bytes == kWhole, "all come");
}

/// Rank 2 is to receive from rank 3 or, `at` "send", to send to it; a fault is injected there,
/// unless it leaves. Ranks 0 and 1 talk afterwards, into a receive that was waiting all along.
void lose(Group& world, const Arguments& arguments) {
  const int rank = world.rank();
  const bool victim_sends = arguments.text("at") == "send";
  Bytes large(1 << 20);
  std::optional<Work> waiting;
  if (rank == 0) waiting = world.start_recv(large, {1});
  if (rank == 1) waiting = world.start_recv(large, {.tag = 9});
  if (rank == 3) waiting = victim_sends ? world.start_recv(large, {2}) : world.start_send(large, 2);
  world.barrier().value();
  if (rank == 2) {
    if (arguments.text("how") == "leave") return;
    (victim_sends ? world.send(large, 3) : status_of(world.recv(large, {3}))).value();
  }
  if (rank == 3) {
    report(rank, "pending", waiting->wait());
    report(rank, "send", world.send({}, 2));
    report(rank, "recv", status_of(world.recv({}, {2})));
    report(rank, "probe", status_of(world.try_probe({2})));
  }
  require(!world.barrier().ok(), "all know of the loss");
  if (rank == 1) post(world, large.size(), 0, 0);
  if (rank == 0) {
    require(waiting->envelope().value().source == 1 && large == letter(large.size(), 0), "it came");
    post(world, 1, 1, 9);
  }
  if (rank == 1) report(rank, "any", waiting->wait());
  world.shrink().value().barrier().value();
}

/// Rank 0 sends a small message and offers a large one, and dies before rank 1 looks.
void last_words(Group& world) {
  Bytes large(1 << 20);
  std::optional<Work> offer;
  if (world.rank() == 0) {
    post(world, 100, 1, 1);
    offer = world.start_send(large, 1, 2);
  }
  world.barrier().value();  // Over a link, both have then arrived.
  if (world.rank() == 0) die();
  require(!world.barrier().ok(), "the loss is known");
  require(take(world, 100, {0, 1}).bytes == 100, "what was sent whole is still good");
  report(1, "offered", status_of(world.recv(large, {0, 2})));
}

/// Rank 0 sends small messages and goes at once. Rank 1 joins only then.
void parting(Job& job, const std::string& how) {
  constexpr std::uint64_t kLetters = 10;
  const Group group =
      how == "release" ? job.world().subgroup(std::array{0, 1}).value() : job.world();
  for (std::uint64_t tag = 0; tag < kLetters; ++tag) {
    if (group.rank() == 0) post(group, kWhole, 1, tag);
    if (group.rank() == 1) take(group, kWhole, {0, tag});
  }
  open_gate("sent");
  if (how == "return" || how == "release") return;
  report(group.rank(), "done");
  if (how == "exit") std::exit(0);
  job.leave_at_exit();
  std::_Exit(0);
}

void huge(const Group& world, std::size_t words) {
  std::vector<std::uint32_t> data(words);
  if (world.rank() == 0) {
    std::iota(data.begin(), data.end(), 1);
    world.send(data, 1).value();
    return;
  }
  require(world.recv(data, {0}).value().bytes == 4 * words, "its size is right");
  require(std::ranges::equal(data, std::views::iota(std::size_t{1}, words + 1)), "it is right");
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  if (arguments.text("mode") == "parting" && std::getenv("RANK") == std::string("1")) {
    await_gate("sent");
    if (arguments.number("victim") == 1) die();
  }
  Job job = init().value();
  Group& world = job.world();
  const auto sizes_in_threads = [&] {
    std::vector<Group> groups;
    while (groups.size() < 3) groups.push_back(world.split(0, -world.rank()).value().value());
    in_threads(3, [&](int thread) { sizes(groups.at(thread)); });
  };
  const std::map<std::string, std::function<void()>> modes{
      {"sizes", [&] { sizes(world); }},
      {"threads", sizes_in_threads},
      {"order", [&] { order(world); }},
      {"mishaps", [&] { mishaps(world, arguments.number("size")); }},
      {"flood", [&] { flood(world); }},
      {"lose", [&] { lose(world, arguments); }},
      {"last_words", [&] { last_words(world); }},
      {"parting", [&] { parting(job, arguments.text("how")); }},
      {"huge", [&] { huge(world, arguments.number("count")); }},
  };
  run_through_resets(world, arguments.number("resets", 0), modes.at(arguments.text("mode")));
  report(world.rank(), "done");
}
