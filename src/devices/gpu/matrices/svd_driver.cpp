#include "cotan/svd_driver.hpp"

#include <atomic>

#include "core/fail.hpp"

namespace cotan::linalg {
namespace {
constinit std::atomic<SvdDriver> chosen_driver = SvdDriver::automatic;
}  // namespace

void set_svd_driver(SvdDriver driver) {
  if (driver > SvdDriver::polar)
    detail::fail<UnsupportedError>("set_svd_driver: there is no driver ", static_cast<int>(driver));
  chosen_driver = driver;
}

SvdDriver svd_driver() { return chosen_driver; }

}  // namespace cotan::linalg
