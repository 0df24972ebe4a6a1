#include "transport/shm/stock.hpp"

#include <algorithm>

#include "transport/shm/board.hpp"

namespace standfast::transport::shm {

Result<os::Fd> create_mail(std::size_t ranks) {
  Result<os::Fd> file = os::make_memory_file("standfast-mail", Mail::desk_bytes(ranks));
  SF_TRY(file);
  SF_TRY(os::extend(file.value(), Mail::bytes_for(ranks)));
  return file;
}

const Result<os::Fd>& Stock::get(GroupId group, std::size_t ranks, bool mail) {
  const std::pair key(group, mail);
  if (!files_.contains(key)) files_.emplace(key, mail ? create_mail(ranks) : create_board(ranks));
  return files_.at(key);
}

void Stock::drop(GroupId group) {
  files_.erase({group, false});
  files_.erase({group, true});
}

Result<Mail> attach_mail(os::Fd file, Mail::Copies copies, std::shared_ptr<Mirror> mirror) {
  const auto sharing = static_cast<std::size_t>(std::ranges::count(copies, nullptr));
  const auto memory = os::map(file, Mail::bytes_for(sharing));
  SF_TRY(memory);
  return Mail(
      memory.value(),
      [kept = std::make_shared<os::Fd>(std::move(file))](std::size_t offset, std::size_t bytes) {
        return os::reserve(*kept, offset, bytes);
      },
      std::move(copies), std::move(mirror));
}

}  // namespace standfast::transport::shm
