#include "agent/adviser.hpp"

#include <fmt/core.h>

#include <utility>

#include "base/text.hpp"
#include "os/system.hpp"

namespace standfast::agent {
namespace {

namespace consultation = recovery::consultation;

constexpr Duration kGrace = std::chrono::seconds(2);  // Between the job's end and SIGKILL.

std::string refusal_of(const consultation::Answer& answer) {
  return answer.refusal->empty() ? "refused" : "refused: " + *answer.refusal;
}

std::string malformed(const std::string& problem) { return "gave a malformed answer: " + problem; }

}  // namespace

Adviser::Adviser(const Options& options, os::EventLoop& loop, Relay& relay, Listener listener)
    : loop_(loop),
      listener_(std::move(listener)),
      program_({consultation::kAnswerBytes, consultation::kNoticeBytes}, loop,
               {[this](const Result<std::string>& line) { hear(line); },
                [this](const std::string& cause) { on_gone(cause); }}) {
  if (const Status started = program_.start(options.orchestrator, relay); !started.ok()) {
    loop_.post([this, started] { do_without("was not started: " + started.error().message()); });
    return;
  }
  const Duration timeout = options.orchestrator_timeout;
  program_.send(
      consultation::write(Orchestrator::Registration{options.name, os::host_name(), timeout}));
  loop_.after(timeout, [this, timeout] {
    program_.listen();  // It may be the agent that was held up.
    if (registering_) do_without("did not answer within " + name_duration(timeout));
  });
}

void Adviser::offer(const recovery::Offer& offer) {
  newest_ = offer.id;
  open_ = true;
  if (gone_) {
    refuse(*gone_);
    return;
  }
  consultation::Question question{offer.id, {number(offer.step), {}, offer.strategies}};
  for (const recovery::Incident& incident : offer.incidents)
    question.offer.faults.push_back({number(incident.rank), incident.kind, incident.text});
  program_.send(consultation::write(question));
}

void Adviser::close(int status, const std::string& reason) {
  program_.send(consultation::write(consultation::End{status, reason}));
  program_.close(kGrace);
}

void Adviser::hear(const Result<std::string>& line) {
  if (!registering_ && !open_) {
    if (!std::exchange(warned_of_noise_, true))
      listener_.warn("the orchestrator writes to standard output unasked, which is ignored");
    return;
  }
  const Result<consultation::Answer> answer =
      line.ok() ? consultation::read_answer(line.value()) : line.error();
  if (registering_) {
    hear_registration(answer);
  } else if (answer.ok()) {
    hear_choice(answer.value());
  } else {
    refuse(malformed(answer.error().message()));
  }
}

void Adviser::hear_registration(const Result<consultation::Answer>& answer) {
  if (!answer.ok()) {
    do_without(malformed(answer.error().message()));
  } else if (answer.value().refusal) {
    do_without(refusal_of(answer.value()));
  } else if (answer.value().id) {
    do_without(malformed(R"(the registration is answered with {"ready": true})"));
  } else {
    registering_ = false;
    listener_.settled(true);
  }
}

void Adviser::hear_choice(const consultation::Answer& answer) {
  if (answer.id && *answer.id < newest_) return;  // A further fault has overtaken that offer.
  if (answer.id != newest_) {
    refuse(malformed(fmt::format("the open offer's \"id\" is {}", newest_)));
  } else if (answer.refusal) {
    refuse(refusal_of(answer));
  } else {
    recovery::Choice choice{.strategy = answer.choice.strategy};
    for (const int rank : answer.choice.faulty) choice.faulty.push_back(Rank{rank});
    conclude(std::move(choice));
  }
}

void Adviser::on_gone(const std::string& cause) {
  if (registering_) {
    do_without(cause);
    return;
  }
  gone_ = cause;
  if (open_) {
    refuse(cause);
  } else {
    listener_.warn("the orchestrator " + cause + ", so a fault that is put to it ends the job");
  }
}

void Adviser::do_without(const std::string& cause) {
  registering_ = false;
  gone_ = cause;
  program_.kill();
  listener_.warn("the built-in policy applies, since the orchestrator " + cause);
  listener_.settled(false);
}

void Adviser::conclude(recovery::Choice choice) {
  open_ = false;
  choice.offer = newest_;
  // Not from inside the order that made the offer.
  loop_.post([this, choice = std::move(choice)] { listener_.chose(choice); });
}

}  // namespace standfast::agent
