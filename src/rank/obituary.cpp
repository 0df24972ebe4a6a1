#include "rank/obituary.hpp"

#include <exception>
#include <string>
#include <system_error>
#include <utility>

#include "rank/warning.hpp"

namespace standfast::rank {

void Obituary::subscribe(Handler handler) {
  std::shared_ptr<const Handler> other;
  if (handler) other = std::make_shared<const Handler>(std::move(handler));
  const std::scoped_lock lock(mutex_);
  if (closed_) return;
  handler_.swap(other);
  for (const auto& [rank, loss] : losses_) tell(loss);
}

void Obituary::note(const wire::Departed& departure) {
  if (!departure.rank || departure.clean) return;
  const std::scoped_lock lock(mutex_);
  const auto [loss, is_new] = losses_.emplace(*departure.rank, wire::to_error(departure.cause));
  if (is_new) tell(loss->second);
}

void Obituary::clear() {
  const std::scoped_lock lock(mutex_);
  losses_.clear();
}

void Obituary::close() {
  std::shared_ptr<const Handler> last;
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  handler_.swap(last);
}

void Obituary::tell(const Error& loss) {
  if (!handler_) return;
  const auto call = [wanted = std::weak_ptr(handler_), loss, self = self_] {
    try {
      if (const std::shared_ptr<const Handler> handler = wanted.lock()) (*handler)(loss);
    } catch (const std::exception& problem) {
      warn_from(self, std::string("its failure handler threw: ") + problem.what());
    } catch (...) {
      warn_from(self, "its failure handler threw");
    }
  };
  try {
    thread_.post(call);
  } catch (const std::system_error& problem) {
    warn_from(self_, std::string("its failure handler could not be called: ") + problem.what());
  }
}

}  // namespace standfast::rank
