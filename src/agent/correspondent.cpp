#include "agent/correspondent.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "agent/command.hpp"
#include "base/try.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

/// A dying process closes its output first. Its exit, which says more, is awaited so long.
constexpr Duration kDying = std::chrono::seconds(1);
constexpr int kReadsOfAPipe = 64;  // They empty the largest, and end even if a writer goes on.

}  // namespace

Status Correspondent::start(const std::vector<std::string>& words, Relay& relay) {
  Result<os::Launch> launch = Command::outsider(words);
  SF_TRY(launch);
  Result<os::Pipe> in = os::make_pipe();
  SF_TRY(in);
  Result<os::Pipe> out = os::make_pipe();
  SF_TRY(out);
  const Result<Relay::Outlets> outlets = relay.open();
  SF_TRY(outlets);
  launch.value().in = in.value().reader.get();
  launch.value().out = out.value().writer.get();
  launch.value().err = outlets.value().err.get();
  const Result<int> pid = os::spawn(launch.value());
  SF_TRY(pid);

  // Whoever reaps the agent's children reaps this one too, so its end is seen by its handle.
  process_ = os::ProcessHandle(pid.value());
  input_ = std::move(in.value().writer);
  output_.emplace(std::move(out.value().reader), limits_.line);
  for (const int fd : {input_.get(), output_->fd()}) ::fcntl(fd, F_SETFL, O_NONBLOCK);
  loop_.on_readable(output_->fd(), [this] { read(); });
  if (process_.fd() >= 0) loop_.on_readable(process_.fd(), [this] { on_exit(); });
  return {};
}

void Correspondent::send(const std::string& text) {
  if (!input_.valid()) return;
  const bool flushing = !unsent_.empty();
  unsent_ += text;
  if (unsent_.size() > limits_.unread) {
    lose("does not read its standard input");
  } else if (!flushing) {
    flush();
  }
}

void Correspondent::flush() {
  const ssize_t written = ::write(input_.get(), unsent_.data(), unsent_.size());
  if (written < 0 && errno != EAGAIN && errno != EINTR) {
    end_input();
    loop_.after(kDying, [this] { lose("has closed its standard input"); });
    return;
  }
  if (written > 0) unsent_.erase(0, static_cast<std::size_t>(written));
  if (!unsent_.empty()) loop_.when_writable(input_.get(), [this] { flush(); });
}

void Correspondent::end_input() {
  loop_.forget(input_.get());
  input_ = os::Fd();
  unsent_.clear();
}

/// False if there is no more for now.
bool Correspondent::read() {
  if (!output_ || output_->ended()) return false;
  const bool more = output_->fill();
  if (output_->ended()) {
    loop_.forget(output_->fd());
    loop_.after(kDying, [this] { lose("has closed its standard output"); });
  }
  while (output_) {
    const std::optional<Result<std::string>> line = output_->next();
    if (!line) break;
    listener_.said(*line);
  }
  return more;
}

void Correspondent::listen() {
  for (int reads = 0; reads < kReadsOfAPipe && read(); ++reads) {
  }
}

void Correspondent::on_exit() {
  listen();
  lose("has ended");
}

void Correspondent::lose(const std::string& cause) {
  if (!output_) return;
  const std::optional<os::Exit> exit = process_.has_ended() ? process_.exit() : std::nullopt;
  kill();
  listener_.gone(exit ? exit->describe() : cause);
}

void Correspondent::close(Duration grace) {
  const Duration deadline = os::monotonic_time() + grace;
  while (output_ && !process_.has_ended() && os::monotonic_time() < deadline) {
    if (!unsent_.empty()) flush();
    if (unsent_.empty()) end_input();
    if (!output_->fill()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    while (output_->next()) {  // It may be blocked in a write that nobody needs.
    }
  }
  kill();
}

void Correspondent::kill() {
  if (!output_) return;
  end_input();
  loop_.forget(output_->fd());
  output_.reset();
  loop_.forget(process_.fd());
  process_.signal(SIGKILL);
  process_.close();
}

}  // namespace standfast::agent
