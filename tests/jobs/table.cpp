// Ranks that use the table.

#include <csignal>

#include "program.hpp"

namespace {

using namespace standfast;
using namespace program;

void use(Table& table, Group& world) {
  const int rank = world.rank();
  // The largest value, which no socket takes in one piece.
  const auto value_of = [](int owner) {
    return std::string((4 << 20) - 1, static_cast<char>('a' + owner)) + '\0';
  };
  const int next = (rank + 1) % world.size();
  table.set("from " + json(rank), value_of(rank)).value();
  require(table.get("from " + json(next)).value() == value_of(next), "a value arrives whole");

  for (int i = 0; i < 20; ++i) report(rank, "ticket", table.add("tickets", 1).value());
  report(rank, "winner", table.compare_set("winner", "", json(rank)).value());
  report(rank, "missing", Status(table.get("missing", Seconds(0.01)).error()));
  report(rank, "too-large", table.set("large", value_of(rank) + "x"));

  world.barrier().value();
  if (rank != 0) return;
  require(table.size().value() == world.size() + 2, "all keys are counted");
  require(table.get("winner", Seconds(0)).ok(), "a key that is there needs no time");
  require(table.erase("winner").value() && !table.erase("winner").value(), "a key goes once");
  require(!table.contains("winner").value(), "an erased key is gone");
}

}  // namespace

int main(int argc, char** argv) {
  const Arguments arguments(argc, argv);
  Job job = init().value();
  const int rank = job.world().rank();
  if (arguments.text("mode") == "use") {
    use(job.table(), job.world());
    return 0;
  }
  job.world().barrier().value();
  if (rank == arguments.number("victim")) static_cast<void>(std::raise(SIGKILL));
  report(rank, "first", Status(job.table().get("never set").error()));
}
