#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <string>

#include "os/system.hpp"

namespace standfast::transport::tcp {

/// A folder that stands in for the home folder while it exists, with no key in the environment.
class Scratch {
 public:
  Scratch() {
    std::filesystem::create_directory(folder_);
    for (const char* name : {"HOME", "XDG_CONFIG_HOME", "STANDFAST_KEY"}) {
      before_[name] = os::variable(name);
      ::unsetenv(name);
    }
    os::set_variable("HOME", folder_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  Scratch(Scratch&&) = delete;
  Scratch& operator=(Scratch&&) = delete;
  ~Scratch() {
    for (const auto& [name, value] : before_) {
      value ? ::setenv(name.c_str(), value->c_str(), 1) : ::unsetenv(name.c_str());
    }
    std::filesystem::remove_all(folder_);
  }

  [[nodiscard]] std::string path(const std::string& name) const { return folder_ + "/" + name; }

  [[nodiscard]] std::string file(const std::string& text, int mode = 0600) const {
    std::string name = path(os::random_name());
    std::ofstream(name) << text;
    std::filesystem::permissions(name, static_cast<std::filesystem::perms>(mode));
    return name;
  }

 private:
  std::string folder_ = testing::TempDir() + "standfast-" + os::random_name();
  std::map<std::string, std::optional<std::string>> before_;
};

}  // namespace standfast::transport::tcp
