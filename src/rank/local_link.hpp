#pragma once

#include "rank/link.hpp"
#include "rank/serial.hpp"
#include "recovery/controller.hpp"
#include "store/fences.hpp"
#include "store/keeper.hpp"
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
  explicit LocalLink(const wire::Layout& layout);
  void serve(const wire::FromRank& message);
  void serve_store(const wire::Parcel& parcel);
  void carry_out(const store::Chores& chores);
  void grant(const recovery::Grant& order);

  wire::FlightLog log_{};
  recovery::Controller controller_{1,
                                   {.decision_deadline = kForever,
                                    .arrival_deadline = kForever,
                                    .replaces = false,
                                    .dumps = false}};
  store::Table table_;
  store::Fences fences_;
  store::Keeper keeper_;
  transport::shm::Stock stock_;
  std::function<void(Delivery)> handler_ = [](const Delivery&) {};
  Serial thread_{"sf-control"};
};

}  // namespace standfast::rank
