#include "agent/provisions.hpp"

#include "agent/journal.hpp"
#include "base/try.hpp"
#include "os/connection.hpp"
#include "os/system.hpp"
#include "transport/shm/board.hpp"

namespace standfast::agent {

Result<Provisions> Provisions::gather(const Options& options) {
  const std::string name = "standfast-" + os::random_name();
  Result<Command> command = Command::resolve(options, os::random_name(), name);
  SF_TRY(command);
  Result<os::Fd> listener = os::listen_on(name);
  SF_TRY(listener);
  Result<os::Fd> board = transport::shm::create_board(options.ranks);
  SF_TRY(board);
  std::vector<os::Fd> vaults;
  while (vaults.size() < options.ranks) {
    Result<os::Fd> vault = os::make_memory_file("standfast-vault", 0);
    SF_TRY(vault);
    vaults.push_back(std::move(vault).value());
  }
  Result<os::Fd> events = Journal::create_file(options.events_file);  // Last: it empties the file.
  SF_TRY(events);
  return Provisions{std::move(command).value(), std::move(listener).value(),
                    std::move(events).value(), std::move(board).value(), std::move(vaults)};
}

}  // namespace standfast::agent
