// For targets that read text. Nearly every change of bytes spoils JSON, so half of all mutations
// put another value in the place of one number.

#include <algorithm>
#include <array>
#include <cstdint>
#include <random>
#include <string>

// NOLINTBEGIN(readability-identifier-naming)
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  // NOLINTEND(readability-identifier-naming)
  constexpr std::array kValues{"0",
                               "1",
                               "2",
                               "3",
                               "-1",
                               "0.5",
                               "511",
                               "512",
                               "65536",
                               "2147483648",
                               "4294967296",
                               "9223372036854775808",
                               "18446744073709551615",
                               "18446744073709551616",
                               "1e30",
                               "1e-30",
                               "inf",
                               "nan",
                               "null",
                               "true",
                               "[]",
                               "{}",
                               "0,0",
                               "\"\"",
                               ""};
  constexpr const char* kDigits = "0123456789";
  std::minstd_rand random(seed);
  std::string text(data, data + size);
  // The first byte picks the parser.
  const std::size_t first = text.find_first_of(kDigits, 1 + (random() % (size + 1)));
  if (first == std::string::npos || random() % 2 == 0) return LLVMFuzzerMutate(data, size, room);
  text.replace(first, text.find_first_not_of(kDigits, first) - first,
               kValues[random() % kValues.size()]);
  return std::copy_n(text.begin(), std::min(text.size(), room), data) - data;
}
