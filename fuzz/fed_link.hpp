#pragma once

#include <algorithm>
#include <string>

#include "parser.hpp"
#include "transport/medium.hpp"

namespace standfast::fuzz {

/// An open link that gives what it is fed, and keeps what is written. Every claim has the same
/// token, so that a greeting can be changed and still pass.
class FedLink final : public transport::Link {
 public:
  void feed(std::string_view bytes) {
    unread.append(bytes);
    if (notice) notice();
  }

  [[nodiscard]] const Condition& condition() const override { return condition_; }
  std::size_t read(std::span<std::byte> into) override {
    const std::size_t got = unread.copy(reinterpret_cast<char*>(into.data()), into.size());
    unread.erase(0, got);
    return got;
  }
  std::size_t write(std::span<const std::byte> first, std::span<const std::byte> second) override {
    written += text_of(first) + text_of(second);
    return first.size() + second.size();
  }
  [[nodiscard]] std::string token(std::string_view /*claim*/) const override { return "proof"; }
  void reset() override {
    condition_ = {Stage::ended, "the input", "it was reset"};
    feed({});
  }

  std::string unread;
  std::string written;

 private:
  Condition condition_{Stage::open, "the input", ""};
};

}  // namespace standfast::fuzz
