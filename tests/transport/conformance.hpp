// What holds for the links of every medium. Each medium's tests instantiate the suite.
#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

#include "transport/rig.hpp"

namespace standfast::transport::tcp {

struct Carrier {
  std::string name;
  Rig::Opener open;

  friend std::ostream& operator<<(std::ostream& out, const Carrier& carrier) {
    return out << carrier.name;
  }
};

class Links : public testing::TestWithParam<Carrier> {};

inline bool never() { return false; }

/// Has this process's sockets on the port drop every packet, or take them again.
void deafen(std::uint16_t port, bool deaf);
void say(const os::Fd& socket, std::string_view text);
void expect_frames_to_survive_resets(const Rig::Opener& open,
                                     const std::string& address = "127.0.0.1");

}  // namespace standfast::transport::tcp
