#include "os/cores.hpp"

#include <fmt/core.h>
#include <sched.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <utility>

namespace standfast::os {
namespace {

/// The first number in one of the kernel's files about a processor.
int topology(int processor, const char* file, int otherwise) {
  std::ifstream text(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", processor, file));
  int value = 0;
  return text >> value ? value : otherwise;
}

}  // namespace

Processors processors_of(int thread) {
  cpu_set_t allowed{};
  ::sched_getaffinity(thread, sizeof allowed, &allowed);
  Processors processors;
  for (int processor = 0; processor < CPU_SETSIZE; ++processor) {
    if (CPU_ISSET(processor, &allowed)) processors.push_back(processor);
  }
  return processors;
}

unsigned current_core() { return static_cast<unsigned>(::sched_getcpu()); }

std::vector<Processors> by_core(const Processors& processors) {
  std::map<std::pair<int, int>, Processors> found;
  for (const int each : processors) {
    found[{topology(each, "physical_package_id", 0), topology(each, "thread_siblings_list", each)}]
        .push_back(each);
  }
  std::vector<Processors> cores;
  cores.reserve(found.size());
  for (auto& [place, core] : found) cores.push_back(std::move(core));
  return cores;
}

void bind_thread(int thread, const Processors& processors) {
  cpu_set_t allowed{};
  for (const int processor : processors) CPU_SET(processor, &allowed);
  ::sched_setaffinity(thread, sizeof allowed, &allowed);
}

void bind_process(int pid, const Processors& processors) {
  std::error_code gone;
  for (std::filesystem::directory_iterator thread(fmt::format("/proc/{}/task", pid), gone);
       thread != std::filesystem::directory_iterator(); thread.increment(gone))
    bind_thread(std::stoi(thread->path().filename()), processors);
}

}  // namespace standfast::os
