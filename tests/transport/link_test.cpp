// Switchboards over real sockets, on loopback or in a network namespace of the test's own.
#include <arpa/inet.h>
#include <fcntl.h>
#include <gmock/gmock.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <thread>

#include "transport/certificates.hpp"
#include "transport/conformance.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {
namespace {

using namespace std::chrono_literals;
using channel::Party;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Credentials token() { return Credentials::from_secret("secret", false); }
Credentials encrypted() { return Credentials::from_secret("secret", true); }

Credentials certified(const Certificate& own, const Certificate& authority) {
  return Credentials::from_certificates(own.file, own.key_file, authority.file).value();
}

INSTANTIATE_TEST_SUITE_P(Tcp, Links,
                         testing::Values(Carrier{"token", Rig::over_tcp(token())},
                                         Carrier{"encrypted", Rig::over_tcp(encrypted())}),
                         testing::PrintToStringParamName());

TEST(Tcp, FramesSurviveResetsOverIpv6) {
  if (!open_listener({"::1", 0}).valid()) GTEST_SKIP() << "this machine has no IPv6";
  expect_frames_to_survive_resets(Rig::over_tcp(encrypted()), "::1");
}

TEST(Tcp, FramesSurviveResetsWithAKey) {
  const Scratch scratch;
  expect_frames_to_survive_resets(Rig::over_tcp(Credentials::from_key("").value()));
}

TEST(Tcp, FramesSurviveResetsWithCertificates) {
  const Scratch scratch;
  const Certificate authority(scratch);
  expect_frames_to_survive_resets(
      Rig::over_tcp(certified(Certificate(scratch, &authority), authority)));
}

/// Each calls the other.
void expect_refusal(const Credentials& one, const Credentials& other, const std::string& reason) {
  Rig rig;
  Party& a = rig.add(one);
  Party& b = rig.add(other);
  a.board->call(rig.at(b));
  b.board->call(rig.at(a));
  for (Party* party : {&a, &b}) {
    rig.until([&] { return !party->refusals.empty() && !party->turned_away.empty(); }, 5s);
    EXPECT_THAT(party->refusals, ElementsAre(HasSubstr(reason)));
    EXPECT_THAT(party->turned_away, ElementsAre(AllOf(HasSubstr("127.0.0.1"), HasSubstr(reason))));
    EXPECT_TRUE(party->met.empty());
  }
}

TEST(Tcp, BothEndsSayWhyCredentialsAreRefused) {
  const Scratch scratch;
  const Credentials key = Credentials::from_key("").value();
  expect_refusal(key, Credentials::from_key(scratch.file(make_secret())).value(), "another key");
  expect_refusal(token(), Credentials::from_secret("other", false), "another key");
  expect_refusal(encrypted(), Credentials::from_secret("other", true), "another key");
  expect_refusal(token(), encrypted(), "without --encrypt");

  const Certificate authority(scratch);
  const Certificate foreign(scratch);
  const Credentials good = certified(Certificate(scratch, &authority), authority);
  expect_refusal(good, key, "an agent with certificates");
  expect_refusal(good, certified(Certificate(scratch, &foreign), authority), "certificate");
  expect_refusal(good, certified(Certificate(scratch, &authority, -60), authority), "expired");
}

/// What a relay between two parties sees of the dialling one, which sends `text`.
std::string overhear(const Credentials& credentials, std::string_view text) {
  Rig rig;
  Party& a = rig.add(credentials);
  auto port = Network::choose({.loopback = true}).value().listen().value();
  const auto relay = Network::choose({.loopback = true}).value().listen().value();
  auto medium = Medium::open(credentials).value();
  medium->listen(std::move(port.socket));
  bool arrived = false;
  channel::Switchboard b({channel::PeerId{2}, "job", "b"}, std::move(medium), 20s, 100,
                         {.frame = [&](auto, auto) { arrived = true; }});
  a.board->introduce(channel::PeerId{2}, {{"127.0.0.1", relay.number}});
  a.board->send(channel::PeerId{2}, std::as_bytes(std::span(text)));
  os::Fd near;
  const os::Fd far = start_connecting({"127.0.0.1", port.number});
  const auto pass_on = [](const os::Fd& from, const os::Fd& to) {
    std::string bytes(4096, '\0');
    bytes.resize(std::max<std::ptrdiff_t>(
        receive_some(from.get(), std::as_writable_bytes(std::span(bytes))), 0));
    if (!bytes.empty()) say(to, bytes);
    return bytes;
  };
  std::string heard;
  EXPECT_TRUE(rig.until([&] {
    if (!near.valid()) near = os::Fd(::accept(relay.socket.get(), nullptr, nullptr));
    heard += pass_on(near, far);
    b.poll(Rig::now());
    pass_on(far, near);
    return arrived;
  }));
  return heard;
}

TEST(Tcp, EncryptionHidesTheFrames) {
  EXPECT_THAT(overhear(token(), "confidential"),
              AllOf(HasSubstr("confidential"), testing::Not(HasSubstr("secret"))));
  EXPECT_THAT(overhear(encrypted(), "confidential"), testing::Not(HasSubstr("confidential")));
}

TEST(Tcp, ATokenFitsOnlyItsOwnLink) {
  const std::string recorded = overhear(token(), "once");
  Rig rig;
  rig.add(token());
  Party& b = rig.add(token());
  const os::Fd again = start_connecting(rig.at(b));
  say(again, recorded);
  EXPECT_TRUE(rig.until([&] { return !b.turned_away.empty(); }));
  EXPECT_TRUE(b.got.empty());
}

/// Leaves the process `free` descriptors while it exists.
class Shortage {
 public:
  explicit Shortage(std::size_t free) {
    ::getrlimit(RLIMIT_NOFILE, &before_);
    const rlimit lower{256, before_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &lower);
    while (hoard_.emplace_back(::open("/dev/null", O_RDONLY | O_CLOEXEC)).valid()) continue;
    release(free + 1);
  }
  Shortage(const Shortage&) = delete;
  Shortage& operator=(const Shortage&) = delete;
  Shortage(Shortage&&) = delete;
  Shortage& operator=(Shortage&&) = delete;
  ~Shortage() { ::setrlimit(RLIMIT_NOFILE, &before_); }

  void release(std::size_t count) { hoard_.resize(hoard_.size() - count); }

 private:
  rlimit before_{};
  std::vector<os::Fd> hoard_;
};

TEST(Tcp, WithoutDescriptorsItSleepsAndThenLetsAPeerPastTheStrays) {
  Rig rig;
  Party& a = rig.add(token());
  Party& b = rig.add(token());
  ASSERT_TRUE(rig.exchange(rig.add(token()), b));  // OpenSSL opens files on first use.
  std::vector<os::Fd> strays(40);
  for (os::Fd& stray : strays) stray = start_connecting(rig.at(b));
  a.board->introduce(b.id, {rig.at(b)});
  a.send(b.id, 10);
  a.board->poll(Rig::now());

  Shortage shortage(0);
  rig.wakings = 0;
  EXPECT_FALSE(rig.until([&] { return b.has_all_from(a); }, 300ms));
  EXPECT_LT(rig.wakings, 100U);
  shortage.release(2);
  EXPECT_TRUE(rig.until([&] { return b.has_all_from(a); }, 5s));
}

TEST(Tcp, SaysWhatCameOfEachAddressAndFindsTheOneThatWorks) {
  Rig rig;
  rig.patience = 1s;
  Party& a = rig.add(encrypted());
  Party& b = rig.add(encrypted());
  Party& other = rig.add(encrypted());
  const Network loopback = Network::choose({.loopback = true}).value();
  const auto deaf = loopback.listen().value();
  const auto mute = loopback.listen().value();
  const auto web = loopback.listen().value();
  deafen(deaf.number, true);
  std::vector<wire::Address> addresses{{"127.0.0.1", deaf.number},
                                       {"127.0.0.1", mute.number},
                                       {"127.0.0.1", web.number},
                                       {"127.0.0.2", web.number},
                                       rig.at(other)};
  a.board->introduce(b.id, addresses);
  a.send(b.id, 10);
  std::vector<os::Fd> served;
  const auto listed =
      AllOf(HasSubstr(addresses[0].text() + ": no answer"),
            HasSubstr(addresses[1].text() + ": connected, but nothing answers"),
            HasSubstr(addresses[2].text() + ": what answers there is not Standfast"),
            HasSubstr(addresses[3].text() + ": Connection refused"),
            HasSubstr(addresses[4].text() + ": it leads to another peer, party 3"));
  rig.until([&] {
    if (os::Fd client(::accept(web.socket.get(), nullptr, nullptr)); client.valid()) {
      say(served.emplace_back(std::move(client)), "HTTP/1.1 400 Bad Request\r\n\r\n");
    }
    return !a.unreachable.empty() && testing::Value(a.unreachable.back().message(), listed);
  });
  EXPECT_THAT(a.unreachable.at(a.unreachable.size() - 1).message(), listed);

  addresses.push_back(rig.at(b));
  a.board->introduce(b.id, addresses);
  EXPECT_TRUE(rig.until([&] { return b.has_all_from(a); }));
  EXPECT_TRUE(other.undisturbed());
}

void add_address(const char* label, const char* address) {
  const os::Fd socket(::socket(AF_INET, SOCK_DGRAM, 0));
  ifreq request{};
  std::string_view(label).copy(static_cast<char*>(request.ifr_name), IFNAMSIZ - 1);
  std::memcpy(&request.ifr_addr, Endpoint::parse({address, 0})->get(), sizeof request.ifr_addr);
  ASSERT_EQ(::ioctl(socket.get(), SIOCSIFADDR, &request), 0);
  request.ifr_flags = IFF_UP;
  ASSERT_EQ(::ioctl(socket.get(), SIOCSIFFLAGS, &request), 0);
}

void expect_all_addresses_to_lead_to_one_socket() {
  add_address("lo", "127.0.0.1");
  EXPECT_THAT(Network::choose({}).value().addresses(), ElementsAre("127.0.0.1"));
  add_address("lo:0", "10.0.0.1");
  add_address("lo:1", "10.0.1.1");
  const std::vector<std::string> all = Network::choose({}).value().addresses();
  EXPECT_THAT(all, ElementsAre("10.0.0.1", "10.0.1.1"));
  EXPECT_THAT(Network::choose({.loopback = true, .address = "10.0.0.1"}).value().addresses(),
              ElementsAre("127.0.0.1"));

  Rig rig;
  Party& a = rig.add(token(), {});
  for (const std::string& address : all) a.board->call({address, rig.at(a).port});
  EXPECT_TRUE(rig.until([&] { return a.met.size() == all.size(); }));

  const std::vector<wire::Address> endpoint{{"10.0.0.1", 29400}};
  const auto claimed = claim_endpoint(endpoint, false).value();
  ASSERT_EQ(claimed.size(), 1U);
  const os::Fd client = start_connecting({"10.0.1.1", 29400});
  EXPECT_TRUE(os::await_readable(claimed[0], 10s));
}

TEST(Tcp, AllOfAHostsAddressesLeadToIt) {
  std::thread([] {
    if (::unshare(CLONE_NEWNET) != 0) GTEST_SKIP() << "it takes a network namespace";
    expect_all_addresses_to_lead_to_one_socket();
  }).join();
}

}  // namespace
}  // namespace standfast::transport::tcp
