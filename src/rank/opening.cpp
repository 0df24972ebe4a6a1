#include "rank/opening.hpp"

#include <algorithm>
#include <string>
#include <vector>

#include "base/try.hpp"
#include "engine/arguments.hpp"

namespace standfast::rank {
namespace {

constexpr std::uint64_t kWindowRecipe = 0x77696E646F77;  // No group's recipe is likely to be it.

std::string labelled(const Options& options, const std::string& deed) {
  return options.label.empty() ? deed : std::string(options.label) + ": " + deed;
}

}  // namespace

Status Opening::open(Output memory, const Options& options, std::string_view refusal) {
  Station& station = *group_->station_;
  shape_.key = station.next_key(kWindowRecipe);
  // First, since a peer may write as soon as it has this rank's count.
  const Status exposed = refusal.empty() ? expose(memory) : Status();
  if (!exposed.ok()) refusal = exposed.error().message();

  // The label has ranks that disagree on the type told so.
  const std::string label =
      labelled(options, "a window of " + engine::name_elements(shape_.elements()));
  const std::vector<Rank> members = station.members();
  const std::uint64_t own = memory.count;
  std::vector<std::uint64_t> counts(members.size());
  SF_TRY(group_->run({.kind = Collective::allgather,
                      .input = std::span(&own, 1),
                      .output = counts,
                      .options = {label, options.timeout},
                      .refusal = refusal}));
  shape_.counts.resize(group_->runtime_->seat().size);
  for (std::size_t index = 0; index < members.size(); ++index)
    shape_.counts[index_of(members[index])] = counts[index];
  return {};
}

Status Opening::expose(Output memory) {
  try {
    engine::check_buffer("memory", memory);
  } catch (const engine::Objection& objection) {
    return Error(ErrorKind::invalid_argument, objection.what());
  }
  shape_.type = memory.type;
  shape_.element_bytes = memory.element_bytes();
  SF_TRY(group_->serve());

  Runtime& runtime = *group_->runtime_;
  exposure_ = std::make_shared<engine::Exposure>(memory, counter_, notices_);
  runtime.groups().windows().add(shape_.key,
                                 {exposure_, group_->station().key, !runtime.setup().over()});
  fed_by(*group_);
  group_->post()->warn_windows();
  if (runtime.setup().replaying()) exposure_->doom(Setup::cannot_repeat());
  return {};
}

Status Opening::close(const Options& options) {
  if (group_->runtime_->forked()) return Runtime::forked_error();
  if (closing_.exchange(true)) return {};
  const Status flushed =
      group_->runtime_->groups().flush(group_->station().family, options.timeout);
  const std::string label = labelled(options, "the close of a window");
  const std::string refusal = flushed.ok() ? "" : flushed.error().message();
  Status met = group_->run({.options = {label, options.timeout}, .refusal = refusal});
  withdraw();
  return met;
}

void Opening::withdraw() {
  if (exposure_ && !group_->runtime_->forked())
    group_->runtime_->groups().windows().remove(shape_.key, *exposure_);
}

std::size_t Opening::size(int rank) const {
  const std::vector<Rank> members = group_->station().members();
  if (rank < 0 || rank >= std::ssize(members)) return 0;
  return shape_.counts[index_of(members[index_of(Rank{rank})])];
}

Status Opening::flush(const Membership& context, std::optional<Seconds> timeout) const {
  if (group_->runtime_->forked()) return Runtime::forked_error();
  const std::string_view cause = obstacle(context);
  if (!cause.empty())
    return Error(ErrorKind::invalid_argument, "flush failed: " + std::string(cause));
  return context.post()->flush(shape_, timeout);
}

std::string_view Opening::obstacle(const Membership& context) const {
  if (exposure_->closed()) return "the window is closed";
  if (context.station().family != group_->station().family || context.runtime_ != group_->runtime_)
    return "the endpoint is not of the window's group";
  return {};
}

void Opening::fed_by(const Membership& context) const {
  notices_->fed_by(context.post());
  if (counter_) counter_->fed_by(context.post());
}

}  // namespace standfast::rank
