#include "os/event_loop.hpp"

#include <asio/io_context.hpp>
#include <asio/posix/stream_descriptor.hpp>
#include <asio/post.hpp>
#include <asio/steady_timer.hpp>
#include <map>
#include <utility>

namespace standfast::os {

using Descriptor = asio::posix::stream_descriptor;

struct EventLoop::Parts {
  std::shared_ptr<Descriptor> descriptor(int fd) {
    auto& known = descriptors[fd];
    if (!known) {
      known = {new Descriptor(context, fd), [](Descriptor* borrowed) {
                 borrowed->release();
                 delete borrowed;
               }};
    }
    return known;
  }

  /// A wait may have completed before its descriptor was forgotten, so it holds no owner of it.
  void watch(const std::weak_ptr<Descriptor>& watched, Descriptor::wait_type type, bool again,
             Callback callback) {
    const auto live = watched.lock();
    if (!live) return;
    live->async_wait(type, [=, this, call = std::move(callback)](std::error_code problem) {
      if (problem || watched.expired()) return;
      call();
      if (again) watch(watched, type, again, call);
    });
  }

  asio::io_context context;
  std::map<int, std::shared_ptr<Descriptor>> descriptors;
};

EventLoop::EventLoop() : parts_(std::make_unique<Parts>()) {}

EventLoop::~EventLoop() = default;

void EventLoop::on_readable(int fd, Callback callback) {
  parts_->watch(parts_->descriptor(fd), Descriptor::wait_read, true, std::move(callback));
}

void EventLoop::when_writable(int fd, Callback callback) {
  parts_->watch(parts_->descriptor(fd), Descriptor::wait_write, false, std::move(callback));
}

void EventLoop::forget(int fd) { parts_->descriptors.erase(fd); }

void EventLoop::after(Duration delay, Callback callback) {
  auto timer = std::make_shared<asio::steady_timer>(parts_->context, delay);
  timer->async_wait([timer, call = std::move(callback)](std::error_code problem) {
    if (!problem) call();
  });
}

void EventLoop::post(Callback callback) { asio::post(parts_->context, std::move(callback)); }

void EventLoop::run() { parts_->context.run(); }

void EventLoop::stop() { parts_->context.stop(); }

}  // namespace standfast::os
