// What is settled before any link is made: the key, certificates, addresses and ports.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <array>
#include <latch>
#include <thread>

#include "transport/certificates.hpp"
#include "transport/scratch.hpp"
#include "transport/tcp/credentials.hpp"
#include "transport/tcp/key.hpp"
#include "transport/tcp/network.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::tcp {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kKey = "0123456789 abcdef";

template <typename T>
std::string complaint(const Result<T>& result) {
  return result.ok() ? "none" : result.error().message();
}

int mode_of(const std::string& path) {
  return static_cast<int>(std::filesystem::status(path).permissions());
}

TEST(Key, HostsThatStartAtOnceMakeOnePrivateKey) {
  const Scratch scratch;
  std::array<std::string, 8> keys;
  {
    std::latch start(keys.size());
    std::vector<std::jthread> hosts;
    hosts.reserve(keys.size());
    for (std::string& key : keys) {
      hosts.emplace_back([&] {
        start.arrive_and_wait();
        key = find_key("").value();
      });
    }
  }
  EXPECT_THAT(keys, testing::Each(AllOf(keys[0], testing::SizeIs(64))));
  const std::string folder = scratch.path(".config/standfast");
  EXPECT_EQ(mode_of(folder), 0700);
  EXPECT_EQ(mode_of(folder + "/key"), 0600);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder), {}), 1);

  os::set_variable("XDG_CONFIG_HOME", scratch.path("else/where"));
  const std::string other = find_key("").value();
  EXPECT_NE(other, keys[0]);
  EXPECT_EQ(find_key(scratch.path("else/where/standfast/key")).value(), other);
}

TEST(Key, ANamedFileComesFirstAndThenTheVariable) {
  const Scratch scratch;
  os::set_variable("STANDFAST_KEY", std::string(kKey) + "\n");
  EXPECT_EQ(find_key("").value(), kKey);
  EXPECT_EQ(find_key(scratch.file("another long enough key")).value(), "another long enough key");
  os::set_variable("STANDFAST_KEY", "");
  EXPECT_EQ(complaint(find_key("")), "STANDFAST_KEY is empty");
  EXPECT_FALSE(std::filesystem::exists(scratch.path(".config")));
}

TEST(Key, WhatEditorsAddMakesNoDifference) {
  const Scratch scratch;
  for (const char* before : {"", "\xEF\xBB\xBF", " \t", "\xEF\xBB\xBF\r\n"}) {
    for (const char* after : {"", "\n", "\r\n", " \n\n"}) {
      EXPECT_EQ(find_key(scratch.file(std::string(before).append(kKey).append(after))).value(),
                kKey);
    }
  }
}

TEST(Key, LineEndsNeitherChangeItNorCountTowardsItsLimit) {
  const Scratch scratch;
  const std::string key(kKey);
  for (const char* end : {"\n", "\r\n", "\r", " \n\n"}) {
    const std::string line = key + end;
    EXPECT_EQ(find_key(scratch.file(line + line)).value(),
              std::string(key).append("\n").append(key));
  }
  const std::string longest(kLongestKey, 'x');
  EXPECT_EQ(find_key(scratch.file("\xEF\xBB\xBF" + longest + "\r\n")).value(), longest);
  EXPECT_THAT(complaint(find_key(scratch.file(longest + "x"))), HasSubstr("over 4096 bytes"));
  EXPECT_THAT(complaint(find_key(scratch.file(key + std::string(9000, ' ') + key))),
              HasSubstr("too long"));
}

TEST(Key, ABadFileIsAClearError) {
  const Scratch scratch;
  EXPECT_THAT(complaint(find_key(scratch.file("\r\n"))), HasSubstr("is empty"));
  EXPECT_THAT(complaint(find_key(scratch.file("fifteen letters\n"))), HasSubstr("too short"));
  EXPECT_THAT(complaint(find_key(scratch.file(std::string(5000, 'x')))), HasSubstr("too long"));
  EXPECT_THAT(complaint(find_key(scratch.path("absent"))), HasSubstr("absent: No such file"));
  ASSERT_EQ(::mkfifo(scratch.path("pipe").c_str(), 0600), 0);
  EXPECT_THAT(complaint(find_key(scratch.path("pipe"))), HasSubstr("not a regular file"));
  for (const int mode : {0644, 0640, 0604, 0620, 0602, 0444, 0460}) {
    EXPECT_THAT(complaint(find_key(scratch.file(kKey, mode))), HasSubstr("chmod 600")) << mode;
  }
  for (const int mode : {0600, 0400, 0440}) EXPECT_TRUE(find_key(scratch.file(kKey, mode)).ok());
  os::set_variable("HOME", scratch.file("not a folder"));
  EXPECT_THAT(complaint(find_key("")), AllOf(HasSubstr("cannot make"), HasSubstr("--key-file")));
}

TEST(Certificates, ABadFileIsAClearError) {
  const Scratch scratch;
  const Certificate authority(scratch);
  const Certificate own(scratch, &authority);
  const auto load = [](const std::string& file, const std::string& key, const std::string& ca) {
    return complaint(Credentials::from_certificates(file, key, ca));
  };
  EXPECT_EQ(load(own.file, own.key_file, authority.file), "none");
  EXPECT_THAT(load(own.file, own.key_file, ""), HasSubstr("go together"));
  EXPECT_THAT(load(scratch.path("absent"), own.key_file, authority.file),
              HasSubstr("absent: No such file"));
  EXPECT_THAT(load(own.file, authority.key_file, authority.file), HasSubstr("mismatch"));
  EXPECT_THAT(load(own.file, own.key_file, scratch.file("junk")), HasSubstr("authority's"));
}

TEST(Network, KnowsLoopbackAsTyped) {
  for (const char* host :
       {"localhost", "LocalHost", "127.0.0.1", "127.8.0.2", "::1", "0:0::1", "::ffff:127.0.0.1"}) {
    EXPECT_TRUE(is_loopback(host)) << host;
  }
  for (const char* host : {"", "0.0.0.0", "::", "192.0.2.1", "127.example", "localhost.example"}) {
    EXPECT_FALSE(is_loopback(host)) << host;
  }
  EXPECT_THAT(resolve({"localhost", 5}).value(), testing::Contains(wire::Address{"127.0.0.1", 5}));
}

TEST(Network, ListensOnlyWhereItWasTold) {
  for (const auto& [choice, address] : std::vector<std::pair<Network::Choice, std::string>>{
           {{.loopback = true}, "127.0.0.1"},
           {{.interface = "lo"}, "127.0.0.1"},
           {{.address = "127.0.0.7"}, "127.0.0.7"},
           {{.address = "localhost"}, "127.0.0.1"}}) {
    const Network network = Network::choose(choice).value();
    ASSERT_THAT(network.addresses(), ElementsAre(address));
    const Network::Port port = network.listen().value();
    Endpoint bound;
    ::getsockname(port.socket.get(), bound.get(), &bound.size);
    EXPECT_EQ(spell(bound.get()), (wire::Address{address, port.number}));
    EXPECT_EQ(::fcntl(port.socket.get(), F_GETFD), FD_CLOEXEC);
  }
}

TEST(Network, AWrongChoiceListsTheRightOnes) {
  EXPECT_THAT(complaint(Network::choose({.interface = "nothing0"})),
              AllOf(HasSubstr("no interface \"nothing0\""), HasSubstr("lo (127.0.0.1)")));
  EXPECT_THAT(complaint(Network::choose({.address = "0.0.0.0"})),
              AllOf(HasSubstr("no address \"0.0.0.0\""), HasSubstr("lo (127.0.0.1)")));
}

TEST(Network, OneProcessAtATimeClaimsAnEndpoint) {
  const std::uint16_t port = Network::choose({.loopback = true}).value().listen().value().number;
  const std::vector<wire::Address> endpoint{{"127.0.0.1", port}};
  auto first = claim_endpoint(endpoint, true).value();
  ASSERT_FALSE(first.empty());
  EXPECT_THAT(complaint(claim_endpoint(endpoint, true)), ::testing::HasSubstr("in use"));

  // The end that closes first lingers on the port.
  const os::Fd client = start_connecting(endpoint[0]);
  ASSERT_TRUE(os::await_readable(first[0], std::chrono::seconds(10)));
  ASSERT_TRUE(os::Fd(::accept(first[0].get(), nullptr, nullptr)).valid());
  first.clear();
  EXPECT_FALSE(claim_endpoint(endpoint, true).value().empty());

  const std::vector<wire::Address> elsewhere{{"203.0.113.77", port}};
  EXPECT_TRUE(claim_endpoint(elsewhere, true).value().empty());
}

}  // namespace
}  // namespace standfast::transport::tcp
