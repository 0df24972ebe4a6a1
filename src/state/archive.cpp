#include "state/archive.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>

#include "base/try.hpp"
#include "kernels/checksum.hpp"

namespace standfast::state {
namespace {

// It holds a file JOB.RANK for each rank: a checksum, and then the record.
constexpr const char* kFolder = ".setup";

std::string suffix_of(Rank rank) { return fmt::format(".{}", number(rank)); }

Status explained(const Status& status, const char* verb, Rank rank, const std::string& folder) {
  if (status.ok()) return {};
  return Error(ErrorKind::system,
               fmt::format("cannot {} the set-up record of rank {} in {}: {}", verb, number(rank),
                           folder, status.error().message()));
}

}  // namespace

checkpoint::Folder Archive::folder() const { return root_ / kFolder; }

Status Archive::keep(Rank rank, const Vault& vault) const {
  const std::optional<Bytes> record = vault.load_record();
  return record ? explained(write(rank, *record), "keep", rank, folder().path()) : Status();
}

Status Archive::fetch(Rank rank, Vault& vault) const {
  const Result<Bytes> record = load(rank);
  return explained(record.ok() ? vault.save_record(record.value()) : Status(record.error()), "read",
                   rank, folder().path());
}

Status Archive::write(Rank rank, const Bytes& record) const {
  const checkpoint::Folder files = folder();
  if (const std::error_code problem = files.make())
    return Error(ErrorKind::system, problem.message());
  const std::string name = job_id_ + suffix_of(rank);
  for (const std::string& other : files.names()) {
    if (other != name && other.ends_with(suffix_of(rank))) files.remove(other);
  }
  // An earlier host of the rank has written it, and it must stay whole.
  if (load(rank).ok()) return {};
  files.remove(name);
  const std::uint64_t checksum = kernels::checksum(record);
  const std::array<std::span<const std::byte>, 2> pieces{std::as_bytes(std::span(&checksum, 1)),
                                                         record};
  SF_TRY(files.write(name, pieces));
  return {};
}

Result<Bytes> Archive::load(Rank rank) const {
  const Result<Bytes> file = folder().slurp(job_id_ + suffix_of(rank));
  SF_TRY(file);
  std::uint64_t checksum = 0;
  if (file.value().size() >= sizeof checksum) {
    std::memcpy(&checksum, file.value().data(), sizeof checksum);
    const auto record = std::span(file.value()).subspan(sizeof checksum);
    if (kernels::checksum(record) == checksum) return Bytes(record.begin(), record.end());
  }
  return Error(ErrorKind::system, "it is damaged");
}

void Archive::discard() const {
  const checkpoint::Folder files = folder();
  for (const std::string& name : files.names()) {
    if (name.starts_with(job_id_ + ".")) files.remove(name);
  }
  root_.remove(kFolder);
}

}  // namespace standfast::state
