#include "transport/fabric/provider.hpp"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <rdma/fi_errno.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string_view>

#include "base/try.hpp"
#include "os/system.hpp"
#include "transport/tcp/network.hpp"
#include "transport/tcp/sockets.hpp"

namespace standfast::transport::fabric {
namespace {

constexpr std::uint32_t kVersion = FI_VERSION(1, 9);
constexpr std::size_t kPairQueue = 256;  // Ample for an endpoint with one peer.

using Info = std::shared_ptr<fi_info>;

/// Nothing is asked that some provider for real hardware lacks: no order, counters or remote
/// access.
Result<Info> list_offers(const Library& library) {
  const Info hints(library.copy_info(nullptr), library.free_info);
  if (!hints) return library.check(-FI_ENOMEM, "list its providers").error();
  hints->caps = FI_MSG;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  hints->domain_attr->threading = FI_THREAD_DOMAIN;
  hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
  hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
  hints->domain_attr->mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
  fi_info* list = nullptr;
  const int code = library.get_info(kVersion, nullptr, nullptr, 0, hints.get(), &list);
  if (code != -FI_ENODATA) SF_TRY(library.check(code, "list its providers"));
  return Info(list, library.free_info);
}

std::string_view name_of(const fi_info& offer) { return offer.fabric_attr->prov_name; }

/// If it listens at one.
std::optional<std::string> ip_address_of(const fi_info& offer) {
  const bool by_socket = offer.addr_format == FI_SOCKADDR || offer.addr_format == FI_SOCKADDR_IN ||
                         offer.addr_format == FI_SOCKADDR_IN6;
  const auto* address = static_cast<const sockaddr*>(offer.src_addr);
  if (!by_socket || address == nullptr) return std::nullopt;
  if (address->sa_family != AF_INET && address->sa_family != AF_INET6) return std::nullopt;
  return tcp::spell(address).host;
}

/// Lower is better. Nothing, if the job may not use it.
std::optional<std::size_t> place_of(const fi_info& offer, std::span<const std::string> addresses) {
  const bool confined = tcp::is_loopback(addresses.front());
  const std::optional<std::string> own = ip_address_of(offer);
  if (!own) return !confined || name_of(offer) == "shm" ? std::optional(0) : std::nullopt;
  const auto found = std::ranges::find(addresses, *own);
  if (found == addresses.end() && !(confined && tcp::is_loopback(*own))) return std::nullopt;
  return found - addresses.begin();
}

Error none_among(const fi_info* offers, std::span<const std::string> addresses) {
  const std::optional<std::string> wanted = os::variable("FI_PROVIDER");
  std::string text = fmt::format("libfabric has no provider{} with reliable datagram endpoints",
                                 wanted ? fmt::format(" for FI_PROVIDER={}", *wanted) : "");
  if (offers == nullptr) return {ErrorKind::system, text + "; `fi_info -t FI_EP_RDM` lists them"};
  std::set<std::string> others;
  for (; offers != nullptr; offers = offers->next) {
    others.insert(fmt::format("{} at {}", name_of(*offers),
                              ip_address_of(*offers).value_or(offers->domain_attr->name)));
  }
  text += fmt::format(" at {}; it has {}", fmt::join(addresses, ", "), fmt::join(others, ", "));
  if (tcp::is_loopback(addresses.front()))
    text += ". A job stays on loopback unless its --rdzv-endpoint is beyond";
  return {ErrorKind::system, text};
}

}  // namespace

Result<Provider> Provider::choose(const Library& library, std::span<const std::string> addresses) {
  const Result<Info> offers = list_offers(library);
  SF_TRY(offers);
  const fi_info* best = nullptr;
  for (const fi_info* offer = offers.value().get(); offer != nullptr; offer = offer->next) {
    const std::optional<std::size_t> place = place_of(*offer, addresses);
    if (!place) continue;
    // libfabric lists the best provider first, but shm reaches no other machine.
    if (best == nullptr || (name_of(*offer) == name_of(*best) ? place < place_of(*best, addresses)
                                                              : name_of(*best) == "shm")) {
      best = offer;
    }
  }
  if (best == nullptr) return none_among(offers.value().get(), addresses);

  const Info chosen(library.copy_info(best), library.free_info);
  if (!chosen) return library.check(-FI_ENOMEM, "describe its provider").error();
  Provider provider(library, chosen);
  if (provider.shares_memory()) chosen->tx_attr->size = chosen->rx_attr->size = kPairQueue;
  return provider;
}

}  // namespace standfast::transport::fabric
