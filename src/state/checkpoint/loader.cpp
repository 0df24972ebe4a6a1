#include "state/checkpoint/loader.hpp"

#include <fmt/core.h>

#include <array>

#include "base/try.hpp"
#include "state/checkpoint/stored.hpp"

namespace standfast::state::checkpoint {
namespace {

using Grade = Finding::Grade;
using Loaded = Checkpoints::Loaded;

Finding inspect(const Result<Stored>& stored, const Team& team, bool verified) {
  if (!stored.ok()) return Finding::of(stored.error());
  if (verified && !stored.value().head().verified) return {Grade::unverified};
  const Status matched = stored.value().match(team);
  return Finding::of(matched.ok() ? stored.value().audit(team) : matched);
}

Status read(Stored& stored, const Team& team, State& state, Loaded& loaded) {
  SF_TRY(stored.read_sets(team, state));
  Result<std::optional<Own>> own = stored.read_own(team.self);
  SF_TRY(own);
  const Head& head = stored.head();
  loaded.step = head.stamp.step;
  loaded.has_own = own.value().has_value();
  loaded.own = std::move(own).value().value_or(
      Own{{}, head.position, false, head.stopping, head.interludes});
  return {};
}

}  // namespace

Result<std::optional<Loaded>> Loader::run() {
  std::set<wire::Stamp> damaged;
  Finding newest_damage;
  for (std::optional<wire::Stamp> stamp;;) {
    const Result<std::optional<wire::Stamp>> next = next_before(stamp);
    SF_TRY(next);
    stamp = next.value();
    if (!stamp) break;

    Loaded loaded;
    const Result<Finding> found = try_to_load(*stamp, loaded);
    state.release();
    SF_TRY(found);
    const Finding& finding = found.value();
    const std::string path = shelf.folder_of({*stamp}).path();
    if (finding.grade == Grade::refusal) return finding.error("cannot load the checkpoint " + path);
    if (finding.grade == Grade::none) {
      if (council().leads()) set_aside(*stamp, damaged);
      SF_TRY(council().meet());  // Nobody saves, and so prunes, before that is done.
      return std::optional(std::move(loaded));
    }
    if (finding.grade != Grade::damage) continue;
    if (damaged.empty()) newest_damage = finding;
    damaged.insert(*stamp);
    if (named.insert(*stamp).second && council().leads()) {
      context.warn(fmt::format("the checkpoint {} is damaged: {}", path, finding.text));
    }
  }
  if (damaged.empty()) return std::optional<Loaded>();
  return newest_damage.error(fmt::format(
      "every checkpoint in {} that would do is damaged; in the last", shelf.root().path()));
}

Result<std::optional<wire::Stamp>> Loader::next_before(std::optional<wire::Stamp> later) const {
  const Result<std::vector<Entry>> entries =
      council().leads() ? shelf.list() : std::vector<Entry>();
  SF_TRY(council().require(entries.ok() ? Status() : entries.error(), "cannot load a checkpoint"));
  std::array<std::uint64_t, 3> words{};
  for (const auto& [stamp, standing, attempt] : entries.value()) {
    if (standing != Standing::sealed || (later && !(stamp < *later))) continue;
    if (!latest || stamp.step <= *latest) words = {1, number(stamp.view), number(stamp.step)};
  }
  SF_TRY(council().follow(words));
  const auto [found, view, step] = words;
  return found != 0 ? std::optional(wire::Stamp{ViewId{view}, Step{step}}) : std::nullopt;
}

/// The state is not touched before every file has passed. The arrays are checked again where they
/// land, so a host that reads other bytes than the auditor did adopts nothing either.
Result<Finding> Loader::try_to_load(wire::Stamp stamp, Loaded& loaded) {
  static_cast<void>(shelf.root().list());  // This host may have cached that it is not there.
  Result<Stored> stored = Stored::open(shelf.root(), stamp);
  Result<Finding> finding = council().weigh(inspect(stored, team, verified));
  if (!finding.ok() || finding.value().grade != Grade::none) return finding;
  finding = council().weigh(Finding::of(read(stored.value(), team, state, loaded)));
  if (!finding.ok() || finding.value().grade != Grade::none) return finding;
  const Status adopted = adopt();
  return council().weigh(adopted.ok() ? Finding()
                                      : Finding{Grade::refusal, adopted.error().message()});
}

Status Loader::adopt() {
  for (std::size_t set = 0; set < team.names.size(); ++set) SF_TRY(state.adopt(set));
  return {};
}

/// Until the job has written a checkpoint in its new view, those that it has gone back from would
/// still be preferred: by the next repair, and by a job that resumes.
void Loader::set_aside(wire::Stamp loaded, const std::set<wire::Stamp>& damaged) const {
  for (const Entry& entry : shelf.those(Standing::sealed)) {
    if (!(loaded < entry.stamp) && !(latest && entry.stamp.step > *latest)) continue;
    const Status moved =
        shelf.move(entry, damaged.contains(entry.stamp) ? Standing::damaged : Standing::abandoned);
    if (!moved.ok()) context.warn("cannot set a checkpoint aside: " + moved.error().message());
  }
}

}  // namespace standfast::state::checkpoint
