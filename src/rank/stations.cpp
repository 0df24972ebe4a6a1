#include "rank/stations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <new>
#include <system_error>
#include <utility>

#include "base/text.hpp"
#include "base/try.hpp"
#include "kernels/checksum.hpp"
#include "rank/meter.hpp"

namespace standfast::rank {
namespace {

std::optional<GroupId> addressee(const wire::ToRank& message) {
  return std::visit(
      [](const auto& news) -> std::optional<GroupId> {
        if constexpr (requires { news.group; }) return news.group;
        return std::nullopt;
      },
      message);
}

}  // namespace

Stations::Stations(const wire::Welcome& welcome, Manners manners, Link& link, Mailbox& mailbox,
                   Setup& setup, Transports& transports)
    : rank_(welcome.rank),
      timeout_(welcome.timeout),
      caches_(welcome.caches),
      manners_(std::move(manners)),
      link_(link),
      mailbox_(mailbox),
      setup_(setup),
      transports_(transports),
      world_(add(all_ranks(welcome.layout.sites.size()), 0, "world")) {
  Meter::wait_like(manners_, timeout_);
}

std::vector<std::shared_ptr<Station>> Stations::all() const {
  const std::scoped_lock lock(mutex_);
  return stations_;
}

std::shared_ptr<Station> Stations::add(std::vector<Rank> members, std::uint64_t key,
                                       std::string name) {
  const auto place = static_cast<std::size_t>(std::ranges::find(members, rank_) - members.begin());
  engine::Scope scope{name.empty() ? name_ranks(members) : std::move(name),
                      {},
                      {rank_at(place), members.size()},
                      timeout_,
                      &link_.log(),
                      [this](const wire::FromRank& message) { link_.send(message); }};
  scope.members = std::move(members);

  auto self = std::make_shared<std::weak_ptr<Station>>();
  const auto call_back = [this, self](const std::shared_ptr<engine::Callback>& callback) {
    callbacks_.post([self, callback] {
      callback->run();
      if (const std::shared_ptr<Station> station = self->lock()) station->driver.locked([] {});
    });
  };
  auto station =
      std::make_shared<Station>(scope, key, !setup_.over(), manners_,
                                engine::Settings{call_back, 0, caches_}, windows_, handlers_);
  *self = station;
  station->engine.witness([this, key](const engine::Operation& done) { setup_.note(key, done); });

  const std::scoped_lock lock(mutex_);
  if (closed_) station->close(*closed_);
  return stations_.emplace_back(std::move(station));
}

Result<std::shared_ptr<Station>> Stations::create(Station& parent, std::vector<Rank> members,
                                                  bool survivors_only, std::string name) {
  const std::uint64_t recipe = kernels::checksum(std::as_bytes(std::span(members))) +
                               (2 * kernels::checksum(std::as_bytes(std::span(name)))) +
                               (survivors_only ? 1 : 0);
  const std::uint64_t key = parent.next_key(recipe);
  if (setup_.replaying())
    return add(std::move(members), key, std::move(name));  // The repair attaches it.

  std::shared_ptr<Station> made;
  SF_TRY(attach({0, key, std::move(members), survivors_only, parent.group()},
                [&](const std::vector<Rank>& granted) -> Station& {
                  made = add(granted, key, std::move(name));
                  return *made;
                }));
  return made;
}

Status Stations::attach(wire::Attach request,
                        const std::function<Station&(const std::vector<Rank>&)>& station_for) {
  const auto install = [&, key = request.key](const wire::Granted& granted,
                                              const os::Fd& file) -> Status {
    if (granted.failure) return wire::to_error(*granted.failure);
    const auto is_other = [&](const auto& station) { return station->key != key; };
    if (std::cmp_greater(std::ranges::count_if(all(), is_other), limits::kGroups)) {
      return Error(ErrorKind::invalid_argument,
                   fmt::format("a rank has at most {} groups besides the world", limits::kGroups));
    }
    const Result<transport::Board> board = transports_.board(granted.group, granted.members, file);
    SF_TRY(board);
    try {
      station_for(granted.members)
          .install(granted.group, board.value(), granted.members, granted.stopped);
    } catch (const std::bad_alloc&) {
      return Error(ErrorKind::system, "out of memory");
    }
    return {};
  };
  return ask(std::move(request), [&](const wire::Granted& granted, const os::Fd& file) {
    Status installed = install(granted, file);
    if (installed.ok()) return installed;
    transports_.retire(granted.group);
    link_.send(wire::Detach{{granted.group},
                            "could not set the group up: " + installed.error().message()});
    return installed;
  });
}

void Stations::release(Station& station) {
  if (&station == world_.get()) return;  // A rank leaves the world only with the job.
  const wire::Progress progress =
      station.close({ErrorKind::aborted, "this rank has left the group", {}});
  transports_.linger(progress.group, timeout_, manners_.interrupted);
  transports_.retire(progress.group);
  const std::scoped_lock lock(mutex_);
  link_.send(wire::Detach{progress, ""});
  std::erase_if(stations_, [&](const auto& each) { return each.get() == &station; });
}

Status Stations::open_post(Station& station) {
  const auto open = [&](const wire::Granted& granted, os::Fd file) -> Status {
    if (granted.failure) return wire::to_error(*granted.failure);
    Result<transport::Mail> mail =
        transports_.mail(granted.group, granted.members, std::move(file));
    SF_TRY(mail);
    station.open_post(std::move(mail).value());
    return {};
  };
  const std::scoped_lock lock(station.subscribing);
  while (!station.post->is_open()) SF_TRY(ask(wire::Subscribe{0, station.group()}, open));
  return {};
}

Status Stations::flush(std::optional<std::uint64_t> family, std::optional<Seconds> timeout) {
  Status first;
  for (const std::shared_ptr<Station>& station : all()) {
    if (station->family != family.value_or(station->family)) continue;
    const Status flushed = station->post->flush({}, timeout);
    if (first.ok()) first = flushed;
  }
  return first;
}

void Stations::after_functions(const std::function<void()>& chore) {
  try {
    callbacks_.post(chore);
  } catch (const std::system_error&) {
    chore();  // With no thread, none is running.
  }
}

Status Stations::revive() {
  windows_.renew();
  for (const std::shared_ptr<Station>& station : all()) {
    station->rewind_keys();
    if (!station->lasting) {
      station->post->shut();
      continue;
    }
    if (station != world_) {
      SF_TRY(attach({.key = station->key, .members = station->first_members},
                    [&](const std::vector<Rank>&) -> Station& { return *station; }));
    }
    if (station->post->serving()) SF_TRY(open_post(*station));
  }
  return {};
}

std::vector<wire::Progress> Stations::close(const wire::Failure& cause) {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = cause;
  }
  std::vector<wire::Progress> progress;
  for (const std::shared_ptr<Station>& station : all()) progress.push_back(station->close(cause));
  return progress;
}

template <typename Request>
Status Stations::ask(Request request, Taker taker) {
  {
    const std::scoped_lock lock(taking_);
    request.id = ++requests_;
    takers_.emplace(request.id, std::move(taker));
  }
  link_.send(request);
  const Result<wire::ToRank> reply = mailbox_.insist([&](const wire::ToRank& message) {
    const auto* granted = std::get_if<wire::Granted>(&message);
    return granted != nullptr && granted->id == request.id;
  });
  {
    const std::scoped_lock lock(taking_);
    takers_.erase(request.id);
  }
  SF_TRY(reply);
  const auto& failure = std::get<wire::Granted>(reply.value()).failure;
  return failure ? wire::to_error(*failure) : Status();
}

void Stations::take(wire::Granted granted, os::Fd file) {
  const std::scoped_lock lock(taking_);
  const auto taker = takers_.find(granted.id);
  if (taker == takers_.end()) return;
  if (const Status taken = taker->second(granted, std::move(file)); !taken.ok())
    granted.failure = wire::to_failure(taken.error());
  mailbox_.put(std::move(granted));
}

void Stations::receive(Delivery delivery) {
  if (auto* granted = std::get_if<wire::Granted>(&delivery.message)) {
    take(std::move(*granted),
         delivery.files.empty() ? os::Fd() : std::move(delivery.files.front()));
    return;
  }
  const auto* departure = std::get_if<wire::Departed>(&delivery.message);
  const std::vector<std::shared_ptr<Station>> stations = all();
  for (const std::shared_ptr<Station>& station : stations) {
    // Its last writes to a window may have come through any context.
    if (departure != nullptr && departure->rank && station->post->serving())
      station->post->catch_up();
  }
  for (const std::shared_ptr<Station>& station : stations) {
    if (station->group() == addressee(delivery.message)) station->receive(delivery.message);
  }
  if (departure != nullptr) transports_.note(*departure);
}

}  // namespace standfast::rank
