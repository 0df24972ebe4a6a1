#include "rank/station.hpp"

#include <array>
#include <utility>

#include "base/overloaded.hpp"
#include "kernels/checksum.hpp"

namespace standfast::rank {

void Station::install(GroupId group, transport::Board board, std::vector<Rank> members,
                      bool stopped) {
  {
    const std::scoped_lock lock(mutex_);
    if (closed_) return;
  }
  post->shut();
  obituary.clear();
  driver.locked([&] {
    engine.install(group, std::move(board), std::move(members));
    if (stopped) engine.stop();
    const std::scoped_lock lock(mutex_);
    scope_ = engine.scope();
    place_ = pack(scope_.place);
    group_ = group;
    stopped_ = engine.stopped();
  });
}

std::vector<Rank> Station::members() const {
  const std::scoped_lock lock(mutex_);
  return scope_.members;
}

void Station::open_post(transport::Mail mail) {
  std::unique_lock lock(mutex_);
  engine::Scope scope = scope_;
  lock.unlock();
  post->open(std::move(scope), group_, std::move(mail));
}

void Station::receive(const wire::ToRank& message) {
  std::visit(
      Overloaded{
          [&](const wire::Stop&) {
            driver.locked([&] {
              engine.scope().tell(wire::Report{engine.stop()});
              stopped_ = true;
            });
          },
          [&](const wire::Verdict& verdict) { driver.locked([&] { engine.settle(verdict); }); },
          [&](const wire::Muster& muster) { driver.locked([&] { engine.answer(muster); }); },
          [&](const wire::Absentees& absentees) { driver.locked([&] { engine.hear(absentees); }); },
          [&](const wire::Departed& news) {
            post->depart(news);
            obituary.note(news);
          },
          [&](const wire::Overdue& news) { post->expire(news); }, [](const auto&) {}},
      message);
}

wire::Progress Station::close(const wire::Failure& cause) {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  post->close(cause);
  obituary.close();
  wire::Progress progress;
  driver.locked([&] {
    stopped_ = true;
    progress = engine.close(cause);
  });
  return progress;
}

std::uint64_t Station::next_key(std::uint64_t recipe) {
  const std::scoped_lock lock(mutex_);
  const std::array<std::uint64_t, 3> origin{key, recipe, made_[recipe]++};
  return kernels::checksum(std::as_bytes(std::span(origin)));
}

void Station::mark_keys() {
  const std::scoped_lock lock(mutex_);
  made_in_setup_ = made_;
}

void Station::rewind_keys() {
  const std::scoped_lock lock(mutex_);
  made_ = made_in_setup_;
}

}  // namespace standfast::rank
