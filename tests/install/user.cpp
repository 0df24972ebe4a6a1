// Prints the sum of one more than each rank's number.
#include <array>
#include <iostream>
#include <standfast/standfast.hpp>

int main() {
  standfast::Job job = standfast::init().value();
  std::array<int, 1> number{job.world().rank() + 1};
  job.world().allreduce(number, standfast::Op::sum).value();
  std::cout << "sum " << number[0] << '\n';
}
