// Lets `standfast bench --peer` measure an MPI. peers.py builds it as a shared object for each.

#include <mpi.h>

#include <array>
#include <climits>
#include <cstring>
#include <standfast/call.hpp>

namespace {

using standfast::Call;
using standfast::Collective;
using standfast::DataType;
using standfast::Op;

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

const char* allreduce(const Call& call) {
  MPI_Datatype type = to_mpi(call.output.type);
  MPI_Op op = to_mpi(call.op);
  if (type == MPI_DATATYPE_NULL) return "MPI has no such type";
  if (op == MPI_OP_NULL) return "MPI has no such operator";
  if (call.output.count > INT_MAX) return "the count does not fit MPI's int";
  const void* input = call.input.data == call.output.data ? MPI_IN_PLACE : call.input.data;
  MPI_Allreduce(input, call.output.data, static_cast<int>(call.output.count), type, op,
                MPI_COMM_WORLD);
  return nullptr;
}

}  // namespace

// No status of MPI's is looked at: its default handler ends the job on any error.
extern "C" {

const char* standfast_peer_join(int* rank, int* size) {
  MPI_Init(nullptr, nullptr);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, size);
  static std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> version{};
  int length = 0;
  MPI_Get_library_version(version.data(), &length);
  version[std::strcspn(version.data(), ",\n")] = '\0';
  return version.data();
}

const char* standfast_peer_run(const Call* call) {
  if (call->kind == Collective::allreduce) return allreduce(*call);
  if (call->kind != Collective::barrier) return "the adapter has no such collective";
  MPI_Barrier(MPI_COMM_WORLD);
  return nullptr;
}

void standfast_peer_leave() { MPI_Finalize(); }

}  // extern "C"
