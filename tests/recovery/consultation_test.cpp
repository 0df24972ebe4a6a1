#include "recovery/consultation.hpp"

#include <gtest/gtest.h>

namespace standfast::recovery::consultation {
namespace {

TEST(Consultation, TakesOnlyWholeNumbersThatFit) {
  const auto end = [](const std::string& status) {
    return read_notice(R"({"type": "end", "reason": "", "status": )" + status + "}");
  };
  EXPECT_EQ(std::get<End>(end("-9").value()).status, -9);
  for (const char* status : {"1e30", "0.5", "4294967297", "-4294967297", "true"})
    EXPECT_FALSE(end(status).ok()) << status;
  EXPECT_FALSE(read_answer(R"({"id": -1, "strategy": "exit"})").ok());
}

}  // namespace
}  // namespace standfast::recovery::consultation
