// The lines between an agent and its orchestrator.

#include "os/lines.hpp"

#include <fcntl.h>

#include <algorithm>

#include "parser.hpp"
#include "recovery/consultation.hpp"
#include "script.hpp"

namespace standfast::fuzz {
namespace {

using namespace recovery::consultation;

/// A line that is too long counts as an empty one, which is never given otherwise.
std::vector<std::string> split(std::string_view text, std::size_t piece) {
  constexpr std::size_t kLongest = 20;
  os::Pipe pipe = os::make_pipe().value();
  os::LineReader reader(std::move(pipe.reader), kLongest);
  std::vector<std::string> lines;
  for (Script script(text); !reader.ended();) {
    if (script.rest().empty()) {
      pipe.writer = {};
    } else {
      os::write_all(pipe.writer.get(), script.take(piece)).value();
    }
    reader.fill();
    while (const auto line = reader.next()) {
      lines.push_back(line->ok() ? line->value() : "");
      SF_CHECK(lines.back().size() <= kLongest && lines.back().find('\n') == std::string::npos);
    }
  }
  return lines;
}

bool read_lines(std::string_view input) {
  Script script(input.substr(0, 256));
  const std::size_t piece = 1 + script.next<std::uint8_t>();
  const std::vector<std::string> lines = split(script.rest(), 256);
  SF_CHECK(split(script.rest(), piece) == lines);
  return !lines.empty();
}

const Parser kLines{"lines", read_lines,
                    [] { return Seeds{"\3one\r\n \n" + std::string(30, 'x') + "\nlast"}; }};

/// What was read is written as one line that says the same, unless it has to be cut short first.
template <auto kRead>
bool read_line(std::string_view input) {
  const auto message = kRead(input);
  if (!message.ok()) {
    const std::string& reason = message.error().message();
    SF_CHECK(reason.size() < 512 && reason.find('\n') == std::string::npos);
    return false;
  }
  const std::string line = write(message.value());
  SF_CHECK(line.find('\n') == line.size() - 1);
  if (line == write(Notice())) return true;  // Of a later version's type.
  const auto again = kRead(line);
  SF_CHECK(again.ok() && (line.size() > limits::kCauseBytes || write(again.value()) == line));
  return true;
}

const Parser kNotice{"orchestrator-notice", read_line<read_notice>, [] {
                       const Orchestrator::Offer offer{
                           40, {{2, FaultKind::process, "killed"}}, {Strategy::exit}};
                       return Seeds{write(Orchestrator::Registration{"job", "a", Seconds(2.5)}),
                                    write(Question{1, offer}), write(End{1, "why"})};
                     }};

const Parser kAnswer{"orchestrator-answer", read_line<read_answer>, [] {
                       return Seeds{write(Answer{}), write(Answer{1, {Strategy::exit, {0, 3}}}),
                                    write(Answer{.id = 2, .refusal = "no"})};
                     }};

}  // namespace
}  // namespace standfast::fuzz
