#include "state/estate.hpp"

#include <utility>

#include "base/try.hpp"
#include "state/checkpoints.hpp"
#include "state/snapshots.hpp"

namespace standfast::state {
namespace {

Result<Portion> bequest(Vault& vault, Rank rank, const wire::Plan& plan) {
  if (plan.origin == wire::Origin::snapshot) return Snapshots(vault).open(plan.stamp);
  Result<Own> own = vault.load(plan.stamp.step);
  SF_TRY(own);
  return Portion{rank, std::move(own).value()};
}

Status write(Vault& vault, Rank rank, const wire::Routine& routine, const wire::Command& command) {
  if (command.task == wire::Task::seal) return seal_dump(routine, command);
  const Result<Portion> portion = bequest(vault, rank, command.plan);
  SF_TRY(portion);
  return dump_portion(routine, command, portion.value());
}

}  // namespace

wire::Inventory inventory_of(Vault& vault) { return {vault.steps(), Snapshots(vault).list()}; }

wire::Done execute(Vault& vault, Rank rank, const wire::Routine& routine,
                   const wire::Command& command) {
  wire::Done done{command.view, command.task};
  if (command.task == wire::Task::survey) {
    done.kept = inventory_of(vault);
  } else if (const Status written = write(vault, rank, routine, command); !written.ok()) {
    done.failure = written.error().message();
  }
  return done;
}

}  // namespace standfast::state
