#pragma once

#include <atomic>
#include <memory>
#include <string_view>

#include "engine/request.hpp"
#include "rank/membership.hpp"
#include "rank/meter.hpp"

namespace standfast::rank {

/// What the copies of a Window share. Its end withdraws this rank's memory. Any thread may call,
/// once it is open.
class Opening {
 public:
  /// `counter` may be null.
  Opening(std::shared_ptr<Membership> group, std::shared_ptr<Meter> counter)
      : group_(std::move(group)), counter_(std::move(counter)) {}
  Opening(const Opening&) = delete;
  Opening& operator=(const Opening&) = delete;
  Opening(Opening&&) = delete;
  Opening& operator=(Opening&&) = delete;
  ~Opening() { withdraw(); }

  // As Group's and Window's:
  Status open(Output memory, const Options& options, std::string_view refusal);
  Status close(const Options& options);
  void withdraw();
  [[nodiscard]] std::size_t size(int rank) const;
  Status flush(const Membership& context, std::optional<Seconds> timeout) const;

  /// Why the window cannot be reached through the context, or nothing.
  [[nodiscard]] std::string_view obstacle(const Membership& context) const;
  /// Writes may arrive through it, so a thread that waits for them is to drive it.
  void fed_by(const Membership& context) const;

  [[nodiscard]] const engine::Shape& shape() const { return shape_; }
  [[nodiscard]] engine::Exposure& exposure() const { return *exposure_; }
  [[nodiscard]] Meter& notices() const { return *notices_; }

 private:
  Status expose(Output memory);

  const std::shared_ptr<Membership> group_;
  const std::shared_ptr<Meter> counter_;
  const std::shared_ptr<Meter> notices_ = std::make_shared<Meter>();
  engine::Shape shape_;
  std::shared_ptr<engine::Exposure> exposure_;
  std::atomic<bool> closing_ = false;
};

}  // namespace standfast::rank
