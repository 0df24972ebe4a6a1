#include "agent/archivist.hpp"

#include <future>
#include <memory>
#include <utility>

#include "agent/errand.hpp"

namespace standfast::agent {
namespace {

constexpr Duration kTidying = std::chrono::seconds(1);

}  // namespace

Archivist::Archivist(const membership::Terms& terms, os::EventLoop& loop, Journal& journal)
    : loop_(loop), journal_(journal) {
  if (terms.open && terms.replaces && !terms.routine.checkpoint_dir.empty())
    archive_.emplace(terms.routine.checkpoint_dir, terms.job_id);
}

void Archivist::keep(Rank rank, const os::Fd& vault) {
  if (!archive_ || !kept_.insert(rank).second) return;
  run(
      vault, [archive = *archive_, rank](state::Vault& from) { return archive.keep(rank, from); },
      [] {});
}

void Archivist::fetch(Rank rank, const os::Fd& vault, std::function<void()> done) {
  run(
      vault,
      [archive = archive_.value(), rank](state::Vault& to) { return archive.fetch(rank, to); },
      std::move(done));
}

void Archivist::run(const os::Fd& vault, std::function<Status(state::Vault&)> work,
                    std::function<void()> done) {
  const auto report = [&loop = loop_, &journal = journal_,
                       then = std::move(done)](const Status& status) {
    loop.post([&journal, then, status] {
      if (!status.ok() && !journal.hushed()) journal.warning(status.error().message());
      then();
    });
  };
  const Status started =
      start_errand("sf-archivist", [copy = std::make_shared<state::Vault>(vault.duplicate()),
                                    task = std::move(work), report] { report(task(*copy)); });
  if (!started.ok()) report(started);
}

void Archivist::discard() const {
  if (!archive_) return;
  const auto done = std::make_shared<std::promise<void>>();
  const std::future<void> end = done->get_future();
  const Status started = start_errand("sf-archivist", [archive = *archive_, done] {
    archive.discard();
    done->set_value();
  });
  if (started.ok()) end.wait_for(kTidying);
}

}  // namespace standfast::agent
