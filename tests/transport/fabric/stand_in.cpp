#include "transport/fabric/stand_in.hpp"

#include <gtest/gtest.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <list>
#include <map>
#include <span>
#include <utility>

namespace standfast::transport::fabric {
namespace {

constexpr int kModes =
    FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

/// As in a provider's cache, it is remembered until its domain is closed.
struct Region {
  fid_mr mr{};
  const fid* domain = nullptr;
  std::span<const std::byte> memory;
  const fid* endpoint = nullptr;
  bool enabled = false;
  bool closed = false;
};

std::list<Region> regions;

/// Gives the object a table of its own, to be changed, and keeps the provider's.
template <typename Table>
struct Tables {
  static inline std::map<const void*, std::pair<Table, Table>> all;

  static Table& take_over(const void* object, Table*& table) {
    auto& both = all[object] = {*table, *table};
    return *(table = &both.second);
  }
  static const Table& real(const void* object) { return all.at(object).first; }
};

Region& region_of(void* mr) { return *static_cast<Region*>(mr); }

/// The real provider must not see the modes.
template <typename Call>
int plainly(fi_info* info, Call call) {
  const int modes = std::exchange(info->domain_attr->mr_mode, 0);
  const int code = call();
  info->domain_attr->mr_mode = modes;
  return code;
}

int register_memory(fid* domain, const void* start, std::size_t size, std::uint64_t access,
                    std::uint64_t /*offset*/, std::uint64_t /*key*/, std::uint64_t /*flags*/,
                    fid_mr** made, void* /*context*/) {
  static fi_ops operations{.size = sizeof(fi_ops),
                           .close =
                               [](fid* mr) {
                                 region_of(mr).closed = true;
                                 return 0;
                               },
                           .bind =
                               [](fid* mr, fid* to, std::uint64_t) {
                                 region_of(mr).endpoint = to;
                                 return 0;
                               },
                           .control =
                               [](fid* mr, int command, void*) {
                                 region_of(mr).enabled =
                                     command == FI_ENABLE && region_of(mr).endpoint != nullptr;
                                 return 0;
                               }};
  if (!conduct().registers) return -FI_ENOMEM;
  EXPECT_EQ(access, FI_SEND | FI_RECV);
  const std::span memory(static_cast<const std::byte*>(start), size);
  for (const Region& cached : regions) {
    EXPECT_TRUE(memory.end() <= cached.memory.begin() || cached.memory.end() <= memory.begin())
        << "a cache would serve the old registration";
  }
  Region& region = regions.emplace_back(Region{.domain = domain, .memory = memory});
  region.mr.fid.ops = &operations;
  region.mr.mem_desc = *made = &region.mr;
  ++tally().registrations;
  return 0;
}

void check(const fid_ep* endpoint, const void* start, std::size_t size, void* descriptor,
           void* context) {
  ASSERT_NE(descriptor, nullptr);
  const Region& region = region_of(descriptor);
  const std::span memory(static_cast<const std::byte*>(start), size);
  EXPECT_TRUE(region.enabled && !region.closed && region.endpoint == &endpoint->fid);
  EXPECT_TRUE(region.memory.begin() <= memory.begin() && memory.end() <= region.memory.end());
  std::memset(context, 0xEE, sizeof(fi_context2));
}

ssize_t send(fid_ep* endpoint, const void* start, std::size_t size, void* descriptor, fi_addr_t to,
             void* context) {
  check(endpoint, start, size, descriptor, context);
  if (conduct().refuses) return -FI_EAGAIN;
  return Tables<fi_ops_msg>::real(endpoint).send(endpoint, start, conduct().loses ? 1 : size,
                                                 nullptr, to, context);
}

ssize_t receive(fid_ep* endpoint, void* start, std::size_t size, void* descriptor, fi_addr_t from,
                void* context) {
  check(endpoint, start, size, descriptor, context);
  return Tables<fi_ops_msg>::real(endpoint).recv(endpoint, start, size, nullptr, from, context);
}

int close_endpoint(fid* endpoint) {
  const bool bound = std::ranges::any_of(
      regions, [&](const Region& region) { return region.endpoint == endpoint && !region.closed; });
  if (bound && conduct().outlives_memory) return -FI_EBUSY;
  return Tables<fi_ops>::real(endpoint).close(endpoint);
}

int open_endpoint(fid_domain* domain, fi_info* info, fid_ep** made, void* context) {
  const int code = plainly(info, [&] {
    return Tables<fi_ops_domain>::real(domain).endpoint(domain, info, made, context);
  });
  if (code != 0) return code;
  fi_ops_msg& messages = Tables<fi_ops_msg>::take_over(*made, (*made)->msg);
  messages.send = send;
  messages.recv = receive;
  Tables<fi_ops>::take_over(*made, (*made)->fid.ops).close = close_endpoint;
  ++tally().endpoints_opened;
  return 0;
}

ssize_t read_queue(fid_cq* queue, void* into, std::size_t most) {
  const ssize_t count = Tables<fi_ops_cq>::real(queue).read(queue, into, most);
  if (count <= 0) return count;
  const std::span batch(static_cast<fi_cq_msg_entry*>(into), count);
  if (conduct().reverses) std::ranges::reverse(batch);
  const auto kept = std::remove_if(batch.begin(), batch.end(), [](const fi_cq_msg_entry& entry) {
    return conduct().hoards && (entry.flags & FI_SEND) != 0;
  });
  return kept == batch.begin() ? -FI_EAGAIN : kept - batch.begin();
}

int open_queue(fid_domain* domain, fi_cq_attr* wish, fid_cq** made, void* context) {
  if (wish->wait_obj != FI_WAIT_NONE && !conduct().has_descriptor) return -FI_ENOSYS;
  const int code = Tables<fi_ops_domain>::real(domain).cq_open(domain, wish, made, context);
  if (code == 0) Tables<fi_ops_cq>::take_over(*made, (*made)->ops).read = read_queue;
  return code;
}

int close_domain(fid* domain) {
  std::erase_if(regions, [&](const Region& region) {
    if (region.domain != domain) return false;
    EXPECT_TRUE(region.closed);
    EXPECT_EQ(::msync(const_cast<std::byte*>(region.memory.data()), region.memory.size(), MS_ASYNC),
              0)
        << "it was unmapped while a cache may have had it";
    return true;
  });
  --tally().open_domains;
  return Tables<fi_ops>::real(domain).close(domain);
}

int open_domain(fid_fabric* fabric, fi_info* info, fid_domain** made, void* context) {
  const int code = plainly(info, [&] {
    return Tables<fi_ops_fabric>::real(fabric).domain(fabric, info, made, context);
  });
  if (code != 0) return code;
  fi_ops_domain& operations = Tables<fi_ops_domain>::take_over(*made, (*made)->ops);
  operations.endpoint = open_endpoint;
  operations.cq_open = open_queue;
  Tables<fi_ops_mr>::take_over(*made, (*made)->mr).reg = register_memory;
  Tables<fi_ops>::take_over(*made, (*made)->fid.ops).close = close_domain;
  ++tally().open_domains;
  return 0;
}

int open_fabric(fi_fabric_attr* wish, fid_fabric** made, void* context) {
  const int code = library().value().open_fabric(wish, made, context);
  if (code == 0) Tables<fi_ops_fabric>::take_over(*made, (*made)->ops).domain = open_domain;
  return code;
}

int get_info(std::uint32_t version, const char* node, const char* service, std::uint64_t flags,
             const fi_info* hints, fi_info** list) {
  EXPECT_EQ(hints->domain_attr->mr_mode & kModes, kModes);
  EXPECT_NE(hints->mode & FI_CONTEXT2, 0U);
  hints->domain_attr->mr_mode = 0;
  hints->fabric_attr->prov_name = ::strdup(conduct().provider.c_str());
  const int code = library().value().get_info(version, node, service, flags, hints, list);
  for (fi_info* offer = code == 0 ? *list : nullptr; offer != nullptr; offer = offer->next)
    offer->domain_attr->mr_mode = kModes;
  return code;
}

}  // namespace

Conduct& conduct() {
  static Conduct only;
  return only;
}

Tally& tally() {
  static Tally only;
  return only;
}

Library stand_in() {
  Library dressed = library().value();
  dressed.get_info = get_info;
  dressed.open_fabric = open_fabric;
  return dressed;
}

}  // namespace standfast::transport::fabric
