#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "transport/fabric/library.hpp"

namespace standfast::transport::fabric {

/// The provider and the device on which endpoints are opened.
class Provider {
 public:
  /// The best that libfabric offers, as narrowed by FI_PROVIDER, that cannot be reached anywhere
  /// but where the host's `addresses` allow.
  static Result<Provider> choose(const Library& library, std::span<const std::string> addresses);

  [[nodiscard]] const Library& library() const { return library_; }
  [[nodiscard]] fi_info* info() const { return info_.get(); }
  /// Such as "verbs;ofi_rxm".
  [[nodiscard]] std::string name() const { return info_->fabric_attr->prov_name; }
  /// Whether its endpoints are files in /dev/shm.
  [[nodiscard]] bool shares_memory() const { return name() == "shm"; }

 private:
  Provider(const Library& library, std::shared_ptr<fi_info> info)
      : library_(library), info_(std::move(info)) {}

  Library library_;
  std::shared_ptr<fi_info> info_;
};

}  // namespace standfast::transport::fabric
