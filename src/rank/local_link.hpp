#pragma once

#include "rank/link.hpp"
#include "rank/serial.hpp"
#include "recovery/controller.hpp"
#include "store/table.hpp"
#include "transport/shm/stock.hpp"

namespace standfast::rank {

/// Stands in for the agent in a world of one that has no launcher. Its thread owns its members.
class LocalLink final : public Link {
 public:
  LocalLink();

  void listen(std::function<void(Delivery)> handler) override { handler_ = std::move(handler); }
  void close() override { thread_.close(); }
  void send(const wire::FromRank& message) override {
    thread_.post([this, message] { serve(message); });
  }
  wire::FlightLog& log() override { return log_; }

 private:
  void serve(const wire::FromRank& message);
  void grant(const recovery::Grant& order);

  wire::FlightLog log_{};
  recovery::Controller controller_{1, {kForever, kForever, std::nullopt}};
  store::Table table_;
  transport::shm::Stock stock_;
  std::function<void(Delivery)> handler_ = [](const Delivery&) {};
  Serial thread_{"sf-control"};
};

}  // namespace standfast::rank
