#pragma once

#include <cstddef>
#include <map>
#include <utility>

#include "base/ids.hpp"
#include "os/fd.hpp"
#include "transport/mail.hpp"

namespace standfast::transport::shm {

/// The shared memory of a job's groups, made when a member first asks for it. A failure is kept
/// too, so that all members get the same answer.
class Stock {
 public:
  /// The group's memory for messages, or else its board, for its `ranks` on this host.
  const Result<os::Fd>& get(GroupId group, std::size_t ranks, bool mail);
  void drop(GroupId group);

 private:
  std::map<std::pair<GroupId, bool>, Result<os::Fd>> files_;
};

Result<os::Fd> create_mail(std::size_t ranks);
Result<Mail> attach_mail(os::Fd file, Mail::Copies copies,
                         std::shared_ptr<Mirror> mirror = nullptr);

}  // namespace standfast::transport::shm
