#include "store/table.hpp"

#include <gtest/gtest.h>

#include "base/limits.hpp"

namespace standfast::store {
namespace {

using enum wire::Verb;

wire::Answer ask(Table& table, const wire::Query& query) {
  return table.serve(Rank{0}, query).at(0).answer;
}

TEST(Table, AGetWaitsForItsKey) {
  Table table;
  EXPECT_TRUE(table.serve(Rank{1}, {7, get, "k"}).empty());
  EXPECT_EQ(table.serve(Rank{0}, {1, set, "other", "x"}).size(), 1);
  const Reply reply = table.serve(Rank{0}, {2, set, "k", "v"}).at(1);
  EXPECT_EQ(reply.to, Rank{1});
  EXPECT_EQ(reply.answer.id, 7);
  EXPECT_EQ(reply.answer.value, "v");
}

TEST(Table, AWithdrawnGetAndALostRanksAreNeverAnswered) {
  Table table;
  table.serve(Rank{1}, {7, get, "k"});
  table.serve(Rank{2}, {7, get, "k"});
  table.serve(Rank{1}, {7, forget});
  table.forget(Rank{2});
  EXPECT_EQ(table.serve(Rank{0}, {1, set, "k", "v"}).size(), 1);
}

TEST(Table, AfterALossOnlyMissingKeysFail) {
  Table table;
  ask(table, {1, set, "here", "v"});
  table.serve(Rank{1}, {2, get, "missing"});
  EXPECT_EQ(table.fail_waits({.text = "gone"}).at(0).answer.failure.value().text, "gone");
  EXPECT_TRUE(ask(table, {3, get, "missing"}).failure);
  EXPECT_EQ(ask(table, {4, get, "here"}).value, "v");
  table.allow_waits();
  EXPECT_TRUE(table.serve(Rank{1}, {5, get, "missing"}).empty());
}

TEST(Table, ComparesAndSetsAsC10dDoes) {
  Table table;
  EXPECT_EQ(ask(table, {1, compare_set, "k", "new", "old"}).value, "old");
  EXPECT_EQ(ask(table, {2, contains, "k"}).amount, 0);
  EXPECT_EQ(ask(table, {3, compare_set, "k", "first", ""}).value, "first");
  EXPECT_EQ(ask(table, {4, compare_set, "k", "second", "wrong"}).value, "first");
  EXPECT_EQ(ask(table, {5, compare_set, "k", "second", "first"}).value, "second");
}

TEST(Table, AFailedChangeLeavesTheValue) {
  Table table;
  EXPECT_EQ(ask(table, {.verb = add, .key = "n", .amount = INT64_MAX}).amount, INT64_MAX);
  EXPECT_TRUE(ask(table, {.verb = add, .key = "n", .amount = 1}).failure);
  EXPECT_TRUE(ask(table, {1, append, "n", std::string(limits::kValueBytes, '0')}).failure);
  EXPECT_EQ(ask(table, {2, get, "n"}).value, "9223372036854775807");
  ask(table, {3, set, "text", "12 monkeys"});
  EXPECT_TRUE(ask(table, {.verb = add, .key = "text", .amount = 1}).failure);
}

TEST(Table, AFullTableRefusesMoreUntilRoomIsMade) {
  Table table;
  const std::string large(limits::kValueBytes, 'x');
  for (std::size_t key = 1; key < kTableBytes / large.size(); ++key)
    ASSERT_FALSE(ask(table, {1, set, std::to_string(key), large}).failure);
  EXPECT_EQ(ask(table, {2, set, "more", large}).failure.value().text,
            "the table would pass 268435456 bytes");
  EXPECT_EQ(ask(table, {3, contains, "more"}).amount, 0);
  EXPECT_FALSE(ask(table, {4, set, "1", large}).failure);
  ask(table, {5, erase, "1"});
  EXPECT_FALSE(ask(table, {6, set, "more", large}).failure);
  EXPECT_TRUE(ask(table, {7, set, "1", large}).failure);
}

}  // namespace
}  // namespace standfast::store
