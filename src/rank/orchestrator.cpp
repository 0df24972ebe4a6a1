#include "standfast/orchestrator.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/try.hpp"
#include "os/lines.hpp"
#include "recovery/consultation.hpp"

namespace standfast {
namespace {

namespace consultation = recovery::consultation;

Result<consultation::Notice> hear(os::LineReader& input) {
  for (;;) {
    if (const std::optional<Result<std::string>> line = input.next()) {
      SF_TRY(*line);
      return consultation::read_notice(line->value());
    }
    if (input.ended()) {
      return Error(ErrorKind::aborted,
                   "standard input ended before the job did: the agent has gone, or this program "
                   "was not started by `standfast run --orchestrator`");
    }
    input.fill();
  }
}

consultation::Answer decide(const Orchestrator& orchestrator,
                            const consultation::Question& question) {
  const std::vector<Strategy>& strategies = question.offer.strategies;
  if (!orchestrator.decide)
    return {question.id, {strategies.empty() ? Strategy::exit : strategies.front()}};
  const Result<Orchestrator::Choice> choice = orchestrator.decide(question.offer);
  if (choice.ok()) return {question.id, choice.value()};
  return {.id = question.id, .refusal = choice.error().message()};
}

Status accept(const Orchestrator& orchestrator, const Orchestrator::Registration& registration,
              const os::Fd& output) {
  Status ready = orchestrator.registered ? orchestrator.registered(registration) : Status();
  consultation::Answer answer;
  if (!ready.ok()) answer.refusal = ready.error().message();
  SF_TRY(os::write_all(output.get(), consultation::write(answer)));
  return ready;
}

}  // namespace

Status serve(const Orchestrator& orchestrator) {
  os::LineReader input(os::Fd(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)),
                       consultation::kNoticeBytes);
  const os::Fd output(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
  if (input.fd() < 0 || !output.valid() || ::dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
    return os::failure("take over the standard streams");
  for (;;) {
    const Result<consultation::Notice> notice = hear(input);
    SF_TRY(notice);
    if (const auto* registration = std::get_if<Orchestrator::Registration>(&notice.value()))
      SF_TRY(accept(orchestrator, *registration, output));
    if (const auto* question = std::get_if<consultation::Question>(&notice.value()))
      SF_TRY(os::write_all(output.get(), consultation::write(decide(orchestrator, *question))));
    if (const auto* end = std::get_if<consultation::End>(&notice.value())) {
      if (orchestrator.ended) orchestrator.ended(end->status, end->reason);
      return {};
    }
  }
}

}  // namespace standfast
