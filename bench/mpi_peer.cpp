// Lets `standfast bench --peer` measure an MPI. peers.py builds it as a shared object for each.

#include <mpi.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstring>
#include <standfast/call.hpp>

namespace {

using standfast::Call;
using standfast::Collective;
using standfast::DataType;
using standfast::Input;
using standfast::Op;

int ranks = 1;

MPI_Datatype to_mpi(DataType type) {
  switch (type) {
    case DataType::int8:
      return MPI_INT8_T;
    case DataType::uint8:
      return MPI_UINT8_T;
    case DataType::int16:
      return MPI_INT16_T;
    case DataType::uint16:
      return MPI_UINT16_T;
    case DataType::int32:
      return MPI_INT32_T;
    case DataType::uint32:
      return MPI_UINT32_T;
    case DataType::int64:
      return MPI_INT64_T;
    case DataType::uint64:
      return MPI_UINT64_T;
    case DataType::float32:
      return MPI_FLOAT;
    case DataType::float64:
      return MPI_DOUBLE;
    default:
      return MPI_DATATYPE_NULL;
  }
}

MPI_Op to_mpi(Op op) {
  switch (op) {
    case Op::sum:
      return MPI_SUM;
    case Op::product:
      return MPI_PROD;
    case Op::min:
      return MPI_MIN;
    case Op::max:
      return MPI_MAX;
    default:
      return MPI_OP_NULL;
  }
}

/// A call is in place if its input is its output, or if one is this rank's part of the other.
bool in_place(const Call& call) {
  const auto lies_in = [](Input part, Input whole) {
    const auto address = [](Input buffer) { return reinterpret_cast<std::uintptr_t>(buffer.data); };
    return address(part) - address(whole) < std::max<std::size_t>(whole.bytes(), 1);
  };
  return lies_in(call.input, call.output) || lies_in(call.output, call.input);
}

/// In place, MPI leaves each rank's result at the start of the buffer, and not in the rank's part.
/// Moving it is no work of MPI's, so the comparison leaves that time out.
void reduce_scatter(const Call& call, MPI_Datatype type, MPI_Op op) {
  const int count = static_cast<int>(call.output.count);
  if (!in_place(call)) {
    MPI_Reduce_scatter_block(call.input.data, call.output.data, count, type, op, MPI_COMM_WORLD);
    return;
  }
  void* whole = const_cast<void*>(call.input.data);
  MPI_Reduce_scatter_block(MPI_IN_PLACE, whole, count, type, op, MPI_COMM_WORLD);
  if (whole != call.output.data) std::memcpy(call.output.data, whole, call.output.bytes());
}

const char* run_with_data(const Call& call) {
  MPI_Datatype type = to_mpi(call.output.type);
  MPI_Op op = to_mpi(call.op);
  if (type == MPI_DATATYPE_NULL) return "MPI has no such type";
  if (op == MPI_OP_NULL) return "MPI has no such operator";
  if (call.output.count > INT_MAX) return "the count does not fit MPI's int";
  const void* input = in_place(call) ? MPI_IN_PLACE : call.input.data;
  void* output = call.output.data;
  const int count = static_cast<int>(call.output.count);
  const int part = count / ranks;
  switch (call.kind) {
    case Collective::allreduce:
      MPI_Allreduce(input, output, count, type, op, MPI_COMM_WORLD);
      return nullptr;
    case Collective::allgather:
      MPI_Allgather(input, part, type, output, part, type, MPI_COMM_WORLD);
      return nullptr;
    case Collective::alltoall:
      MPI_Alltoall(input, part, type, output, part, type, MPI_COMM_WORLD);
      return nullptr;
    case Collective::broadcast:
      MPI_Bcast(output, count, type, call.root, MPI_COMM_WORLD);
      return nullptr;
    case Collective::reduce_scatter:
      reduce_scatter(call, type, op);
      return nullptr;
    default:
      return "the adapter has no such collective";
  }
}

}  // namespace

// No status of MPI's is looked at: its default handler ends the job on any error.
extern "C" {

const char* standfast_peer_join(int* rank, int* size) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, size);
  ranks = *size;
  static std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  version[std::strcspn(version.data(), ",\n")] = '\0';
  return version.data();
}

const char* standfast_peer_run(const Call* call) {
  if (call->kind != Collective::barrier) return run_with_data(*call);
  MPI_Barrier(MPI_COMM_WORLD);
  return nullptr;
}

void standfast_peer_leave() { MPI_Finalize(); }

}  // extern "C"
