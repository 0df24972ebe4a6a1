#include "agent/relay.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/limits.hpp"
#include "base/printable.hpp"
#include "base/try.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

// If nobody reads the output any more, the job goes on without it.
void print(int sink, std::string_view text) { static_cast<void>(os::write_all(sink, text)); }

}  // namespace

Relay::Relay()
    : wakeup_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      thread_(os::start_thread("sf-relay", [this] { work(); })) {}

Relay::~Relay() {
  if (!finish(Duration::zero())) thread_.join();
}

bool Relay::finish(Duration patience) {
  std::unique_lock lock(mutex_);
  ending_ = true;
  wake();
  if (!progress_.wait_for(lock, patience, [this] { return finished_; })) return false;
  lock.unlock();
  if (thread_.joinable()) thread_.join();
  return true;
}

Result<Relay::Outlets> Relay::open() {
  Result<os::Pipe> out = os::make_pipe();
  SF_TRY(out);
  Result<os::Pipe> err = os::make_pipe();
  SF_TRY(err);
  const std::scoped_lock lock(mutex_);
  opened_.push_back({std::move(out.value().reader), STDOUT_FILENO});
  opened_.push_back({std::move(err.value().reader), STDERR_FILENO});
  wake();
  return Outlets{std::move(out.value().writer), std::move(err.value().writer)};
}

void Relay::say(std::string_view text) {
  const std::scoped_lock lock(mutex_);
  remarks_.append("standfast: ").append(printable(text, true)).append("\n");
  wake();
}

void Relay::wake() { ::eventfd_write(wakeup_.get(), 1); }

void Relay::work() {
  std::list<Stream> streams;
  std::vector<pollfd> watched;
  for (bool last = false; !last;) {
    eventfd_t ignored = 0;
    ::eventfd_read(wakeup_.get(), &ignored);
    std::string remarks;
    {
      const std::scoped_lock lock(mutex_);
      streams.splice(streams.end(), opened_);
      remarks.swap(remarks_);
      last = ending_;
    }
    watched.clear();
    for (const Stream& stream : streams) watched.push_back({stream.source.get(), POLLIN, 0});
    watched.push_back({wakeup_.get(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), last || !remarks.empty() ? 0 : -1);

    auto news = watched.begin();
    for (auto stream = streams.begin(); stream != streams.end(); ++news) {
      const bool open = (news->revents == 0 || pass_on(*stream)) && !last;
      if (!open) end_line(*stream);
      stream = open ? std::next(stream) : streams.erase(stream);
    }
    print(STDERR_FILENO, remarks);
  }
  const std::scoped_lock lock(mutex_);
  finished_ = true;
  progress_.notify_all();
}

/// Empties a pipe that is readable, and is false at its end. A carriage return ends a line too, so
/// that progress bars move.
bool Relay::pass_on(Stream& stream) {
  int waiting = 0;
  ::ioctl(stream.source.get(), FIONREAD, &waiting);
  std::string news(static_cast<std::size_t>(waiting), '\0');
  const ssize_t got = ::read(stream.source.get(), news.data(), news.size());
  if (got <= 0) return false;
  stream.partial.append(news, 0, static_cast<std::size_t>(got));
  std::size_t whole = stream.partial.find_last_of("\n\r") + 1;
  if (stream.partial.size() - whole > limits::kLineBytes) whole = stream.partial.size();
  print(stream.sink, std::string_view(stream.partial).substr(0, whole));
  stream.partial.erase(0, whole);
  return true;
}

void Relay::end_line(Stream& stream) {
  if (!stream.partial.empty()) print(stream.sink, std::exchange(stream.partial, {}) + "\n");
}

}  // namespace standfast::agent
