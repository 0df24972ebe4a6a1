// What is measured: Standfast, or a peer. The same machine code fills, times and checks both.
#pragma once

#include <memory>
#include <string>

#include "standfast/call.hpp"
#include "standfast/error.hpp"

namespace standfast::cli::bench {

class Communicator {
 public:
  Communicator() = default;
  Communicator(const Communicator&) = delete;
  Communicator& operator=(const Communicator&) = delete;
  Communicator(Communicator&&) = delete;
  Communicator& operator=(Communicator&&) = delete;
  virtual ~Communicator() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual int rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  virtual Status run(const Call& call) = 0;
};

/// Joins the job of `standfast run`, through the public API alone.
Result<std::unique_ptr<Communicator>> join_standfast();

/// Joins a job of another library, through a shared object that adapts it. The object defines these
/// with C linkage; bench/mpi_peer.cpp is one.
///
///     const char* standfast_peer_join(int* rank, int* size);  // Returns the library's name.
///     const char* standfast_peer_run(const Call* call);       // Returns null, or what went wrong.
///     void standfast_peer_leave();                            // Only if no call has failed.
Result<std::unique_ptr<Communicator>> join_peer(const std::string& path);

}  // namespace standfast::cli::bench
