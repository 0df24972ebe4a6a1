#include "agent/executor.hpp"

#include <exception>
#include <memory>

#include "agent/errand.hpp"
#include "state/estate.hpp"
#include "wire/codec.hpp"

namespace standfast::agent {
namespace {

Bytes identity_of(const wire::Command& command) { return wire::encode(wire::ToRank(command)); }

}  // namespace

void Executor::execute(Rank rank, const os::Fd& vault, const wire::Command& command) {
  Desk& desk = desks_[rank];
  desk.vault = &vault;
  desk.commands.push_back(command);
  if (desk.commands.size() == 1) start(rank);
}

void Executor::start(Rank rank) {
  const Desk& desk = desks_[rank];
  const wire::Command& command = desk.commands.front();
  const auto report = [this, &loop = loop_, rank](const wire::Done& done) {
    loop.post([this, rank, done] { finish(rank, done); });
  };
  if (identity_of(command) == desk.written) {
    report({command.view, command.task});
    return;
  }
  const auto work = [vault = std::make_shared<state::Vault>(desk.vault->duplicate()), rank,
                     routine = routine_, command, report] {
    try {
      report(state::execute(*vault, rank, routine, command));
    } catch (const std::exception& problem) {
      report({command.view, command.task, problem.what()});
    }
  };
  if (const Status started = start_errand("sf-executor", work); !started.ok())
    report({command.view, command.task, started.error().message()});
}

void Executor::finish(Rank rank, const wire::Done& done) {
  Desk& desk = desks_[rank];
  const bool wrote = done.task != wire::Task::survey && done.failure.empty();
  desk.written = wrote ? identity_of(desk.commands.front()) : Bytes();
  desk.commands.pop_front();
  if (!desk.commands.empty()) start(rank);
  answer_({rank, done});
}

}  // namespace standfast::agent
