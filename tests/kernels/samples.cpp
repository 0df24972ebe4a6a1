// Inputs for reductions: random ones and edge cases.
#include <array>

#include "kernels/reference.hpp"
#include "kernels/words.hpp"

namespace standfast::testing {
namespace {

Word random_word(DataType type, std::size_t index, std::mt19937_64& random) {
  const Word word = random();
  if (const auto format = format_of(type)) {  // From 1/4 up to 4, of either sign.
    const Word low = format->one() - 2 * format->unit();
    return (word & format->sign()) | (low + word % (4 * format->unit()));
  }
  if (type == DataType::byte) return word;
  if (type == DataType::boolean) return random() % 2 == 0 ? 0 : word;
  // Zero or a single bit for the logical operators, in places of their own so that products last.
  if (index % 4 == 1) return (random() % 2) << (word % (8 * size_of(type)));
  return random() % 8 == 0 ? word : word | 1;  // Mostly odd, or long products would wrap to zero.
}

std::vector<Word> special_words(DataType type) {
  const auto format = format_of(type);
  if (!format) {
    const Word all = mask_of(type);
    return {0, 1, 2, 3, all / 2 - 1, all / 2, all / 2 + 1, all / 2 + 2, all - 2, all - 1, all};
  }
  const Word unit = format->unit();
  const Word one = format->one();
  const Word infinity = format->infinity();
  const Word half_ulp = one - unit * (format->fraction_bits + 1);  // Makes ties beside 1.
  std::vector<Word> words;
  for (const Word word :
       {Word{0}, Word{1}, Word{3}, unit - 1, unit, unit + 1, half_ulp, half_ulp + 1, one - unit,
        one - 1, one, one + 1, infinity - unit, infinity - 1, infinity, infinity + 1, format->nan(),
        format->sign() - 1}) {
    words.insert(words.end(), {word, word | format->sign()});
  }
  return words;
}

Bytes pair_of(Word first, Word second, std::size_t size) {
  Bytes element(2 * size);
  set_word(element, 0, size, first);
  set_word(element, 1, size, second);
  return element;
}

std::vector<Bytes> special_complex(DataType part) {
  const Format format = *format_of(part);
  const std::array words{format.sign(),     Word{1},
                         format.one() + 1,  format.sign() | (format.infinity() - 1),
                         format.infinity(), format.nan()};
  std::vector<Bytes> elements;
  for (const Word real : words) {
    for (const Word imaginary : words) elements.push_back(pair_of(real, imaginary, size_of(part)));
  }
  return elements;
}

}  // namespace

Bytes random_elements(DataType type, std::size_t count, std::mt19937_64& random) {
  const DataType part = part_of(type);
  Bytes values(count * size_of(type));
  for (std::size_t i = 0; i < values.size() / size_of(part); ++i) {
    set_word(values, i, size_of(part), random_word(part, i, random));
  }
  return values;
}

Bytes random_located(DataType type, std::size_t count, std::mt19937_64& random) {
  const auto format = format_of(type);
  // The ends of the range, which win and so make the winners tie.
  const Word top = format ? format->infinity() - 1 : mask_of(type) >> (is_signed(type) ? 1 : 0);
  const Word bottom = format ? top | format->sign() : top + 1;
  Bytes values(count * kLocatedBytes);
  for (std::size_t i = 0; i < count; ++i) {
    const Word extreme = random() % 2 == 0 ? top : bottom;
    const Word value = i % 2 == 0 ? extreme : random_word(type, 0, random);
    set_word(values, 2 * i, sizeof(Word), value & mask_of(type));
    set_word(values, 2 * i + 1, sizeof(Word), random() % 1000);
  }
  return values;
}

std::vector<Bytes> special_elements(DataType type, Op op) {
  if (part_of(type) != type) return special_complex(part_of(type));
  std::vector<Bytes> elements;
  for (const Word word : special_words(type)) {
    if (has_index(op)) {
      // Indices that order otherwise if they are taken as unsigned, or as 32 bits.
      elements.push_back(pair_of(word | ~mask_of(type), ~Word{0} << 40, sizeof(Word)));
      elements.push_back(pair_of(word, (Word{1} << 32) - 1, sizeof(Word)));
    } else {
      set_word(elements.emplace_back(size_of(type)), 0, size_of(type), word);
    }
  }
  return elements;
}

}  // namespace standfast::testing
