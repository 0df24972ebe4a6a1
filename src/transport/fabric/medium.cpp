#include "transport/fabric/medium.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <cstring>
#include <thread>
#include <utility>

#include "base/try.hpp"
#include "os/system.hpp"
#include "transport/fabric/files.hpp"
#include "transport/fabric/link.hpp"
#include "transport/tcp/key.hpp"

namespace standfast::transport::fabric {
namespace {

using namespace std::chrono_literals;

constexpr Duration kCheckupPeriod = 100ms;
// While there is work that no descriptor tells of, the naps between polls grow between these.
constexpr Duration kShortestNap = 50us;
constexpr Duration kLongestNap = 25ms;
constexpr Duration kLastSends = 100ms;  // Then the endpoint is closed with them.

// A window each way, and as much again for credits and for a link that is being replaced.
constexpr std::size_t kBuffersPerPeer = 4 * Stream::kWindow;

}  // namespace

Result<std::unique_ptr<transport::Medium>> Medium::open(const Library& library,
                                                        const Settings& settings, os::Fd listener) {
  const SignalKeeper keeper;
  auto provider = Provider::choose(library, settings.addresses);
  SF_TRY(provider);
  auto tethers = tcp::Medium::open(tcp::Credentials::from_secret(settings.secret, false));
  SF_TRY(tethers);
  tethers.value()->listen(std::move(listener));
  auto medium =
      std::make_unique<Medium>(std::move(provider).value(), settings, std::move(tethers).value());
  SF_TRY(medium->prepare());
  return std::unique_ptr<transport::Medium>(std::move(medium));
}

Medium::Medium(Provider provider, const Settings& settings, std::unique_ptr<tcp::Medium> tethers)
    : provider_(std::move(provider)),
      credentials_(tcp::Credentials::from_secret(settings.secret, false)),
      peers_(provider_.shares_memory() ? 1 : settings.peers),
      deadline_(settings.deadline),
      forks_(os::fork_count()),
      tethers_(std::move(tethers)) {}

/// The first endpoint shows whether the provider works, and has it install its signal handlers now.
Status Medium::prepare() {
  epoll_ = os::Fd(::epoll_create1(EPOLL_CLOEXEC));
  timer_ = os::Fd(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC));
  if (!epoll_.valid() || !timer_.valid()) return os::failure("watch libfabric");
  SF_TRY(watch(timer_.get()));
  SF_TRY(watch(tethers_->fd()));
  SF_TRY(endpoint());
  close_unwanted();
  if (provider_.shares_memory()) remove_leftovers();
  return {};
}

Medium::~Medium() {
  if (forks_ != os::fork_count() || provider_.shares_memory()) return;
  const Duration end = os::monotonic_time() + kLastSends;
  for (const auto& endpoint : endpoints_) {
    while (endpoint->sending() && os::monotonic_time() < end) {
      if (!progress(*endpoint)) std::this_thread::sleep_for(kShortestNap);
    }
  }
}

Status Medium::watch(int fd) {
  epoll_event wish{};
  wish.events = EPOLLIN;
  if (::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &wish) == 0) return {};
  return os::failure("watch libfabric");
}

std::unique_ptr<transport::Link> Medium::dial(const wire::Address& address) {
  return std::make_unique<Link>(*this, tethers_->dial(address), true);
}

Result<std::unique_ptr<transport::Link>> Medium::accept() {
  auto tether = tethers_->accept();
  if (!tether.ok() || !tether.value()) return tether;
  return std::unique_ptr<transport::Link>(
      std::make_unique<Link>(*this, std::move(tether).value(), false));
}

Key Medium::enrol(Link& link) {
  Key key{};
  do {
    std::memcpy(&key, tcp::random_bytes(sizeof key).data(), sizeof key);
  } while (!links_.emplace(key, &link).second);
  return key;
}

void Medium::forget(Key key) {
  links_.erase(key);
  stir();
}

Link* Medium::find(Key key) const {
  const auto found = links_.find(key);
  return found == links_.end() ? nullptr : found->second;
}

Result<std::shared_ptr<Endpoint>> Medium::endpoint() {
  if (!provider_.shares_memory() && !endpoints_.empty() && endpoints_.back()->trouble().empty())
    return endpoints_.back();
  auto opened = Endpoint::open(provider_, peers_ * kBuffersPerPeer);
  SF_TRY(opened);
  if (opened.value()->fd() >= 0) SF_TRY(watch(opened.value()->fd()));
  return endpoints_.emplace_back(std::move(opened).value());
}

void Medium::renew() {
  for (const auto& endpoint : endpoints_) endpoint->fail("it was reopened for a new view");
  close_unwanted();
  if (provider_.shares_memory()) remove_leftovers();
}

void Medium::close_unwanted() {
  std::erase_if(endpoints_, [this](const std::shared_ptr<Endpoint>& endpoint) {
    if (endpoint->trouble().empty()) return endpoint.use_count() == 1 && provider_.shares_memory();
    for (const auto& [key, link] : links_) {
      if (link->endpoint() == endpoint.get()) link->end(endpoint->trouble());
    }
    // Closing is not enough if a forked child has a copy.
    if (endpoint->fd() >= 0) ::epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, endpoint->fd(), nullptr);
    return true;
  });
}

Medium::News Medium::poll(Instant now) {
  now_ = now;
  // The tethers come first, so that all that a peer sent before it hung up is found below.
  News news = tethers_->poll(now);
  for (const auto& endpoint : endpoints_) news.links = progress(*endpoint) || news.links;
  if (news.links) stir();
  if (now >= next_checkup_) {
    next_checkup_ = now + kCheckupPeriod;
    for (const auto& [key, link] : links_) link->check_up();
  }
  std::swap(due_, attending_);
  for (const Key key : attending_) {
    Link* const link = find(key);
    if (link == nullptr || !link->attend(now)) continue;
    news.links = true;
    if (const auto call = link->notice) call();  // A copy, since it may destroy the link.
  }
  attending_.clear();
  close_unwanted();
  return news;
}

bool Medium::progress(Endpoint& endpoint) {
  if (!endpoint.progress(harvest_)) return false;
  for (Buffer* message : harvest_.arrivals) {
    const std::optional<Key> key = Stream::addressee(*message);
    Link* const link = key ? find(*key) : nullptr;
    if (link != nullptr && link->endpoint() == &endpoint) {
      link->receive(message);
    } else {
      endpoint.give_back(message);  // A stranger's, or for a link that is gone.
    }
  }
  for (Endpoint::Failure& failure : harvest_.failures) {
    if (Link* const link = find(failure.sender)) link->give_up(std::move(failure.trouble));
  }
  harvest_.arrivals.clear();
  harvest_.failures.clear();
  return true;
}

void Medium::attend_to(Key key) {
  if (std::ranges::find(due_, key) == due_.end()) due_.push_back(key);
  if (std::exchange(dozing_, false)) set_timer(Duration(1));
}

void Medium::stir() {
  active_ = true;
  if (std::exchange(dozing_, false)) set_timer(Duration(1));
}

void Medium::doze() {
  if (std::exchange(active_, false)) last_activity_ = now_;
  for (const auto& [key, link] : links_) link->doze();
  bool restless = !due_.empty();
  for (const auto& endpoint : endpoints_) {
    restless = !endpoint->may_sleep() || (endpoint->fd() < 0 && endpoint->sending()) || restless;
  }
  set_timer(restless ? std::clamp((now_ - last_activity_) / 4, kShortestNap, kLongestNap)
                     : Duration::zero());
  dozing_ = true;
}

/// Zero turns it off. Either way it is not readable until then.
void Medium::set_timer(Duration delay) {
  if (forks_ != os::fork_count()) return;
  itimerspec when{};
  when.it_value.tv_nsec = delay.count();
  ::timerfd_settime(timer_.get(), 0, &when, nullptr);
}

}  // namespace standfast::transport::fabric
