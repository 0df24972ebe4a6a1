// The workload of traffic.hpp on an MPI, for two ranks. A last argument `allocate` takes the
// window's memory from MPI. Otherwise it is the program's own, as in Standfast.
//
// No status of MPI's is looked at: its default handler ends the job on any error.

#include <mpi.h>

#include <string_view>
#include <vector>

#include "traffic.hpp"

namespace {

using traffic::Words;

class Mpi {
 public:
  explicit Mpi(bool allocates) : allocates_(allocates) {
    MPI_Init(nullptr, nullptr);
    int size = 0;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    trial::require(size == 2, "this program needs two ranks");
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    other_ = 1 - rank_;
  }

  [[nodiscard]] int rank() const { return rank_; }

  void send(Words words) const {
    MPI_Send(words.data(), bytes(words), MPI_BYTE, other_, 0, MPI_COMM_WORLD);
  }
  void receive(Words words) const {
    MPI_Recv(words.data(), bytes(words), MPI_BYTE, other_, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  }
  void start_send(Words words) {
    MPI_Isend(words.data(), bytes(words), MPI_BYTE, other_, 0, MPI_COMM_WORLD,
              &pending_.emplace_back());
  }
  void start_receive(Words words) {
    MPI_Irecv(words.data(), bytes(words), MPI_BYTE, other_, 0, MPI_COMM_WORLD,
              &pending_.emplace_back());
  }
  void wait_all() {
    MPI_Waitall(static_cast<int>(pending_.size()), pending_.data(), MPI_STATUSES_IGNORE);
    pending_.clear();
  }

  Words open_window(std::size_t words) {
    constexpr int kUnit = sizeof(std::uint64_t);
    const MPI_Aint size = static_cast<MPI_Aint>(words) * kUnit;
    memory_.resize(words);
    void* first = memory_.data();
    if (allocates_) {
      MPI_Win_allocate(size, kUnit, MPI_INFO_NULL, MPI_COMM_WORLD, static_cast<void*>(&first),
                       &window_);
    } else {
      MPI_Win_create(first, size, kUnit, MPI_INFO_NULL, MPI_COMM_WORLD, &window_);
    }
    MPI_Win_lock_all(MPI_MODE_NOCHECK, window_);
    return {static_cast<std::uint64_t*>(first), words};
  }
  void put(Words words, std::size_t offset) const {
    MPI_Put(words.data(), bytes(words), MPI_BYTE, other_, static_cast<MPI_Aint>(offset),
            bytes(words), MPI_BYTE, window_);
  }
  void flush() const { MPI_Win_flush(other_, window_); }
  void see_puts() const { MPI_Win_sync(window_); }

  void leave() {
    if (window_ != MPI_WIN_NULL) {
      MPI_Win_unlock_all(window_);
      MPI_Win_free(&window_);
    }
    MPI_Finalize();
  }

 private:
  static int bytes(Words words) { return static_cast<int>(words.size_bytes()); }

  bool allocates_;
  int rank_ = 0;
  int other_ = 0;
  std::vector<MPI_Request> pending_;
  std::vector<std::uint64_t> memory_;
  MPI_Win window_ = MPI_WIN_NULL;
};

}  // namespace

int main(int count, char** command) {
  const traffic::Plan plan = traffic::read_plan({command, command + count});
  Mpi library(std::string_view(command[count - 1]) == "allocate");
  traffic::Workload(library, plan).run();
  library.leave();
}
