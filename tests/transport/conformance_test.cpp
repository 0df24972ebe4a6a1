#include "transport/conformance.hpp"

#include <gmock/gmock.h>
#include <linux/filter.h>
#include <sys/wait.h>

#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {

using namespace std::chrono_literals;
using channel::Party;
using testing::HasSubstr;

void deafen(std::uint16_t port, bool deaf) {
  sock_filter drop{BPF_RET | BPF_K, 0, 0, 0};
  const sock_fprog program{1, &drop};
  for (int fd = 0; fd < 256; ++fd) {
    Endpoint own;
    if (::getsockname(fd, own.get(), &own.size) != 0 || own.storage.ss_family != AF_INET ||
        spell(own.get()).port != port) {
      continue;
    }
    ::setsockopt(fd, SOL_SOCKET, deaf ? SO_ATTACH_FILTER : SO_DETACH_FILTER, &program,
                 sizeof program);
  }
}

void say(const os::Fd& socket, std::string_view text) {
  pollfd watched{socket.get(), POLLOUT, 0};
  ::poll(&watched, 1, 10'000);
  ASSERT_EQ(send_some(socket.get(), std::as_bytes(std::span(text))), std::ssize(text));
}

void expect_frames_to_survive_resets(const Rig::Opener& open, const std::string& address) {
  Rig rig;
  Party& a = rig.add(open, {.address = address});
  Party& b = rig.add(open, {.address = address});
  int resets = 0;
  a.on_frame = b.on_frame = [&](channel::PeerId) {
    if (++resets % 3 == 0) (resets % 2 == 0 ? a : b).board->reset_links();
  };
  for (std::size_t size = 0; size < 6 * limits::kMiB; size = 3 * size + 1) {
    a.send(b.id, size);
    b.send(a.id, size);
  }
  ASSERT_TRUE(rig.exchange(a, b, channel::kLargestFrame));
  EXPECT_TRUE(rig.until([&] { return a.board->settled() && b.board->settled(); }));
  EXPECT_TRUE(a.undisturbed() && b.undisturbed());
}

namespace {

TEST_P(Links, FramesSurviveResets) { expect_frames_to_survive_resets(GetParam().open); }

TEST_P(Links, FramesSurviveNewViews) {
  Rig rig;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  for (Party* renewed : {&a, &b, &a}) {
    ASSERT_TRUE(rig.exchange(a, b));
    a.send(b.id, 3 * limits::kMiB);
    b.send(a.id, 3 * limits::kMiB);
    renewed->board->flush();
    renewed->board->renew();
  }
  EXPECT_TRUE(rig.exchange(a, b));
  EXPECT_TRUE(a.undisturbed() && b.undisturbed());
}

TEST_P(Links, ASleeperIsWokenForEveryFrameAndForLittleElse) {
  Rig rig;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  ASSERT_TRUE(rig.exchange(a, b));
  rig.until(never, 300ms);
  rig.wakings = 0;
  rig.longest_sleep_ms = 100;
  rig.until(never, 300ms);
  EXPECT_LT(rig.wakings, 15U);

  rig.longest_sleep_ms = 20'000;
  const Instant start = Rig::now();
  for (std::size_t size = 1; size < 4 * limits::kMiB; size *= 4) {
    a.send(b.id, size);
    ASSERT_TRUE(rig.until([&] { return b.has_all_from(a); }));
  }
  EXPECT_LT(Rig::now() - start, 20s);
}

TEST_P(Links, StraysGoUnnoticed) {
  Rig rig;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  std::vector<os::Fd> strays(200);
  for (os::Fd& stray : strays) stray = start_connecting(rig.at(b));
  say(strays[197], "GET / HTTP/1.1\r\n\r\n");
  say(strays[198], std::string(5000, '\xff'));
  say(strays[199], "stand");
  EXPECT_TRUE(rig.exchange(a, b));
  for (const std::size_t closed : {0, 197, 198}) {
    EXPECT_TRUE(rig.until([&] { return os::await_readable(strays[closed], 0s); })) << closed;
  }
  EXPECT_TRUE(b.undisturbed());
}

TEST_P(Links, NoticesASilentCutAndResumesWhenItHeals) {
  Rig rig;
  rig.patience = 200ms;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  ASSERT_TRUE(rig.exchange(a, b));
  a.unreachable.clear();
  deafen(rig.at(b).port, true);
  rig.asleep = {b.id};  // Or it may notice first, and its reset would get through.
  a.send(b.id, 10);
  ASSERT_TRUE(rig.until([&] { return !a.unreachable.empty(); }));
  EXPECT_THAT(a.unreachable[0].message(), HasSubstr("its machine has stopped answering"));
  rig.asleep.clear();
  deafen(rig.at(b).port, false);
  EXPECT_TRUE(rig.exchange(a, b));
}

TEST_P(Links, APeerThatDoesNotPollKeepsItsLink) {
  Rig rig;
  rig.patience = 200ms;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  ASSERT_TRUE(rig.exchange(a, b));
  a.unreachable.clear();
  rig.asleep = {b.id};
  a.send(b.id, channel::kLargestFrame);
  rig.until(never, 2500ms);
  EXPECT_TRUE(a.undisturbed());
  rig.asleep.clear();
  EXPECT_TRUE(rig.exchange(a, b));
}

TEST_P(Links, WritingToAPeerThatIsGoneRaisesNoSignal) {
  Rig rig;
  rig.patience = 100ms;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  ASSERT_TRUE(rig.exchange(a, b));
  a.unreachable.clear();
  b.board.reset();
  for (int count = 0; count < 5; ++count) {
    a.send(b.id, 100);
    a.board->flush();
  }
  // A report may come before the first attempt has been answered.
  EXPECT_TRUE(rig.until([&] {
    return !a.unreachable.empty() &&
           testing::Value(a.unreachable.back().message(), HasSubstr("Connection refused"));
  }));
}

TEST_P(Links, AForkedChildLeavesTheLinksAlone) {
  Rig rig;
  Party& a = rig.add(GetParam().open);
  Party& b = rig.add(GetParam().open);
  ASSERT_TRUE(rig.exchange(a, b));
  a.board->introduce(b.id, {});  // So no other link can be made.
  const pid_t child = ::fork();
  if (child == 0) {
    a.board.reset();
    ::_exit(0);
  }
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  a.send(b.id, 10);
  b.send(a.id, 10);
  EXPECT_TRUE(rig.until([&] { return b.has_all_from(a) && a.has_all_from(b); }));
}

}  // namespace
}  // namespace standfast::transport::tcp
