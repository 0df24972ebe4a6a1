#include "state/checkpoints.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>
#include <new>
#include <tuple>
#include <utility>

#include "base/bytes.hpp"
#include "base/try.hpp"
#include "os/system.hpp"
#include "state/checkpoint/draft.hpp"
#include "state/checkpoint/loader.hpp"

namespace standfast::state {
namespace {

using checkpoint::Council;
using checkpoint::Draft;
using checkpoint::Entry;
using checkpoint::Folder;
using checkpoint::Head;
using checkpoint::Shelf;
using checkpoint::Standing;

constexpr ViewId kAnyView{~std::uint64_t{0}};

/// A dump's attempt is 0, and periodic ones count from 1.
Entry dump_entry(const wire::Command& command) {
  return {{command.view, command.plan.stamp.step}, Standing::partial};
}

Error unwritten(const Shelf& shelf, wire::Stamp stamp, const Error& cause) {
  return {ErrorKind::system, fmt::format("the checkpoint {} was not written: {}",
                                         shelf.folder_of({stamp}).path(), cause.message())};
}

bool is_full(std::error_code problem) {
  return problem == std::errc::no_space_on_device || problem.value() == EDQUOT;
}

/// A full disk passes: a job can resume from it, and there may be room by the next checkpoint.
Status usable(std::error_code problem, std::string_view what) {
  if (!problem || is_full(problem)) return {};
  return Error(ErrorKind::system, fmt::format("{}: {}", what, problem.message()));
}

Status write_into(const Folder& root, const Entry& probe, Rank rank) {
  if (std::ranges::count(root.names(), name_of(probe)) == 0) {
    return Error(ErrorKind::system, "it is not the same folder on all hosts, which must share it");
  }
  return usable((root / name_of(probe)).claim(checkpoint::own_file(rank)), "it cannot be written");
}

/// One that has its data to itself.
Portion copy_of(const Portion& portion) {
  std::size_t bytes = 0;
  for (const Part& part : portion.parts) {
    for (const std::span data : part.data) bytes += data.size();
  }
  Portion copy = portion;
  std::unique_ptr memory = std::make_unique_for_overwrite<std::byte[]>(bytes);
  std::byte* next = memory.get();
  for (Part& part : copy.parts) {
    for (std::span<const std::byte>& data : part.data) {
      std::byte* const first = std::exchange(next, copy_bytes(data, next));
      data = {first, data.size()};
    }
  }
  copy.memory = std::move(memory);
  return copy;
}

/// A rank's part in one periodic checkpoint.
struct Writing {
  Status run() {
    tidy();
    const Draft draft(shelf, entry);
    SF_TRY(draft.write(head, std::exchange(portion, {}),
                       [&] { context.reach(wire::Point::checkpoint, entry.stamp.step); }));
    const Result<bool> sealed = draft.seal(head.members);
    SF_TRY(sealed);
    if (!sealed.value()) return {};
    // Every member has written this one, and so is done with those before.
    for (const Entry& earlier : earlier_drafts()) shelf.discard(earlier);
    if (const Status pruned = shelf.prune(keep, entry.stamp); !pruned.ok())
      context.warn(pruned.error().message());
    return {};
  }

  /// An earlier draft may be whole, with a cache having hidden that from all. And since this rank's
  /// earlier writes are over, one that still lacks its part only takes up room.
  void tidy() const {
    std::vector<Rank> others = head.members;
    std::erase(others, portion.rank);
    for (const Entry& earlier : earlier_drafts()) {
      const Draft draft(shelf, earlier);
      const Result<bool> sealed = draft.seal(draft.members());
      if (!sealed.ok()) {
        context.warn(unwritten(shelf, earlier.stamp, sealed.error()).message());
      } else if (sealed.value()) {
        static_cast<void>(shelf.prune(keep, earlier.stamp));
      } else {
        draft.give_up_unless_left_to(others);
      }
    }
  }

  [[nodiscard]] std::vector<Entry> earlier_drafts() const {
    std::vector<Entry> drafts = shelf.those(Standing::partial);
    std::erase_if(drafts, [&](const Entry& draft) { return !(draft.stamp < entry.stamp); });
    return drafts;
  }

  Context& context;
  Shelf shelf;
  Entry entry;
  Head head;
  std::size_t keep = 0;
  Portion portion{};
};

}  // namespace

Checkpoints::Checkpoints(Context& context, const Team& team, wire::Routine routine)
    : context_(context), team_(team), routine_(std::move(routine)) {}

Checkpoints::~Checkpoints() {
  if (writing_.valid()) writing_.wait();
}

Result<ViewId> Checkpoints::open() {
  const Shelf shelf(routine_.checkpoint_dir);
  const Council council(context_, team_);
  const std::string subject = "cannot use the checkpoint folder " + routine_.checkpoint_dir;

  // The leader makes a folder that no earlier job can have left, and all write into it. By its name
  // it is a partial checkpoint, so it is cleared like one if this job is killed now.
  std::array<std::uint64_t, 3> words{};
  auto& [view, token, probing] = words;
  const auto probe = [&words] { return Entry{{}, Standing::partial, words[1]}; };
  Status made;
  if (council.leads()) {
    token = std::stoull(os::random_name(), nullptr, 16);
    made = usable(shelf.root().make(), "it cannot be made");
    static_cast<void>((shelf.root() / "..").sync());  // Its parent need not be readable.
    const Result<std::vector<Entry>> entries = shelf.list();
    if (made.ok() && !entries.ok()) made = entries.error();
    if (made.ok()) {
      if (!entries.value().empty()) view = number(entries.value().back().stamp.view);
      const std::error_code problem = shelf.folder_of(probe()).make();
      probing = problem ? 0 : 1;
      made = usable(problem, "it cannot be written");
    }
  }
  SF_TRY(council.require(made, subject));
  SF_TRY(council.follow(words));
  if (probing == 0) return ViewId{view};
  const Status shared = council.require(write_into(shelf.root(), probe(), team_.self), subject);
  if (council.leads()) shelf.discard(probe());
  SF_TRY(shared);
  return ViewId{view};
}

Result<std::optional<Checkpoints::Loaded>> Checkpoints::load(State& state,
                                                             std::optional<Step> latest,
                                                             bool verified) {
  // Nothing is pruned for a job that may yet turn out to have the wrong folder.
  SF_TRY(settle(kAnyView, false));
  const Shelf shelf(routine_.checkpoint_dir);
  return checkpoint::Loader{context_, team_, shelf, state, latest, verified, damaged_}.run();
}

void Checkpoints::save(wire::Stamp stamp, const Portion& portion, bool verified) {
  await_write();
  attempts_ = std::exchange(saved_, stamp) == stamp ? attempts_ + 1 : 1;
  const auto writing =
      std::make_shared<Writing>(Writing{context_,
                                        Shelf(routine_.checkpoint_dir),
                                        {stamp, Standing::partial, attempts_},
                                        {stamp, team_.size, team_.members, verified},
                                        routine_.checkpoint_keep});
  const auto guarded = [writing](const std::function<Status()>& work) {
    Status outcome;
    try {
      outcome = work();
    } catch (const std::bad_alloc&) {
      std::ignore = writing->shelf.folder_of(writing->entry).make();
      outcome = Draft(writing->shelf, writing->entry)
                    .give_up(Error(ErrorKind::system, "there is not enough memory"));
    }
    if (!outcome.ok()) {
      writing->context.warn(
          unwritten(writing->shelf, writing->entry.stamp, outcome.error()).message());
    }
    return outcome;
  };
  static_cast<void>(guarded([&] {
    writing->portion = copy_of(portion);
    writing_ = context_.in_background(
        [writing, guarded] { return guarded([&] { return writing->run(); }); });
    return Status();
  }));
}

void Checkpoints::await_write() {
  if (writing_.valid()) static_cast<void>(writing_.get());  // It has warned.
}

Status Checkpoints::finish() { return settle(saved_.view, true); }

Status Checkpoints::settle(ViewId view, bool prune) {
  await_write();
  const Council council(context_, team_);
  SF_TRY(council.meet());
  // On a file system that caches, each writer may have missed another's part.
  const Shelf shelf(routine_.checkpoint_dir);
  for (const Entry& entry :
       council.leads() ? shelf.those(Standing::partial) : std::vector<Entry>()) {
    if (entry.stamp.view > view) continue;
    const Result<bool> sealed = Draft(shelf, entry).seal_alone();
    if (!sealed.ok()) context_.warn(unwritten(shelf, entry.stamp, sealed.error()).message());
    if (!sealed.ok() || !sealed.value()) shelf.discard(entry);
  }
  if (council.leads()) {
    for (const Entry& entry : shelf.those(Standing::doomed)) shelf.discard(entry);
    if (prune) static_cast<void>(shelf.prune(routine_.checkpoint_keep, saved_));
  }
  return council.meet();
}

std::optional<wire::Stamp> Checkpoints::last() const {
  const std::vector<Entry> sealed = Shelf(routine_.checkpoint_dir).those(Standing::sealed);
  return sealed.empty() ? std::nullopt : std::optional(sealed.back().stamp);
}

Status dump_portion(const wire::Routine& routine, const wire::Command& command,
                    const Portion& portion) {
  const Shelf shelf(routine.checkpoint_dir);
  const Entry entry = dump_entry(command);
  const Status written =
      Draft(shelf, entry)
          .write({entry.stamp, command.size, command.members, command.verified}, portion);
  return written.ok() ? written : unwritten(shelf, entry.stamp, written.error());
}

Status seal_dump(const wire::Routine& routine, const wire::Command& command) {
  const Shelf shelf(routine.checkpoint_dir);
  const Entry entry = dump_entry(command);
  const Result<bool> sealed = Draft(shelf, entry).seal_alone();
  if (!sealed.ok() || !sealed.value()) shelf.discard(entry);
  if (!sealed.ok()) return unwritten(shelf, entry.stamp, sealed.error());
  // If the command is repeated, the checkpoint is in place already.
  if (!shelf.root().has(name_of(Entry{entry.stamp}))) {
    return unwritten(shelf, entry.stamp, Error(ErrorKind::system, "a rank's part is missing"));
  }
  static_cast<void>(shelf.prune(routine.checkpoint_keep, entry.stamp));
  return {};
}

}  // namespace standfast::state
