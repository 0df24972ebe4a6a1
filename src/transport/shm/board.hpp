// Boards in real shared memory. Each view gets a new one, so nothing stale is ever read.
#pragma once

#include <cstddef>

#include "base/try.hpp"
#include "os/memory.hpp"
#include "transport/board.hpp"

namespace standfast::transport::shm {

inline Result<os::Fd> create_board(std::size_t ranks) {
  return os::make_memory_file("standfast-board", Board::bytes_for(ranks));
}

inline Result<Board> attach_board(const os::Fd& file, std::size_t ranks) {
  const auto memory = os::map(file, Board::bytes_for(ranks));
  SF_TRY(memory);
  return Board(memory.value(), Board::Copies(ranks));
}

}  // namespace standfast::transport::shm
