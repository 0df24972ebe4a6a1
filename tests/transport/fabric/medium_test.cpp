#include "transport/fabric/medium.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>

#include "transport/conformance.hpp"
#include "transport/fabric/files.hpp"
#include "transport/fabric/stand_in.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::fabric {
namespace {

using namespace std::chrono_literals;
using channel::Party;
using tcp::Carrier;
using tcp::Links;
using tcp::Rig;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Settings settings(Duration deadline = 10s) {
  return {.secret = "secret", .addresses = {"127.0.0.1"}, .peers = 2, .deadline = deadline};
}

Rig::Opener over(const Conduct& wanted, const Settings& chosen = settings()) {
  return [=](os::Fd socket) {
    conduct() = wanted;
    return Medium::open(stand_in(), chosen, std::move(socket)).value();
  };
}

std::string failure_to_open(const Conduct& wanted, const Settings& chosen) {
  conduct() = wanted;
  auto port = tcp::Network::choose({.loopback = true}).value().listen().value();
  return Medium::open(stand_in(), chosen, std::move(port.socket)).error().message();
}

std::vector<std::string> files_of(int pid) {
  std::vector<std::string> names;
  for (const auto& file : std::filesystem::directory_iterator("/dev/shm")) {
    if (maker_of(file.path().filename().native()) == pid) names.push_back(file.path());
  }
  return names;
}

INSTANTIATE_TEST_SUITE_P(Fabric, Links,
                         testing::Values(Carrier{"tcp", over({})},
                                         Carrier{"shm", over({.provider = "shm"})},
                                         Carrier{"awkward", over({.has_descriptor = false,
                                                                  .reverses = true,
                                                                  .outlives_memory = true})}),
                         testing::PrintToStringParamName());

TEST(Fabric, RegistersMemoryOnceAndGivesAllOfItBack) {
  for (const bool outlives_memory : {false, true}) {
    tally() = {};
    {
      Rig rig;
      Party& a = rig.add(over({.outlives_memory = outlives_memory}));
      Party& b = rig.add(over({.outlives_memory = outlives_memory}));
      for (int round = 0; round < 10; ++round) ASSERT_TRUE(rig.exchange(a, b, 4 * limits::kMiB));
      EXPECT_LE(tally().registrations, 2 * 3U);
      EXPECT_EQ(tally().endpoints_opened, 2U);
      a.board->renew();
      ASSERT_TRUE(rig.exchange(a, b));
      EXPECT_EQ(tally().endpoints_opened, 3U);
      EXPECT_EQ(tally().open_domains, 2U);
    }
    EXPECT_EQ(tally().open_domains, 0U);
  }
}

/// The tethers work all along.
void expect_deadline(bool Conduct::* fault, const std::string& reason) {
  Rig rig;
  rig.patience = 400ms;
  Party& a = rig.add(over({}, settings(300ms)));
  Party& b = rig.add(over({}, settings(300ms)));
  ASSERT_TRUE(rig.exchange(a, b));
  ASSERT_TRUE(rig.until([&] { return a.board->settled() && b.board->settled(); }));
  a.unreachable.clear();
  b.unreachable.clear();
  tally() = {};
  conduct().*fault = true;
  a.send(b.id, 10);
  b.send(a.id, 10);
  ASSERT_TRUE(rig.until([&] { return !a.unreachable.empty() && !b.unreachable.empty(); }));
  EXPECT_THAT(a.unreachable[0].message() + b.unreachable[0].message(), HasSubstr(reason));
  EXPECT_TRUE(rig.until([] { return tally().endpoints_opened > 0; }));
  conduct().*fault = false;
  EXPECT_TRUE(rig.exchange(a, b));
}

TEST(Fabric, ASendThatIsRefusedForEverHasADeadline) {
  expect_deadline(&Conduct::refuses, "libfabric has refused a message for 100 ms");
}

TEST(Fabric, AMessageThatNeverArrivesHasADeadline) {
  expect_deadline(&Conduct::loses, "libfabric has not delivered a message for 100 ms");
}

TEST(Fabric, BuffersThatTheProviderKeepsAreTakenBackWithTheEndpoint) {
  Rig rig;
  Party& a = rig.add(over({.hoards = true}));
  Party& b = rig.add(over({.hoards = true}));
  tally() = {};
  for (int round = 0; round < 800; ++round) ASSERT_TRUE(rig.exchange(a, b));
  EXPECT_GT(tally().endpoints_opened, 0U);
  EXPECT_TRUE(a.undisturbed() && b.undisturbed());
}

TEST(Fabric, APeerThatIsGoneOrDoesNotPollHoldsUpNoOther) {
  for (const char* provider : {"tcp", "shm"}) {
    Rig rig;
    Settings wide = settings();
    wide.peers = 3;
    const Rig::Opener open = over({.provider = provider}, wide);
    Party& a = rig.add(open);
    Party& gone = rig.add(open);
    Party& frozen = rig.add(open);
    Party& healthy = rig.add(open);
    for (Party* peer : {&gone, &frozen}) {
      ASSERT_TRUE(rig.exchange(a, *peer));
      a.send(peer->id, channel::kLargestFrame);
    }
    a.board->flush();
    gone.board.reset();
    rig.asleep = {frozen.id};
    EXPECT_TRUE(rig.exchange(a, healthy, channel::kLargestFrame)) << provider;
  }
}

/// Resets this process's connections that are no tethers, and counts them.
int reset_all_but(const std::set<std::uint16_t>& ports) {
  int count = 0;
  for (int fd = 0; fd < 256; ++fd) {
    tcp::Endpoint own;
    tcp::Endpoint other;
    if (::getsockname(fd, own.get(), &own.size) != 0 || own.storage.ss_family != AF_INET ||
        ::getpeername(fd, other.get(), &other.size) != 0 ||
        ports.contains(tcp::spell(own.get()).port) ||
        ports.contains(tcp::spell(other.get()).port)) {
      continue;
    }
    tcp::abort_connection(fd);
    ++count;
  }
  return count;
}

TEST(Fabric, FramesSurviveResetsOfTheProvidersOwnConnections) {
  Rig rig;
  Party& a = rig.add(over({}, settings(600ms)));
  Party& b = rig.add(over({}, settings(600ms)));
  int frames = 0;
  int resets = 0;
  a.on_frame = b.on_frame = [&](channel::PeerId) {
    if (++frames % 20 == 0) resets += reset_all_but({rig.at(a).port, rig.at(b).port});
  };
  for (int frame = 0; frame < 50; ++frame) {
    a.send(b.id, 200'000);
    b.send(a.id, 200'000);
  }
  EXPECT_TRUE(rig.exchange(a, b));
  EXPECT_GT(resets, 0);
  EXPECT_TRUE(a.undisturbed() && b.undisturbed());
}

void expect_refusal(const Rig::Opener& one, const Rig::Opener& other, const std::string& reason) {
  Rig rig;
  Party& a = rig.add(one);
  Party& b = rig.add(other);
  tally() = {};
  a.board->call(rig.at(b));
  rig.until([&] { return !a.refusals.empty() && !b.turned_away.empty(); });
  EXPECT_THAT(a.refusals, ElementsAre(HasSubstr(reason)));
  EXPECT_THAT(b.turned_away, ElementsAre(HasSubstr(reason)));
  EXPECT_EQ(tally().endpoints_opened, 0U);
}

TEST(Fabric, BothEndsSayWhyALinkIsRefused) {
  Settings other = settings();
  other.secret = "another";
  expect_refusal(over({.provider = "shm"}), over({.provider = "shm"}, other), "another key");
  expect_refusal(over({}), over({.provider = "shm"}), "give all hosts one FI_PROVIDER");
}

TEST(Fabric, SaysWhyItCannotBeOpened) {
  EXPECT_THAT(failure_to_open({.provider = "pigeon"}, settings()), HasSubstr("has no provider"));
  EXPECT_THAT(failure_to_open({.registers = false}, settings()), HasSubstr("ulimit -l"));
  Settings elsewhere = settings();
  elsewhere.addresses = {"192.0.2.200"};
  EXPECT_THAT(failure_to_open({}, elsewhere),
              AllOf(HasSubstr("at 192.0.2.200; it has "), HasSubstr("at 127.0.0.1")));
}

TEST(Fabric, AWorkingLinkHasNoFile) {
  Rig rig;
  Party& a = rig.add(over({.provider = "shm"}));
  Party& b = rig.add(over({.provider = "shm"}));
  ASSERT_TRUE(rig.exchange(a, b));
  EXPECT_THAT(files_of(::getpid()), IsEmpty());
}

TEST(Fabric, AnEndThatDiesInTheTurnstileKeepsNobodyWaiting) {
  const std::string name = make_file_name();
  const auto turnstile = Turnstile::make(name).value();
  ASSERT_TRUE(turnstile->try_lock());
  turnstile->unlock();
  const pid_t child = ::fork();
  if (child == 0) ::_exit(Turnstile::join(name).value().release()->try_lock() ? 0 : 1);
  int status = 0;
  ASSERT_EQ(::waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
  EXPECT_FALSE(turnstile->try_lock());
  EXPECT_THAT(files_of(::getpid()), IsEmpty());
}

TEST(Fabric, OnlyTheFilesOfTheDeadAreLeftovers) {
  const pid_t child = ::fork();
  const std::string file = "/dev/shm/" + make_file_name();
  std::ofstream(file) << '.';
  if (child == 0) ::_exit(0);
  siginfo_t ending{};
  ASSERT_EQ(::waitid(P_PID, child, &ending, WEXITED | WNOWAIT), 0);
  EXPECT_EQ(files_of(child).size(), 1U);
  ASSERT_EQ(::waitpid(child, nullptr, 0), child);
  remove_leftovers();
  EXPECT_THAT(files_of(child), IsEmpty());
  EXPECT_TRUE(std::filesystem::remove(file));
}

}  // namespace
}  // namespace standfast::transport::fabric
